"""http_load.py PORT PATH CLIENTS PAUSE: requests PATH from 127.0.0.1 for two minutes at most."""
import http.client
import sys
import threading
import time

port, path, clients, pause = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), float(sys.argv[4])


def request(connection):
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        sys.exit(f"{path}: {response.status} {body!r}")


def client():
    connection = http.client.HTTPConnection("127.0.0.1", port)
    while True:
        request(connection)
        time.sleep(pause)


request(http.client.HTTPConnection("127.0.0.1", port))
for _ in range(clients):
    threading.Thread(target=client, daemon=True).start()
print("ready", flush=True)
time.sleep(120)
