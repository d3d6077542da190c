"""Two threads that compute, and so wait for the GIL, and one that waits for an ordinary lock."""
import threading

held = threading.Lock()


def compute():
    while True:
        sum(range(1000))


def acquire():
    held.acquire()


held.acquire()
threading.Thread(target=acquire).start()
threading.Thread(target=compute).start()
print("ready", flush=True)
compute()
