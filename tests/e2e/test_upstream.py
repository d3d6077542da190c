"""Requests that hold no thread, compared with the client's own clock."""
import json
import signal
import statistics
import subprocess
import urllib.request

import pytest

from harness import MS, PYTHON, WORKLOADS, attach, launch, scratch, start
from languages import notices_with
from servers import http_load, nginx, slow_backend

FOLDER = WORKLOADS / "upstream"
NEVER = 600
slow = pytest.mark.slow

COSOCKETS = """
location / {{ content_by_lua_block {{
    for _, port in ipairs({{ {fast}, {slow} }}) do
        local peer = ngx.socket.tcp()
        assert(peer:connect("127.0.0.1", port))
        ngx.update_time()
        local start = ngx.now()
        peer:send("request\\n")
        assert(peer:receive())
        ngx.update_time()
        if port == {slow} then ngx.print(ngx.now() - start) end
        peer:setkeepalive()
    end
}} }}
"""


def peer(kind, delay, *more):
    """The address of a new peer.py."""
    return start(PYTHON, FOLDER / "peer.py", kind, delay, *more).ready


def client(*habits):
    return start(PYTHON, FOLDER / "client.py", *habits)


def median_of(target, address):
    target.popen.send_signal(signal.SIGUSR2)
    return json.loads(target.expect("medians"))[address]


def about(waits, address):
    return [wait for wait in waits if wait["resource"].split()[0] == address]


def first_upstream(report, address):
    """The peer's one finding, which only a wait for a busy machine's CPU may outrank."""
    ranked = [finding for finding in report["findings"] if finding["class"] != "runqueue"]
    assert about(ranked, address) == ranked[:1] != [], report
    assert (ranked[0]["class"], ranked[0]["asynchronous"]) == ("network", True)
    assert report["verdict"]["kind"] in ("upstream", "runqueue"), report
    if report["verdict"]["kind"] == "upstream":
        assert address in report["verdict"]["text"]
    return ranked[0]


@pytest.mark.parametrize("runtime", ["asyncio", pytest.param("node", marks=slow)])
def test_slow_backend_ranks_first(runtime):
    fast, slower = peer("tcp", 0.005), peer("tcp", 0.08)
    target = (client(*[f"ask={fast}"] * 2, f"ask={slower}") if runtime == "asyncio"
              else start("node", FOLDER / "client.js", fast, slower))
    report = attach(target, duration="700ms")
    finding = first_upstream(report, slower)
    assert finding["p50_ns"] == pytest.approx(median_of(target, slower), rel=0.1)
    assert finding["resource"] == f"{slower} (python3)"
    assert not finding["estimated"]
    assert 5 * MS <= about(report["findings"], fast)[0]["p50_ns"] < 40 * MS


@slow
def test_cosockets():
    fast, slower = peer("tcp", 0.005), peer("tcp", 0.08)
    server = nginx(COSOCKETS.format(fast=fast.split(":")[1], slow=slower.split(":")[1]))
    http_load(server.port, clients=3)
    finding = first_upstream(attach(server), slower)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    times = [float(direct.open(f"http://127.0.0.1:{server.port}/").read()) for _ in range(5)]
    assert finding["p50_ns"] == pytest.approx(statistics.median(times) * 1e9, rel=0.1)


@slow
@pytest.mark.parametrize("kind, habit", [("tcp6", "ask"), ("unix", "ask"), ("udp", "datagrams"),
                                         ("tcp", "reconnect"), ("tcp", "ping")])
def test_kinds_of_connection(kind, habit):
    address = peer(kind, 0.05)
    target = client(f"{habit}={address}")
    report = attach(target)
    finding = first_upstream(report, address)
    median = median_of(target, address)
    assert finding["resource"] == f"{address} (python3)"
    assert finding["p50_ns"] == pytest.approx(median, rel=0.1)
    assert finding["count"] == pytest.approx(report["window_ns"] / median, rel=0.3)
    assert 0.7 < finding["total_ns"] / report["window_ns"] <= 1
    assert ("connecting" in finding["detail"]) == (habit == "reconnect")


