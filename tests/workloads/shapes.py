"""shapes.py FUNCTION DIRECTORY: programs whose waits mean something only when seen together."""
import fcntl
import multiprocessing
import os
import queue
import select
import socket
import socketserver
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

PATH = os.path.join(sys.argv[2], "shared")


def ready():
    print("ready", flush=True)


def spawn(function):
    threading.Thread(target=function, daemon=True).start()


def pre_forked():
    listener = socket.create_server(("127.0.0.1", 0))
    for _ in range(3):
        if not os.fork():
            lock = open(PATH, "w")
            while True:
                fcntl.flock(lock, fcntl.LOCK_EX)
                listener.accept()
                fcntl.flock(lock, fcntl.LOCK_UN)
    ready()
    while True:
        time.sleep(0.25)


def fed_by_acceptor():
    listener = socket.create_server(("127.0.0.1", 0))
    clients = queue.Queue()

    def accept():
        while True:
            clients.put(listener.accept()[0])

    spawn(accept)
    print("ready", listener.getsockname()[1], flush=True)
    while True:
        clients.get().close()


def listen():
    spawn(socket.create_server(("127.0.0.1", 0)).accept)


def napping_main():
    listen()
    ready()
    while True:
        time.sleep(0.1)


def backlogged_worker():
    listener = socket.create_server(("127.0.0.1", 0))
    clients = queue.Queue()

    def work():
        while True:
            with clients.get():
                time.sleep(0.1)  # mark: backlog

    spawn(work)
    print("ready", listener.getsockname()[1], flush=True)
    while True:
        clients.put(listener.accept()[0])


def pipe_pool():
    jobs, _ = os.pipe()
    for _ in range(3):
        spawn(lambda: os.read(jobs, 1))
    fed_by_acceptor()


def locked_queue():
    jobs, turn = queue.Queue(), threading.Lock()

    def work():
        with turn:
            jobs.get()

    for _ in range(3):
        spawn(work)
    fed_by_acceptor()


def unread_queue():
    items = multiprocessing.Queue()
    multiprocessing.Process(target=time.sleep, args=[600]).start()
    items.put(bytes(1 << 20))
    fed_by_acceptor()


def crowded_interpreter():
    def compute():
        while True:
            sum(range(10000))  # mark: compute

    spawn(compute)
    ready()
    while True:
        os.stat("/")


def lost_wake_up(timeout=None):
    spawn(queue.Queue().get)
    ready()
    threading.Event().wait(timeout)


def hang_on_request():
    ready()
    input()
    lost_wake_up()


def long_timeout():
    lost_wake_up(600)


def hung_handler():
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            ready()
            threading.Event().wait()  # mark: hung

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    with socket.create_connection(server.server_address):
        server.serve_forever()


def thread_for_each_client(polls=False):
    listener = socket.create_server(("127.0.0.1", 0))

    def handle(client):
        while (request := client.recv(1)) == b".":
            client.send(b".")
        if request == b"s":
            client.send(b"s")
            queue.Queue().get()
        threading.Event().wait()  # mark: unanswered

    spawn(queue.Queue().get)
    print("ready", listener.getsockname()[1], flush=True)
    while True:
        if not polls or select.select([listener], [], [], 0.2)[0]:
            threading.Thread(target=handle, args=[listener.accept()[0]]).start()


def polled_listener():
    thread_for_each_client(polls=True)


def held_requests():
    listener = socket.create_server(("127.0.0.1", 0))
    clients = []
    spawn(lambda: queue.Queue().get())
    print("ready", listener.getsockname()[1], flush=True)
    while True:
        for readable in select.select([listener, *clients], [], [])[0]:
            if readable is listener:
                clients.append(listener.accept()[0])
            elif not readable.recv(1):
                clients.remove(readable)


def datagram_server():
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 0))
    ready()
    server.recv(1)


def joined_sleeper():
    worker = threading.Thread(target=time.sleep, args=[600])
    worker.start()
    ready()
    worker.join()


def wrapper():
    server = [sys.executable, "-u", sys.argv[0], "fed_by_acceptor", sys.argv[2]]
    for line in subprocess.Popen(server, stdout=subprocess.PIPE, text=True).stdout:
        print(line, end="", flush=True)


def runs_python():
    subprocess.run([sys.executable, sys.argv[0], "joined_sleeper", sys.argv[2]])


def idle_process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(int).result()
        fed_by_acceptor()


def slow_future():
    def job():
        time.sleep(0.02)  # mark: job

    with ThreadPoolExecutor(1) as pool:
        ready()
        while True:
            pool.submit(job).result()


def locked_database():
    holder = sqlite3.connect(PATH, isolation_level=None)
    holder.execute("begin exclusive")
    ready()
    sqlite3.connect(PATH, timeout=600).execute("create table t(x)")


def unread_child():
    child = subprocess.Popen(["yes"], stdout=subprocess.PIPE)
    ready()
    child.wait()


def unclosed_pipe(inherit=False, ended=False):
    ours, theirs = os.pipe()
    child = subprocess.Popen(["sleep", "0" if ended else "600"], stdout=theirs,
                             pass_fds=[ours, theirs] if inherit else [])
    if ended:
        child.wait()
    ready()
    os.read(ours, 1)  # mark: unclosed


def unclosed_pipe_in_both():
    unclosed_pipe(inherit=True)


def unclosed_pipe_in_server():
    listen()
    unclosed_pipe()


def unclosed_pipe_of_ended_child():
    unclosed_pipe(ended=True)


def inherited_self_pipe():
    wake_ups, _ = os.pipe()
    if not os.fork():
        time.sleep(600)
    ready()
    os.read(wake_ups, 1)


def lasting_helper():
    ours, theirs = multiprocessing.Pipe()
    if not os.fork():
        while True:
            time.sleep(0.01)
            theirs.send(theirs.recv())
    ready()
    while True:
        ours.send(0)
        ours.recv()


def slow_stage():
    print("ready", file=sys.stderr, flush=True)
    while os.read(0, 4096):
        time.sleep(0.01)  # mark: stage


if __name__ == "__main__":
    globals()[sys.argv[1]]()
