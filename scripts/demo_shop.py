"""A slow web service for scripts/demo, with its customers and the backend that it calls.

The service is a child process, whose pid is printed once it is under load.
"""
import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

CUSTOMERS = 4
LIFETIME_SECONDS = 60


def fetch_price(backend: tuple[str, int]) -> bytes:
    with socket.create_connection(backend) as connection:
        return connection.recv(64)


def make_receipt_id() -> bytes:
    return subprocess.check_output(["sh", "-c", "sleep 0.005; date +%N"])


async def serve_shop(listener: socket.socket, backend: tuple[str, int]) -> None:
    async def checkout(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while await reader.readline():
            price = fetch_price(backend)
            writer.write(price + make_receipt_id())
        writer.close()

    server = await asyncio.start_server(checkout, sock=listener)
    await server.serve_forever()


def serve_prices(listener: socket.socket) -> None:
    while True:
        with listener.accept()[0] as connection:
            time.sleep(0.03)
            connection.sendall(b"9.99 ")


def buy(shop: tuple[str, int], served: threading.Event) -> None:
    with suppress(ConnectionError), socket.create_connection(shop) as connection:
        while connection.send(b"checkout\n") and connection.recv(64):
            served.set()
            time.sleep(0.15)


def main() -> None:
    shop = socket.create_server(("127.0.0.1", 0))
    backend = socket.create_server(("127.0.0.1", 0))
    service = os.fork()
    if service == 0:
        signal.alarm(LIFETIME_SECONDS)
        asyncio.run(serve_shop(shop, backend.getsockname()))
        return

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        served = threading.Event()
        threading.Thread(target=serve_prices, args=(backend,), daemon=True).start()
        for _ in range(CUSTOMERS):
            threading.Thread(target=buy, args=(shop.getsockname(), served), daemon=True).start()
        if served.wait(LIFETIME_SECONDS):
            print(service, flush=True)
            time.sleep(LIFETIME_SECONDS)
    finally:
        os.kill(service, signal.SIGKILL)


if __name__ == "__main__":
    main()
