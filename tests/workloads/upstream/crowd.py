"""crowd.py connections|peers COUNT: requests over that many UDP sockets, or to that many."""
import os
import resource
import socket
import sys
import time

PROCESSES = 8


def bound(host):
    made = socket.socket(type=socket.SOCK_DGRAM)
    made.bind((host, 0))
    return made


def exchange(host, peer):
    client = bound(host)
    client.connect(peer.getsockname())
    client.send(b"?")
    peer.sendto(b"!", peer.recvfrom(1)[1])
    client.recv(1)
    return client


resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
count = int(sys.argv[2])
if sys.argv[1] == "peers":
    for number in range(count):
        exchange("127.0.0.1", bound(f"127.0.{1 + number // 200}.{1 + number % 200}"))
    sys.exit()

# Each process has an address of its own, as one has too few ports.
done, tell = os.pipe()
for number in range(PROCESSES):
    if not os.fork():
        peer = bound("127.0.0.1")
        kept = [exchange(f"127.0.0.{2 + number}", peer) for _ in range(count // PROCESSES)]
        os.close(tell)
        os.read(done, 1)
        time.sleep(2.5)
        sys.exit()
os.close(tell)
for _ in range(PROCESSES):
    os.wait()
