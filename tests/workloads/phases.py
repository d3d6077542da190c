"""phases.py PHASE...: each PHASE is NAME:SECONDS, or NAME:SECONDS:MS to set how long a wait lasts.

Prints the seconds that each phase took by its own clock.
"""
import socket
import subprocess
import sys
import time


def nap(seconds):
    time.sleep(seconds)  # mark: nap


def child(seconds):
    subprocess.run(["sleep", str(seconds)])  # mark: child


def silent_peer(seconds):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname(), timeout=seconds) as peer:
            peer.send(b"?")
            try:
                peer.recv(1)  # mark: silent_peer
            except TimeoutError:
                pass


print("ready", flush=True)
for phase in sys.argv[1:]:
    name, length, ms = (phase + ":20").split(":")[:3]
    began = time.monotonic()
    while time.monotonic() < began + float(length):
        globals()[name](int(ms) / 1000)
    print(name, time.monotonic() - began, flush=True)
