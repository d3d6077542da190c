"""client.py HABIT=ADDRESS...: runs each habit as a task of one asyncio loop.

It prints each address's median round trip, in nanoseconds, on SIGUSR2.
"""
import asyncio
import collections
import json
import signal
import socket
import ssl
import statistics
import sys
import time

REQUEST = b"x" * 200 + b"\n"
round_trips = collections.defaultdict(list)


def endpoint(address):
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


async def connect(address, **options):
    if address.startswith("@"):
        return await asyncio.open_unix_connection("\0" + address[1:])
    return await asyncio.open_connection(*endpoint(address), **options)


async def exchange(address, reader, writer, request=REQUEST):
    start = time.monotonic_ns()
    writer.write(request)
    await reader.readline()
    round_trips[address].append(time.monotonic_ns() - start)


async def ask(address, pause=0, request=REQUEST):
    connection = await connect(address)
    while True:
        await exchange(address, *connection, request)
        await asyncio.sleep(pause)


async def ping(address):
    await ask(address, request=b"ping\n")


async def health_check(address):
    await ask(address, pause=0.9)


async def keep_alive(address):
    await ask(address, pause=600)


async def reconnect(address, timeout=None, **options):
    while True:
        reader, writer = await connect(address, **options)
        try:
            await asyncio.wait_for(exchange(address, reader, writer), timeout)
        except asyncio.TimeoutError:
            pass
        writer.close()


async def give_up(address):
    await reconnect(address, timeout=0.1)


async def tls(address):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    await reconnect(address, ssl=context)


async def datagrams(address, replies=True):
    loop = asyncio.get_running_loop()
    peer = socket.socket(type=socket.SOCK_DGRAM)
    peer.setblocking(False)
    peer.connect(endpoint(address))
    while True:
        start = time.monotonic_ns()
        peer.send(REQUEST)
        await (loop.sock_recv(peer, 4096) if replies else asyncio.sleep(0.7))
        round_trips[address].append(time.monotonic_ns() - start)


async def metrics(address):
    await datagrams(address, replies=False)


async def log(address, pause=0.02):
    _, writer = await connect(address)
    while True:
        writer.write(REQUEST)
        await asyncio.sleep(pause)


async def sparse_log(address):
    await log(address, pause=0.9)


async def subscribe(address):
    reader, writer = await connect(address)
    while await reader.readline():
        pass


async def acknowledge(address):
    reader, writer = await connect(address)
    await reader.readline()
    writer.write(b"ok\n")
    await asyncio.sleep(600)


async def block(address):
    peer = socket.create_connection(endpoint(address), timeout=60)
    while True:
        peer.sendall(REQUEST)
        peer.recv(4096)
        await asyncio.sleep(0)


async def listen(_):
    server = await asyncio.start_server(lambda reader, writer: None, "127.0.0.1")
    await server.serve_forever()


def tell():
    medians = {address: statistics.median(times) for address, times in round_trips.items()}
    print("medians", json.dumps(medians), flush=True)


async def main():
    habits = (argument.split("=") for argument in sys.argv[1:])
    tasks = [asyncio.create_task(globals()[habit](address)) for habit, address in habits]
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, tell)
    await asyncio.sleep(0.2)
    print("ready", flush=True)
    await asyncio.gather(*tasks)


asyncio.run(main())
