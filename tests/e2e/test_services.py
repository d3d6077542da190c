"""Whole services, read as their operator would read the report."""
import os

import pytest

import servers
from harness import MS, PYTHON, WORKLOADS, attach, launch, marked_line, start


def threaded_server(path, pause=0.0):
    server = start(PYTHON, WORKLOADS / "threaded_server.py")
    os.setpriority(os.PRIO_PGRP, server.pid, -20)
    servers.http_load(int(server.ready), f"/{path}", clients=6, pause=pause)
    return attach(server, "--stall", "0", duration="500ms")


@pytest.mark.quick_once
@pytest.mark.parametrize("path", ["pool", "lock", "future"])
def test_request_threads_that_wait_for_each_other(path):
    report = threaded_server(path)
    finding = report.finding("lock", f"use_{path}")
    assert report["verdict"]["kind"] == "blocked", report
    assert finding["site"]["line"] == marked_line("threaded_server.py", path)
    assert finding["waker"]["was"]["site"]["line"] == marked_line("threaded_server.py",
                                                                  f"{path}_held")


def test_threaded_server_with_time_to_spare():
    report = threaded_server("nothing", pause=0.05)
    assert report["verdict"]["kind"] == "idle", report
    reasons = " ".join(wait["reason"] for wait in report["idle"])
    assert "next request" in reasons and "chores" in reasons


def test_children_of_a_hung_pipe_read_stand_under_it():
    reader = start(PYTHON, "-c", "import os; pipe = os.popen('echo; sleep 60; echo'); "
                   "pipe.readline(); print('ready', flush=True); pipe.readline()")
    report = attach(reader, duration="500ms")
    [finding] = [finding for finding in report["findings"] if finding["share"] > 0.5]
    assert (finding["class"], finding["open"]) == ("pipe", True)
    assert "echo; sleep 60; echo" in finding["resource"]
    assert "sleep" in [child["class"] for child in finding["under"]]


@pytest.mark.slow
def test_forking_for_long_shares_entries_and_keeps_the_totals():
    report = launch("bash", "-c", "count=0; while ((SECONDS < 38 || count < 2500)); do "
                    "sleep 0.004; count=$((count + 1)); done; echo $count")
    forks = int(report.stdout)
    assert forks == sum(thread["lives"] for thread in report["threads"]
                        if thread["name"] == "sleep")
    assert len(report["threads"]) < 0.95 * forks
    [slept] = [child for child in report.finding("child")["under"] if child["class"] == "sleep"]
    assert slept["total_ns"] == pytest.approx(forks * 4.1 * MS, rel=0.1)
