"""Throughput that real servers lose. A tracer shares the server's CPU, which charges it its own."""
import contextlib
import functools
import re
import socket
import subprocess
import time
from pathlib import Path
from typing import Callable, ContextManager, Iterator, NamedTuple, Optional

from bench_support import (CPUS, SCRATCH, WORKLOADS, Settings, ask, built, on_cpu,
                           print_heading, print_row, running, spread)
from tracers import (NO_LOOPS, OFFCPUTIME, OURS, PERF, SWITCH_HOOKS, Tracer, empty_hooks, py_spy,
                     tracing)

SERVER_CPU, CLIENT_CPU = CPUS[-1], CPUS[0]
# offcpu has work to do once a second.
SPAN_S = 1

Columns = list[Optional[Tracer]]


class Service(NamedTuple):
    """A server under a load that never pauses."""
    pid: int
    requests: Callable[[], int]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def await_port(port: int) -> None:
    for _ in range(1000):
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    raise SystemExit(f"nothing listens on port {port}")


def number_after(pattern: str, text: str) -> int:
    found = re.search(pattern + r"(\d+)", text)
    assert found, text
    return int(found[1])


def client(*command: object) -> ContextManager["subprocess.Popen[str]"]:
    return running(on_cpu(CLIENT_CPU, *command), stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def under_wrk(port: int, command: list[object]) -> Iterator[Service]:
    """wrk writes once for each request. A busy server would be late to tell its own count."""
    with running(on_cpu(SERVER_CPU, *command)) as server:
        await_port(port)
        with client("wrk", "-t1", "-c16", "-d1h", f"http://127.0.0.1:{port}/") as wrk:
            counters = Path(f"/proc/{wrk.pid}/io")
            yield Service(server.pid, lambda: number_after("syscw: ", counters.read_text()))


def nginx_command(port: int, answer: str, more: str = "") -> list[object]:
    (SCRATCH / f"nginx-{port}.conf").write_text(f"""
        daemon off; master_process off; pid nginx-{port}.pid; events {{}}
        http {{ access_log off; keepalive_requests 1000000000; {more}
            server {{ listen 127.0.0.1:{port}; location / {{ {answer} }} }} }}""")
    return ["/usr/sbin/nginx", "-p", SCRATCH, "-c", f"nginx-{port}.conf", "-e", "stderr"]


def nginx(answer: str = 'return 200 "ok";', more: str = "") -> ContextManager[Service]:
    port = free_port()
    return under_wrk(port, nginx_command(port, answer, more))


@contextlib.contextmanager
def proxy(keep_alive: bool = True) -> Iterator[Service]:
    """The backend is another nginx, on the client's CPU."""
    port = free_port()
    answer = "proxy_pass http://backend;"
    if keep_alive:
        answer += ' proxy_http_version 1.1; proxy_set_header Connection "";'
    upstream = (f"upstream backend {{ server 127.0.0.1:{port}; keepalive 32; "
                "keepalive_requests 1000000000; }")
    with client(*nginx_command(port, 'return 200 "ok";')):
        await_port(port)
        with nginx(answer, upstream) as service:
            yield service


def go() -> ContextManager[Service]:
    port = free_port()
    return under_wrk(port, [built("server.go"), port])


def python(keys: int = 50) -> ContextManager[Service]:
    port = free_port()
    return under_wrk(port, ["/usr/bin/python3", WORKLOADS / "deep_server.py", port, keys])


@contextlib.contextmanager
def redis(connections: int) -> Iterator[Service]:
    port = free_port()
    with running(on_cpu(SERVER_CPU, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save",
                        "", "--loglevel", "warning"), cwd=SCRATCH) as server:
        await_port(port)
        with client("redis-benchmark", "-p", port, "-c", connections, "-n", 2_000_000_000, "-q",
                    "-t", "get"), socket.create_connection(("127.0.0.1", port)) as control:
            def commands() -> int:
                control.sendall(b"INFO stats\r\n")
                return number_after("total_commands_processed:", control.recv(1 << 16).decode())

            yield Service(server.pid, commands)


@contextlib.contextmanager
def postgresql(connections: int) -> Iterator[Service]:
    """With one connection the target is its backend, as offcputime follows one process."""
    programs, port = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1], free_port()
    data, script = SCRATCH / f"postgres-{port}", SCRATCH / "lookup.sql"
    login = ["-h", "127.0.0.1", "-p", str(port), "-U", "postgres", "postgres"]
    run = functools.partial(subprocess.run, check=True, capture_output=True, text=True, cwd="/")

    run(["install", "-d", "-o", "postgres", data])
    run([programs / "initdb", "--no-sync", "-D", data], user="postgres")
    script.write_text("\\set id random(1, 100000)\n"
                      "select abalance, nextval('done') from pgbench_accounts where aid = :id;\n")
    with running(on_cpu(SERVER_CPU, programs / "postgres", "-D", data, "-p", port, "-k", data, "-h",
                        "127.0.0.1", "-c", "synchronous_commit=off"),
                 user="postgres", cwd="/", stderr=subprocess.DEVNULL) as server:
        while subprocess.run([programs / "pg_isready", "-q", *login[:-1]]).returncode:
            time.sleep(0.05)
        run([programs / "pgbench", "-i", *login])
        run([programs / "psql", "-c", "create sequence done", *login])
        with client(programs / "pgbench", "-n", "-T", 3600, "-c", connections, "-f", script,
                    *login), running([programs / "psql", "-At", *login]) as psql:
            def query(text: str) -> int:
                return int(ask(psql, text + ";")[0])

            time.sleep(0.5)
            backend = query("select min(pid) from pg_stat_activity "
                            "where application_name = 'pgbench'")
            yield Service(backend if connections == 1 else server.pid,
                          lambda: query("select last_value from done"))
        # Its children are in process groups of their own.
        run([programs / "pg_ctl", "-D", data, "-m", "immediate", "-W", "stop"], user="postgres")
        server.wait()


