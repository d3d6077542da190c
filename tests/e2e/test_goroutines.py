"""Parked goroutines of stripped programs, and their join with the kernel's figures for peers."""
import contextlib
import gzip
import socket
import time

import pytest

from harness import MS, PYTHON, WORKLOADS, Report, attach, marked_line, offcpu, scratch, start
from servers import http_load, slow_backend
from tmux import Screen
from toolchains import build_go, conda_prefix

SOURCE = "go/service.go"


@pytest.fixture(params=["debian", "1.26"])
def go(request):
    if request.param == "debian":
        return "go"
    return conda_prefix(f"go-nocgo={request.param}") / "bin" / "go"


def service(*arguments, go="go"):
    return start(build_go(SOURCE, "-ldflags=-s -w", go=go), *arguments)


def echo(delay):
    return start(PYTHON, WORKLOADS / "upstream/peer.py", "tcp", delay).ready


def parked(report):
    return [finding for finding in report["findings"] if finding["asynchronous"]]


def at(report, marker):
    """The one finding at a marked line."""
    found = [finding for finding in report["findings"] if finding["asynchronous"] and
             finding["site"] and finding["site"]["line"] == marked_line(SOURCE, marker)]
    assert len(found) == 1, report
    return found[0]


def two_backends(go="go"):
    price, stock = (f"127.0.0.1:{slow_backend(delay).port}" for delay in (0.03, 0.08))
    return service("http", price, stock, go=go), price, stock


@pytest.mark.quick_once
def test_each_peer_has_its_own_caller(go):
    target, price, stock = two_backends(go)
    report = attach(target)
    assert parked(report) == [at(report, "stock"), at(report, "price")]
    assert [finding["resource"].split()[0] for finding in parked(report)] == [stock, price]
    assert at(report, "stock")["share"] == pytest.approx(4, rel=0.2)
    assert at(report, "stock")["p50_ns"] == pytest.approx(83 * MS, rel=0.1)
    assert not any(found["estimated"] or "ambiguous" in found["detail"] for found in parked(report))


@pytest.mark.slow
def test_callers_through_http2(go):
    price, stock = (service("serve-http2", go=go) for _ in range(2))
    target = service("http2", price.ready, stock.ready, go=go)
    report = attach(target)
    assert price.ready in at(report, "price")["resource"]
    assert stock.ready in at(report, "stock")["resource"]
    assert "ambiguous" not in at(report, "price")["detail"]
    assert at(attach(price), "sleep")["share"] > 0.5


@pytest.mark.slow
def test_goroutine_that_reads_its_own_socket(go):
    address = echo(0.05)
    report = attach(service("socket", address, go=go))
    assert parked(report) == [at(report, "query")]
    assert address in at(report, "query")["resource"]


@pytest.mark.slow
def test_ambiguous_join_lists_the_peers():
    addresses = [echo(0.05), echo(0.05)]
    findings = parked(attach(service("opaque", *addresses)))
    assert sorted(finding["resource"].split()[0] for finding in findings) == sorted(addresses)
    for finding in findings:
        assert finding["site"]["line"] == marked_line(SOURCE, "opaque")
        assert all(word in finding["detail"] for word in ("ambiguous", *addresses))


@pytest.mark.quick_once
def test_queue_for_a_mutex(go):
    report = attach(service("mutex", go=go))
    finding = at(report, "mutex")
    assert finding is parked(report)[0]
    assert (finding["class"], finding["estimated"]) == ("lock", True)
    assert finding["share"] == pytest.approx(8, rel=0.15)


@pytest.mark.slow
def test_kinds_of_wait(go):
    report = attach(service("kinds", go=go))
    for marker, resource in [("channel", "channel"), ("select", "select"), ("sleep", "timer"),
                             ("group", "WaitGroup")]:
        assert resource in at(report, marker)["resource"]
        assert at(report, marker)["share"] == pytest.approx(3, rel=0.25)


@pytest.mark.slow
def test_healthy_server_is_idle(go):
    report = attach(service("healthy", go=go))
    assert not [finding for finding in parked(report) if finding["share"] > 0.05], report
    reasons = " ".join(wait["reason"] for wait in report["idle"] if wait["asynchronous"])
    for reason in ("runtime's own", "for a connection", "no request", "for work", "one wait",
                   "chores"):
        assert reason in reasons


