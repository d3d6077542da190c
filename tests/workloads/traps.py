"""traps.py FUNCTION: waits for a child in ways whose system calls suggest something else."""
import subprocess
import sys


def capture_output():
    subprocess.run(["sh", "-c", "sleep 0.05; echo done"], capture_output=True)


def timeout():
    subprocess.run(["sleep", "0.05"], timeout=60)


for _ in range(6):
    globals()[sys.argv[1]]()
