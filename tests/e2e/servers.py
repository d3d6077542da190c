"""Servers and clients on loopback, ended with the test that starts them."""
import socket
import time
from pathlib import Path

import pytest

from harness import PATIENCE, PYTHON, WORKLOADS, scratch, start

NGINX_CONFIGURATION = """
load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off;
user root;
worker_processes {workers};
pid nginx.pid;
{main}
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    {http}
    server {{
        listen 127.0.0.1:{port};
        {server}
    }}
}}
"""


def free_port():
    """A TCP port on 127.0.0.1 that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what):
    """Polls for a state that no printed line announces; returns the condition's value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {PATIENCE} s for {what}")
        time.sleep(0.01)
    return value


def children(pid):
    """The pids of a process's children."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except (OSError, IndexError):
            continue
    return found


def slow_backend(delay=0.02, host="127.0.0.1"):
    """An HTTP server that answers each request after `delay` seconds, on the result's `port`."""
    backend = start(PYTHON, WORKLOADS / "slow_backend.py", host, delay)
    backend.port = int(backend.ready)
    return backend


def http_load(port, path="/", clients=1, pause=0.0):
    """Clients that each request `path` over and over; returns after the first answer."""
    return start(PYTHON, WORKLOADS / "http_load.py", port, path, clients, pause)


def nginx(server, http="", main="", workers=1):
    """Debian's nginx with Lua, given the text of its server, http and main blocks.

    The result is the master; it has `port`, `workers` (pids) and `directory`.
    """
    directory, port = scratch(), free_port()
    (directory / "nginx.conf").write_text(NGINX_CONFIGURATION.format(
        server=server, http=http, main=main, workers=workers, port=port))
    master = start("/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr",
                   ready=None)
    master.port, master.directory = port, directory

    def has_workers():
        assert master.popen.poll() is None, "nginx exited; its message is on stderr"
        master.workers = children(master.pid)
        return len(master.workers) == workers and all(
            b"worker process" in Path(f"/proc/{pid}/cmdline").read_bytes()
            for pid in master.workers)

    wait_until(has_workers, "nginx's workers")
    return master


def redis(*options):
    """Debian's redis-server; the result has `port` and `directory`."""
    directory, port = scratch(), free_port()
    server = start("redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", directory,
                   "--save", "", *options, ready=None)
    server.port, server.directory = port, directory
    while "Ready to accept connections" not in server.expect():
        pass
    return server
