"""What is idle, what stalls an event loop, who is to blame, and the sentence that says so."""
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from pytest import approx

import servers
from harness import (MS, PYTHON, SECOND, WORKLOADS, attach, functions, launch, marked_line, offcpu,
                     scratch, start)
from terminal import Watch
from toolchains import build


def service(scenario):
    return start(build("services.c"), scenario)


def first(report, verdict, wait_class):
    """The first finding, which must be of this class and give this verdict."""
    assert report["verdict"]["kind"] == verdict, report
    assert report["findings"][0]["class"] == wait_class, report
    return report["findings"][0]


def assert_healthy(report):
    assert report["verdict"]["kind"] == "idle", report
    assert report["stall_count"] == 0
    assert report["idle"] and all(wait["reason"] for wait in report["idle"])
    for thread in report["threads"]:
        assert thread["idle_ns"] >= 0.9 * thread["blocked_ns"], report


def test_healthy_process_is_idle_for_stated_reasons():
    report = attach(service("healthy"), duration="300ms")
    assert_healthy(report)
    reasons = {function: report.finding(function=function, among=report["idle"])["reason"]
               for function in ("condition_worker", "semaphore_worker", "acceptor",
                                "await_signals")}
    assert "signal" in reasons["await_signals"]
    assert "connection" in reasons["acceptor"]
    assert "work" in reasons["condition_worker"] and "work" in reasons["semaphore_worker"]


def test_show_idle_lists_what_is_set_apart():
    words = ["report", "-p", service("healthy").pid, "-d", "100ms"]
    assert "acceptor" not in offcpu(*words).stdout
    assert "acceptor" in offcpu(*words, "--show-idle").stdout


def test_one_slow_worker_outranks_ten_idle_threads():
    finding = first(attach(service("one-slow-worker"), duration="300ms"), "blocked", "sleep")
    assert finding["site"]["line"] == marked_line("services.c", "slow_worker")


def test_deadlock_is_never_idle():
    report = attach(service("deadlock"), duration="300ms")
    assert "lock_both" in functions(first(report, "blocked", "lock"))
    assert not any("lock_both" in functions(wait) for wait in report["idle"])


def test_hung_job_is_told_from_the_idle_workers_beside_it():
    report = attach(service("hung-job"), duration="300ms")
    finding = first(report, "blocked", "lock")
    assert finding["site"]["line"] == marked_line("services.c", "await_result")
    assert report.finding("lock", "pool_worker", among=report["idle"])["threads"] == 2


@pytest.mark.slow
def test_process_stuck_on_a_file_lock_is_never_idle():
    path = scratch() / "lock"
    start("flock", path, "sh", "-c", "echo ready; exec sleep 60")
    waiter = start("flock", path, "true", ready=None)
    servers.wait_until(lambda: f" {waiter.pid} " in Path("/proc/locks").read_text(), "the lock")
    assert str(path) in first(attach(waiter, duration="200ms"), "blocked", "lock")["resource"]


def test_stopped_process_is_never_idle():
    stopped = service("healthy")
    os.kill(stopped.pid, signal.SIGSTOP)
    first(attach(stopped, duration="200ms"), "blocked", "stopped")


def test_launcher_is_idle_and_its_child_ranks():
    shell = start("sh", "-c", '"$0" one-slow-worker; exit', build("services.c"))
    report = attach(shell, duration="300ms")
    assert "slow_worker" in functions(first(report, "blocked", "sleep"))
    assert report.finding("child", among=report["idle"])["reason"]


def test_healthy_nginx():
    nginx = servers.nginx('location / { return 200 "ok"; }', workers=2)
    os.setpriority(os.PRIO_PGRP, nginx.pid, -20)
    servers.http_load(nginx.port, clients=2, pause=0.02)
    assert_healthy(attach(nginx, "--stall", "100ms", duration="500ms"))


@pytest.mark.slow
def test_idle_redis():
    assert_healthy(attach(servers.redis(), "--stall", "100ms", duration="500ms"))


@pytest.mark.slow
def test_redis_with_clients_that_block_and_subscribe():
    redis = servers.redis()
    address = ("127.0.0.1", redis.port)
    with socket.create_connection(address) as popper, socket.create_connection(address) as reader:
        popper.send(b"BLPOP jobs 0\r\n")
        reader.send(b"SUBSCRIBE news\r\n")
        assert reader.recv(64)
        time.sleep(1)
        assert_healthy(attach(redis, "--stall", "100ms", duration="500ms"))