def rate(service: Service) -> float:
    first, began = service.requests(), time.monotonic()
    time.sleep(SPAN_S)
    return (service.requests() - first) / (time.monotonic() - began)


def measure_row(settings: Settings, service: Service,
                tracers: list[Tracer]) -> tuple[list[float], dict[Tracer, list[float]]]:
    time.sleep(SPAN_S)
    untraced = [rate(service)]
    lost: dict[Tracer, list[float]] = {tracer: [] for tracer in tracers}
    for _ in range(settings.rounds):
        for tracer in tracers:
            with tracing(tracer, service.pid, SERVER_CPU) as trace:
                trace.wait(tracer.settle_s)
                traced = rate(service)
            time.sleep(0.1)
            untraced.append(rate(service))
            lost[tracer].append(100 * (1 - 2 * traced / (untraced[-2] + untraced[-1])))
    return untraced, lost


def measure(settings: Settings) -> None:
    always = (*SWITCH_HOOKS, "sock_send_length", "sk_data_ready")
    floor = empty_hooks("empty hooks", *always)
    loop: Columns = [OURS, NO_LOOPS, empty_hooks("empty hooks", *always, "sys_exit"), OFFCPUTIME,
                     PERF, None]
    threads: Columns = [OURS, None, floor, OFFCPUTIME, PERF, None]
    rows: list[tuple[str, Callable[[], ContextManager[Service]], Columns]] = [
        ("redis, 1 connection", lambda: redis(1), loop),
        ("redis, 50 connections", lambda: redis(50), loop),
        ("nginx", nginx, loop),
        ("nginx, proxying", proxy, loop),
        ("PostgreSQL, 1 connection", lambda: postgresql(1), threads),
        ("PostgreSQL, 8 connections", lambda: postgresql(8), [*loop[:3], None, None, None]),
        ("Go", go, threads),
        ("Python, 50 frames deep", python, [*threads[:-1], py_spy()]),
        ("Python, with longer requests", lambda: python(keys=4000), [*threads[:-1], py_spy()]),
    ]
    print_heading("% of throughput lost", "requests a second",
                  *(tracer.name for tracer in loop if tracer), "py-spy")
    for name, start, columns in rows:
        tracers = [tracer for tracer in columns if tracer and settings.wants(name, tracer.name)]
        if not tracers:
            continue
        with start() as service:
            untraced, lost = measure_row(settings, service, tracers)
        print_row([name, spread(untraced),
                   *(spread(lost.get(tracer, []) if tracer else [], ".1f") for tracer in columns)])
