"""slow_backend.py HOST DELAY: answers each HTTP request after DELAY seconds; prints its port."""
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

host, delay = sys.argv[1], float(sys.argv[2])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        time.sleep(delay)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n")


class Server(ThreadingTCPServer):
    address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    request_queue_size = 128
    daemon_threads = True

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


server = Server((host, 0), Handler)
print("ready", server.server_address[1], flush=True)
server.serve_forever()