@slow
def test_session_tickets_are_not_taken_for_the_reply():
    pem = scratch() / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                    "-keyout", pem, "-out", pem], check=True, capture_output=True)
    address = peer("tls", 0.2, pem)
    report = attach(client(f"tls={address}"), duration="2s")
    assert first_upstream(report, address)["total_ns"] > 0.7 * report["window_ns"]


@slow
def test_requests_unanswered_since_before_the_window():
    address = peer("tcp", NEVER)
    report = attach(client(*[f"ask={address}"] * 3))
    finding = first_upstream(report, address)
    assert (finding["count"], finding["open"]) == (3, True)
    assert finding["detail"] == "0 answered, 3 unanswered."
    assert finding["total_ns"] == pytest.approx(3 * report["window_ns"], rel=0.1)


@slow
def test_timeouts():
    address = peer("tcp", NEVER)
    finding = first_upstream(attach(client(f"give_up={address}")), address)
    assert finding["detail"].startswith("0 answered")
    assert 95 * MS < finding["p50_ns"] < 150 * MS


@slow
def test_connection_that_is_never_accepted():
    address = peer("full", 0)
    finding = first_upstream(attach(client(f"ask={address}")), address)
    assert (finding["call"], finding["count"], finding["open"]) == ("connect", 1, True)


@slow
@pytest.mark.parametrize("kind, delay, habits", [
    ("tcp", NEVER, ["log"]), ("tcp", NEVER, ["sparse_log"]), ("unix", NEVER, ["sparse_log"]),
    ("udp", NEVER, ["metrics"]), ("push", 0.1, ["subscribe"]), ("tcp", 0.01, ["keep_alive"]),
    ("tcp", 0.05, ["health_check"]), ("tcp", 0.8, ["ask", "listen"]),
    ("tcp", NEVER, ["ask", "listen"]),
], ids=str)
def test_what_is_no_upstream_trouble(kind, delay, habits):
    address = peer(kind, delay)
    report = attach(client(*(f"{habit}={address}" for habit in habits)), duration="2.2s")
    assert sum(wait["share"] for wait in about(report["findings"], address)) < 0.25, report
    assert report["verdict"]["kind"] != "upstream"


@slow
def test_acknowledgement_is_no_request():
    address = peer("push", 3)
    report = launch("timeout", 5, PYTHON, FOLDER / "client.py", f"acknowledge={address}",
                    status=124)
    assert "no reply" in about(report["idle"], address)[0]["reason"]


@slow
def test_long_wait_that_a_client_shares_is_no_long_poll():
    backend = slow_backend(0.8)
    server = nginx(f"location / {{ proxy_pass http://127.0.0.1:{backend.port}; }}")
    http_load(server.port)
    report = attach(server, duration="2s")
    finding = first_upstream(report, f"127.0.0.1:{backend.port}")
    assert finding["total_ns"] > 0.8 * report["window_ns"]


@slow
def test_think_time_of_clients_is_not_counted():
    server = nginx("location / { return 200; }")
    http_load(server.port, clients=4, pause=0.05)
    assert not [wait for wait in attach(server).waits if wait["asynchronous"]]


@slow
@pytest.mark.parametrize("delay", [0.03, NEVER])
def test_blocking_call_in_a_loop_is_one_finding(delay):
    address = peer("tcp", delay)
    target = start(PYTHON, FOLDER / "client.py", f"block={address}",
                   ready="ready" if delay < NEVER else None)
    report = attach(target, duration="2s")
    assert [wait["asynchronous"] for wait in about(report.waits, address)] == [False], report


@slow
def test_blocking_threads_are_one_finding():
    backend = slow_backend()
    report = attach(http_load(backend.port, clients=3))
    waits = about(report.waits, f"127.0.0.1:{backend.port}")
    assert [wait["asynchronous"] for wait in waits] == [False], report
    assert report["verdict"]["kind"] == "blocked"


@slow
@pytest.mark.parametrize("what, within, beyond", [("connections", 16_000, 40_000),
                                                  ("peers", 1000, 30_000)])
def test_more_than_the_tables_hold_is_said(what, within, beyond):
    for count in within, beyond:
        report = launch(PYTHON, FOLDER / "crowd.py", what, count)
        assert notices_with(report, f"{what} at once") == (count == beyond)
