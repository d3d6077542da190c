"""Runs and deletes copies of a program, each with its own number in place of name_0000.

Then prints how many descriptors and deleted files its parent, offcpu, held.
"""
import collections
import os
import subprocess
import sys
import time
from pathlib import Path

model, directory, count = Path(sys.argv[1]).read_bytes(), Path(sys.argv[2]), int(sys.argv[3])
tracer = Path(f"/proc/{os.getppid()}")
running = collections.deque()
descriptors = 0


def finish_oldest():
    process = running.popleft()
    process.wait()
    os.unlink(process.args[0])


# A file must be opened before it is deleted, so offcpu must not be starved.
os.nice(10)
for number in range(count):
    path = directory / f"program{number}"
    path.write_bytes(model.replace(b"name_0000", b"name_%04d" % number))
    path.chmod(0o755)
    running.append(subprocess.Popen([path, "1"], stdout=subprocess.DEVNULL))
    descriptors = max(descriptors, len(os.listdir(tracer / "fd")))
    if len(running) > 500:
        finish_oldest()
# offcpu keeps a process for a moment after its exit.
time.sleep(5)
while running:
    finish_oldest()
print(descriptors, (tracer / "maps").read_text().count(str(directory)))
