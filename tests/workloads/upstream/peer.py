"""peer.py KIND DELAY [PEM]: echoes each message after DELAY seconds; prints its address.

KIND is tcp, tcp6, tls, unix or udp; or push, which sends a message every DELAY seconds; or
full, whose backlog takes no connection.
"""
import os
import socket
import ssl
import sys
import threading
import time

kind, delay = sys.argv[1], float(sys.argv[2])


def serve(client):
    try:
        if kind == "tls":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(sys.argv[3])
            client = context.wrap_socket(client, server_side=True)
        while message := (b"news\n" if kind == "push" else client.recv(4096)):
            time.sleep(delay)
            client.sendall(message)
    except OSError:
        pass
    client.close()


family = {"unix": socket.AF_UNIX, "tcp6": socket.AF_INET6}.get(kind, socket.AF_INET)
server = socket.socket(family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM)
if kind == "unix":
    server.bind(f"\0offcpu-peer-{os.getpid()}")
    address = f"@offcpu-peer-{os.getpid()}"
else:
    server.bind(("::1" if kind == "tcp6" else "127.0.0.1", 0))
    address = f"{'[::1]' if kind == 'tcp6' else '127.0.0.1'}:{server.getsockname()[1]}"
if kind != "udp":
    server.listen(0 if kind == "full" else 128)
if kind == "full":
    only_place = socket.create_connection(server.getsockname())
print("ready", address, flush=True)
while kind == "full":
    time.sleep(60)
while kind == "udp":
    message, sender = server.recvfrom(4096)
    threading.Timer(delay, server.sendto, (message, sender)).start()
while True:
    threading.Thread(target=serve, args=(server.accept()[0],), daemon=True).start()
