"""Echoes each byte that it is sent, blocking the loop first if the byte is `s`."""
import asyncio
import time


async def echo(reader, writer):
    while request := await reader.read(1):
        if request == b"s":
            time.sleep(0.05)  # mark: blocking_call
        writer.write(request)


async def main():
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    print("ready", server.sockets[0].getsockname()[1], flush=True)
    await asyncio.sleep(120)


asyncio.run(main())