def drive(server, request, *arguments, times=5, bystanders=0):
    """The report on an echoing server that is sent `request` so many times, among quick ones."""
    clients = [socket.create_connection(("127.0.0.1", int(server.ready)))
               for _ in range(1 + bystanders)]

    def ask(byte):
        clients[0].send(byte)
        time.sleep(0.02)
        for bystander in clients[1:]:
            bystander.send(b".")
        for client in clients:
            assert client.recv(1)

    ask(b".")
    watch = Watch(server, *arguments)
    for _ in range(10):
        ask(b".")
    for _ in range(times):
        ask(request)
        ask(b".")
    report = watch.result(signal.SIGINT)
    for client in clients:
        client.close()
    return report


def event_loop(*words):
    return start(build("event_loop.c"), *words)


def assert_stalls(report, function, part, count=5):
    """The stalls in a function are the 50 ms that it takes, spent mostly in one way."""
    assert report["stall_count"] >= count
    stalls = [stall for stall in report["stalls"] if function in functions(stall)]
    assert len(stalls) == count, report["stalls"]
    for stall in stalls:
        assert 50 * MS <= stall["duration_ns"] <= report["window_ns"] - stall["start_ns"]
        assert stall["blocked_ns"] + stall["runqueue_ns"] + stall["on_cpu_ns"] == approx(
            stall["duration_ns"], rel=0.01)
    assert sum(stall[part] for stall in stalls) > count * 35 * MS


@pytest.mark.quick_once
@pytest.mark.parametrize("call", ["epoll", "poll", "select"])
def test_loop_that_only_waits_for_requests_is_idle(call):
    report = drive(event_loop(call), b".", "--stall", "30ms", times=0)
    assert_healthy(report)
    assert "loop" in report.finding(function=f"loop_{call}", among=report["idle"])["reason"]


@pytest.mark.quick_once
@pytest.mark.parametrize("mode", [[], ["busy"]], ids=["calm", "busy"])
@pytest.mark.parametrize("call", ["epoll", "poll", "select"])
def test_blocking_call_stalls_the_loop(call, mode):
    report = drive(event_loop(call, *mode), b"s")
    assert_stalls(report, "handle_sleep", "blocked_ns")
    assert report.finding("sleep", "handle_sleep")["count"] == 5
    if not mode:
        assert "handle_sleep" in functions(first(report, "blocked", "sleep"))
        assert "loop" in report["verdict"]["text"]


def test_computing_stalls_the_loop():
    report = drive(event_loop("epoll"), b"c")
    assert_stalls(report, "handle_compute", "on_cpu_ns")
    finding = first(report, "on_cpu", "on_cpu")
    assert finding["site"]["line"] == marked_line("event_loop.c", "handle_compute")
    assert finding["estimated"]


def test_nested_epoll_is_what_it_polls():
    server = event_loop("epoll")
    report = drive(server, b"n")
    finding = first(report, "blocked", "network")
    assert finding["site"]["line"] == marked_line("event_loop.c", "handle_nested")
    assert f"127.0.0.1:{server.ready}" in finding["resource"]
    assert_stalls(report, "handle_nested", "blocked_ns")


@pytest.mark.slow
def test_private_loop_around_a_child_is_a_pipe_wait():
    report = drive(event_loop("epoll"), b"p")
    finding = first(report, "blocked", "pipe")
    assert finding["site"]["line"] == marked_line("event_loop.c", "handle_child")
    assert "sleep 0.05" in finding["resource"]
    assert_stalls(report, "handle_child", "blocked_ns")


def test_stall_counts_the_connections_kept_waiting():
    report = drive(event_loop("epoll"), b"s", bystanders=3)
    assert max(stall["ready"] for stall in report["stalls"]) in (3, 4)


@pytest.mark.slow
@pytest.mark.parametrize("threshold", ["0", "500ms"])
def test_stall_threshold(threshold):
    report = drive(event_loop("epoll"), b"s", "--stall", threshold, times=2)
    assert (report["stall_count"], report["stalls"]) == (0, [])
    assert report.finding("sleep", "handle_sleep")["count"] == 2


def test_blocking_call_in_asyncio():
    report = drive(start(PYTHON, WORKLOADS / "asyncio_server.py"), b"s")
    finding = first(report, "blocked", "sleep")
    assert finding["site"]["line"] == marked_line("asyncio_server.py", "blocking_call")
    assert "asyncio" in finding["advice"]
    assert_stalls(report, "echo", "blocked_ns")


