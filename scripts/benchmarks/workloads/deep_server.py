"""deep_server.py PORT KEYS: a threaded server that answers with so much JSON, 50 frames deep."""
import contextlib
import itertools
import json
import socket
import sys
import threading

requests = itertools.count()
keys = range(int(sys.argv[2]))


def serve(connection: socket.socket, depth: int) -> None:
    if depth:
        return serve(connection, depth - 1)
    with connection, contextlib.suppress(ConnectionError):
        while connection.recv(4096):
            body = json.dumps([next(requests), {str(key): key for key in keys}]).encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
            connection.sendall(head + body)


with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0], 50), daemon=True).start()
