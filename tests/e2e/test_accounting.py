"""Totals and counts, against each program's own clock and the kernel's schedstat."""
import os
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import MS, SECOND, attach, functions, launch, marked_line, start
from servers import wait_until
from terminal import Watch
from toolchains import build

two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")


def run(scenario, *arguments):
    """The report on a scenario, and the rows of numbers that the scenario printed."""
    report = launch(build("accounting.c"), scenario, arguments=arguments)
    return report, [[int(word) for word in line.split()] for line in report.stdout.splitlines()]


def sleeps_in(report, function):
    """One function's sleeps, which several processes may share between several findings."""
    return [wait for wait in report.waits
            if wait["class"] == "sleep" and function in functions(wait)]


def assert_runqueue_matches_schedstat(report, tid, during, lifetime):
    # The window opens after the thread is born and closes after it reads schedstat.
    assert 0.98 * during - MS <= report.thread(tid=tid)["runqueue_ns"] <= 1.02 * lifetime + 5 * MS


@pytest.mark.slow
@two_cpus
def test_sleeper_moved_between_cpus():
    report, [[asleep, moves]] = run("migrating")
    assert moves >= 50
    sleeps = report.wait("sleep", "migrating_sleep")
    assert sleeps["count"] == 100
    assert sleeps["total_ns"] == approx(asleep, rel=0.02)
    assert not sleeps["estimated"] and not sleeps["open"]
    assert sleeps["p50_ns"] == approx(10 * MS, rel=0.15)
    assert sleeps["p50_ns"] <= sleeps["p99_ns"] <= sleeps["max_ns"] <= sleeps["total_ns"]


def test_runqueue_time_beside_a_spinner():
    report, [[tid, during, lifetime]] = run("beside-spinner")
    assert during > 300 * MS
    assert_runqueue_matches_schedstat(report, tid, during, lifetime)


@pytest.mark.slow
@two_cpus
def test_futex_ping_pong_across_cpus():
    report, players = run("futex-ping-pong")
    assert len(players) == 2
    for tid, during, lifetime in players:
        assert_runqueue_matches_schedstat(report, tid, during, lifetime)
    assert sum(report.thread(tid=tid)["waits"] for tid, *_ in players) > 1000


def test_short_command_has_a_stack_for_every_wait():
    report, _ = run("short-command")
    for function, count in ("brief_sleep", 100), ("long_sleep", 10):
        sleeps = report.wait("sleep", function)
        assert (sleeps["count"], sleeps["estimated"]) == (count, False)
        assert "main" in functions(sleeps)
    assert sum(wait["total_ns"] for wait in report.waits if wait["class"] != "runqueue") == approx(
        report.thread()["blocked_ns"], rel=0.01)


@pytest.mark.slow
def test_long_wait_among_many_short_ones_is_never_missed():
    report, [[short_waits]] = run("needles")
    assert short_waits > 20_000
    needles = report.wait("sleep", "long_sleep")
    assert needles["count"] == 10
    assert needles["total_ns"] == approx(200 * MS, rel=0.2)
    assert report.thread(name="accounting")["waits"] >= 0.99 * short_waits
    assert report.wait("pipe")["estimated"]


@pytest.mark.quick_once
@pytest.mark.parametrize("scenario", ["thread-churn", "child-churn"])
def test_tasks_that_come_and_go(scenario):
    report, lives = run(scenario)
    assert len(lives) == 100 and len(report["threads"]) == 101
    for tid, lifetime in lives:
        thread = report.thread(tid=tid)
        assert lifetime <= thread["wall_ns"] < report["window_ns"] / 2
        assert 19 * MS <= thread["blocked_ns"]


def test_exited_threads_keep_their_stacks():
    report, _ = run("thread-churn")
    assert sum(wait["count"] for wait in sleeps_in(report, "live_briefly")) == 100


def test_reused_pid_inherits_no_time():
    report, [[pid, lifetimes]] = run("reused-pid")
    lives = [thread for thread in report["threads"] if thread["tid"] == pid]
    assert 10 * 20 * MS <= sum(thread["wall_ns"] for thread in lives) <= lifetimes
    assert sum(thread["waits"] for thread in lives) >= 10 * 100


def test_waits_open_at_each_edge():
    workload = start(build("accounting.c"), "edges")
    time.sleep(0.3)  # Time before the window, which must not be counted.
    watch = Watch(workload)
    time.sleep(0.3)
    workload.send()
    time.sleep(0.3)
    report = watch.result(signal.SIGINT)

    first, last, whole = (report.wait(function=f"across_{edge}")
                          for edge in ("start", "end", "both"))
    for wait in first, last, whole:
        assert (wait["count"], wait["open"]) == (1, True)
    assert first["total_ns"] > 290 * MS and last["total_ns"] > 200 * MS
    assert first["total_ns"] + last["total_ns"] == approx(
        report.thread(tid=workload.pid)["blocked_ns"], abs=MS)
    assert whole["total_ns"] == approx(report["window_ns"], abs=5 * MS)
    assert whole["total_ns"] <= report["window_ns"]


def test_hung_process_gets_a_full_answer():
    report = attach(start(build("services.c"), "deadlock"), duration="300ms")
    assert len(report["threads"]) == 3
    for thread in report["threads"]:
        assert thread["blocked_ns"] == approx(report["window_ns"], rel=0.1)
    stuck = report.finding("lock", "lock_both")
    assert stuck["open"]
    assert stuck["site"]["line"] == marked_line("services.c", "deadlock")
    assert functions(stuck, "kernel")


@pytest.mark.slow
def test_long_idle_shell_never_exceeds_the_window():
    shell = start("bash", "-c", "echo ready; read; sleep 3; exit")
    time.sleep(0.3)
    watch = Watch(shell, duration="1s")
    shell.send()
    report = watch.result()
    assert report["window_ns"] == approx(SECOND, rel=0.2)
    assert 0 < report.thread(name="sleep")["blocked_ns"] < report["window_ns"]
    assert all(wait["total_ns"] <= report["window_ns"] for wait in report.waits)


def test_only_the_target_is_charged():
    """Neither the idle task nor anything else that shares the target's CPUs."""
    workload = start(build("services.c"), "one-slow-worker")
    report = attach(workload, duration="300ms")
    assert {thread["pid"] for thread in report["threads"]} == {workload.pid}
    assert sorted(thread["tid"] for thread in report["threads"]) == sorted(
        map(int, os.listdir(f"/proc/{workload.pid}/task")))


def test_on_cpu_time_matches_schedstat():
    workload = start(build("services.c"), "compute")

    def stop():
        os.kill(workload.pid, signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{workload.pid}/stat").read_text(), "a stop")
        return int(Path(f"/proc/{workload.pid}/schedstat").read_text().split()[0])

    before = stop()
    watch = Watch(workload)
    os.kill(workload.pid, signal.SIGCONT)
    time.sleep(0.5)
    computed = stop() - before
    # Schedstat leaves out what a hypervisor or an interrupt takes.
    assert 0.98 * computed <= watch.result(signal.SIGINT).thread()["on_cpu_ns"] <= 1.2 * computed