def test_saturated_process_is_not_an_off_cpu_problem():
    report = attach(service("compute"))
    finding = first(report, "on_cpu", "on_cpu")
    assert finding["site"]["line"] == marked_line("services.c", "hot_function")
    assert finding["total_ns"] == approx(0.9 * report.thread()["on_cpu_ns"], rel=0.15)
    assert finding["estimated"]


def test_verdict_needs_no_cpu_samples():
    report = attach(service("compute"), "--hz", 0, duration="300ms")
    assert report["verdict"]["kind"] == "on_cpu"
    assert not any("hot_function" in functions(finding) for finding in report["findings"]
                   if finding["class"] == "on_cpu")


def test_contention_names_who_held_the_cpu():
    service("cpu-hog")
    report = attach(service("pinned-compute"), duration="500ms")
    finding = first(report, "runqueue", "runqueue")
    assert "cpu-hog" in finding["resource"]
    assert finding["total_ns"] == approx(report.thread()["runqueue_ns"], rel=0.02)
    assert [wait["class"] for wait in report["findings"]].count("runqueue") == 1


@pytest.fixture
def cpu_groups():
    """A new cgroup and its child, with the CPU controller."""
    v1, v2 = Path("/sys/fs/cgroup/cpu"), Path("/sys/fs/cgroup")
    delegated = v2 / "cgroup.subtree_control"
    if (v1 / "cpu.cfs_quota_us").exists():
        root = v1
    elif delegated.exists() and "cpu" in delegated.read_text().split():
        root = v2
    else:
        pytest.skip("the cgroup CPU controller is not enabled")
    parent = root / f"offcpu-test-{os.getpid()}"
    child = parent / "service"
    child.mkdir(parents=True)
    if root == v2:
        (parent / "cgroup.subtree_control").write_text("+cpu")
    yield parent, child
    child.rmdir()
    parent.rmdir()


@pytest.mark.quick_once
@pytest.mark.parametrize("limit_on_parent", [False, True], ids=["own", "parent"])
def test_cpu_quota_is_throttling_not_contention(cpu_groups, limit_on_parent):
    parent, child = cpu_groups
    limited = parent if limit_on_parent else child
    if (limited / "cpu.max").exists():
        (limited / "cpu.max").write_text("20000 100000")
    else:
        (limited / "cpu.cfs_quota_us").write_text("20000")
        # Lets the group have its quota on a busy machine.
        (parent / "cpu.shares").write_text("100000")
    with service("compute") as spinner:
        (child / "cgroup.procs").write_text(str(spinner.pid))
        report = attach(spinner)
    finding = first(report, "runqueue", "throttled")
    assert finding["total_ns"] / report["window_ns"] == approx(0.8, abs=0.12)
    assert parent.name in finding["resource"]
    assert ("/service" in finding["resource"]) != limit_on_parent
    assert "20" in finding["resource"].replace(parent.name, "")


@pytest.mark.slow
def test_timer_is_the_waker_not_the_task_it_interrupted():
    service("cpu-hog")
    finding = attach(service("pinned-sleeper"), duration="500ms").finding("sleep", "slow_worker")
    assert "timer" in finding["waker"]["name"]


@pytest.mark.slow
def test_time_summed_over_threads_is_labelled():
    crowd = service("crowd")
    report = attach(crowd)
    assert report["window_ns"] == approx(SECOND, rel=0.2)
    finding = report.finding("pipe", "read_forever")
    assert finding["count"] == 50
    assert finding["total_ns"] == approx(50 * report["window_ns"], rel=0.02)
    assert "thread-s" in offcpu("report", "-p", crowd.pid, "-d", "200ms").stdout


def test_childs_sleep_stands_under_the_parents_wait():
    report = launch(build("classes.c"), "child_waitpid")
    finding = first(report, "blocked", "child")
    assert not [wait for wait in report["findings"] if wait["class"] == "sleep"], report
    assert finding["waker"]["was"]["class"] == "sleep"


def test_lock_wait_shows_what_the_holder_was_doing():
    finding = launch(build("classes.c"), "lock_mutex").finding("lock", "lock_mutex")
    assert finding["waker"]["was"]["site"]["line"] == marked_line("classes.c", "hold_mutex")


def test_advice_for_popen_in_nginx():
    nginx = servers.nginx("""location / { content_by_lua_block {
        ngx.print(io.popen("sleep 0.02; echo token"):read("*a"))
    } }""")
    servers.http_load(nginx.port)
    report = attach(nginx, duration="500ms")
    assert "io.popen" in first(report, "blocked", "pipe")["advice"]
    assert report["stall_count"] >= 5