@pytest.mark.parametrize("marker", ["both", "relay"])
@pytest.mark.slow
def test_deadlock_ranks_before_the_sleep_of_main(marker):
    report = attach(service(f"locked-{marker}"))
    assert parked(report)[0] is at(report, marker)
    assert "deadlock" in report["verdict"]["text"]


@pytest.mark.slow
def test_program_that_awaits_a_timer_and_a_signal_is_no_deadlock():
    assert not parked(attach(service("hourly"), duration="300ms"))


@pytest.mark.slow
def test_child_stands_under_the_goroutine_that_reads_its_output():
    report = attach(service("child"))
    finding = at(report, "child")
    assert "sleep 0.1" in finding["resource"] and finding["under"]
    assert not [wait for wait in report["findings"] if wait["class"] == "sleep"], report


@pytest.mark.parametrize("backends", [0, 1], ids=["alone", "with-a-pooled-connection"])
@pytest.mark.slow
def test_handler_whose_client_has_no_answer_is_not_idle(backends):
    server = service("unanswered", *(f"127.0.0.1:{slow_backend().port}" for _ in range(backends)))
    with socket.create_connection(server.ready.split(":")) as client:
        client.send(b"?")
        report = attach(server, duration="1.5s")
    assert parked(report) == [at(report, "unanswered")]


def with_clients(go, *paths):
    """The report on a server whose handlers select, while a client of each path stays."""
    server = service("selecting", go=go)
    with contextlib.ExitStack() as stack:
        for path in paths:
            client = stack.enter_context(socket.create_connection(server.ready.split(":")))
            ending = "" if path == "half" else "\r\n"
            client.send(f"GET /{path} HTTP/1.1\r\nHost: shop\r\n{ending}".encode())
            if path not in ("hang", "half"):
                assert client.recv(256)
            if path == "upgrade":
                time.sleep(0.05)
                client.send(b"pong")
        return attach(server, duration="1.5s")


@pytest.mark.slow
def test_handler_that_hangs_in_a_select_is_not_idle(go):
    report = with_clients(go, "quick", "hang")
    assert parked(report) == [at(report, "handler")]
    assert report["verdict"]["kind"] == "upstream"


@pytest.mark.parametrize("paths", ["quick events events", "upgrade", "quick half"])
@pytest.mark.slow
def test_streams_and_kept_connections_are_idle(go, paths):
    report = with_clients(go, *paths.split())
    assert not parked(report), report


@pytest.mark.slow
def test_worker_that_handlers_wait_for_is_no_housekeeper():
    server = service("sole-worker")
    http_load(server.ready.split(":")[1], clients=3)
    report = attach(server)
    assert parked(report)[0] is at(report, "sole")


@pytest.mark.slow
def test_crowd_is_sampled_cheaply():
    target = service("crowd")
    short, long = (attach(target, duration=duration) for duration in ("1s", "4s"))
    crowd = long.finding("lock", "main.poolWorker", among=long["idle"])
    assert crowd["share"] == pytest.approx(100_000, rel=0.05)
    cpu_ns = long["quality"]["own_cpu_ns"] - short["quality"]["own_cpu_ns"]
    assert cpu_ns < 0.05 * (long["window_ns"] - short["window_ns"])


@pytest.mark.slow
def test_recording_and_exports():
    target, _, stock = two_backends()
    recording, profile = scratch() / "recording", scratch() / "profile"
    assert offcpu("record", "-p", target.pid, "-d", 1, "-o", recording).returncode == 0
    report = Report(offcpu("report", "-i", recording, "--format", "json").stdout)
    assert "answered" in at(report, "stock")["detail"]
    texts = [offcpu("report", "-i", recording, "--format", name).stdout
             for name in ("text", "folded", "svg", "html")]
    offcpu("report", "-i", recording, "--format", "pprof", "-o", profile)
    for text in (*texts, gzip.decompress(profile.read_bytes()).decode(errors="replace")):
        assert stock in text and "main.fetchStock" in text


@pytest.mark.slow
def test_top():
    target, _, stock = two_backends()
    screen = Screen("-p", target.pid, size=(120, 40))
    screen.wait(rf"async network.*{stock}.*service\.go:{marked_line(SOURCE, 'stock')}")
    screen.press("Enter")
    screen.wait("of request time", "answered", "main.fetchStock")
