"""A server with a thread for each connection. The path chooses what a request waits for."""
import concurrent.futures
import http.server
import queue
import threading
import time

connections = queue.Queue()
connections.put("the only one")
cache_lock = threading.Lock()
executor = concurrent.futures.ThreadPoolExecutor(8)


def use_pool():
    connection = connections.get()  # mark: pool
    time.sleep(0.01)  # mark: pool_held
    connections.put(connection)


def use_lock():
    with cache_lock:  # mark: lock
        time.sleep(0.01)  # mark: lock_held


def slow_job():
    time.sleep(0.01)  # mark: future_held


def use_future():
    executor.submit(slow_job).result()  # mark: future


def use_nothing():
    pass


def report_metrics():
    while True:
        time.sleep(5)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        globals()[f"use_{self.path[1:]}"]()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


threading.Thread(target=report_metrics, daemon=True).start()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("ready", server.server_port, flush=True)
server.serve_forever()
