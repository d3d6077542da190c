"""deep_server.py PORT KEYS: a threaded server that answers with so much JSON, 50 frames deep."""
import contextlib
import json
import socket
import sys
import threading
from typing import Callable

Handler = Callable[[socket.socket], None]

keys = range(int(sys.argv[2]))


def serve(connection: socket.socket) -> None:
    with connection, contextlib.suppress(ConnectionError):
        while connection.recv(4096):
            body = json.dumps({str(key): key for key in keys}).encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
            connection.sendall(head + body)


def wrapped(inner: Handler, depth: int) -> Handler:
    """Each layer has code of its own, as in a framework: recursion would be cheaper to read."""
    def layer(connection: socket.socket) -> None:
        inner(connection)

    layer.__code__ = layer.__code__.replace(co_name=f"layer_{depth}")
    return wrapped(layer, depth - 1) if depth else inner


handler = wrapped(serve, 50)
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        threading.Thread(target=handler, args=(listener.accept()[0],), daemon=True).start()
