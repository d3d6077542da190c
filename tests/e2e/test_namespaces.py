"""Targets in containers, and offcpu in one. Pids are those of the /proc that the user sees."""
import os
from pathlib import Path

import pytest

from harness import (MS, PYTHON, attach, functions, launch, marked_line, offcpu, report,
                     scratch, start)
from test_cli import assert_refused
from toolchains import build

CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc"]


def child_of(pid):
    [child] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)


def thread_ids(pid, level):
    """The ids of a process's threads, in the namespace that many levels below this one."""
    own = len(namespace_ids(Path("/proc/self/status"))) - 1
    return {namespace_ids(status)[own + level]
            for status in Path(f"/proc/{pid}/task").glob("*/status")}


def namespace_ids(status):
    return [int(word) for word in status.read_text().split("NSpid:")[1].splitlines()[0].split()]


def tids(result):
    return {thread["tid"] for thread in result["threads"]}


def enter(pid):
    return ["nsenter", "--target", pid, "--pid", "--mount"]


def test_container_seen_from_outside():
    """Its program and its source exist only in its own mounts."""
    hidden = scratch()
    script = ('mount -t tmpfs none "$0" && cp "$1" "$0/app" && '
              'printf "import time\\nprint(\'ready\', flush=True)\\n'
              'while 1: time.sleep(0.02)\\n" >"$0/app.py" && '
              '{ "$0/app" one-slow-worker >/dev/null & exec "$2" "$0/app.py"; }')
    first = child_of(start(*CONTAINER, "sh", "-c", script, hidden, build("services.c"), PYTHON).pid)
    result = attach(first, duration="500ms")
    assert tids(result) == thread_ids(first, 0) | thread_ids(child_of(first), 0)
    native = result.finding("sleep", "slow_worker")
    assert native["site"]["line"] == marked_line("services.c", "slow_worker")
    assert result.finding("sleep", "<module>")["source"] == "while 1: time.sleep(0.02)"


@pytest.mark.quick_once
@pytest.mark.parametrize("depth", [1, 2], ids=["beside", "deeper"])
def test_offcpu_in_a_container(depth):
    inner = ["unshare", "--pid", "--fork"] * (depth - 1)
    first = child_of(start(*CONTAINER, *inner, build("services.c"), "one-slow-worker").pid)
    target = first if depth == 1 else child_of(first)
    expected = thread_ids(target, 1)
    for named in (["-p", min(expected)], ["-n", "services"]):
        result = report(*named, "-d", "200ms", under=enter(first))
        assert tids(result) == expected
        assert {thread["pid"] for thread in result["threads"]} == {min(expected)}
        assert "slow_worker" in functions(result.finding("sleep"))
    assert tids(report("-t", max(expected), "-d", "50ms", under=enter(first))) == {max(expected)}
    assert_refused(offcpu("report", "-p", target, under=enter(first)), 1, str(target), "none")


def test_command_in_a_container():
    result = launch(build("classes.c"), "child_poll_pidfd", under=CONTAINER)
    assert max(tids(result)) < 100
    assert "sleep 0.02" in result.finding("child", "child_poll_pidfd")["resource"]


@pytest.mark.slow
def test_cpu_held_from_outside_the_container():
    start(build("services.c"), "cpu-hog")
    first = child_of(start(*CONTAINER, build("services.c"), "pinned-compute").pid)
    holders = attach(1, under=enter(first)).finding("runqueue")["variants"]
    [hog] = [holder["resource"] for holder in holders if "cpu-hog" in holder["resource"]][:1]
    assert "pid" not in hog


@pytest.mark.parametrize("under, remedy", [(["unshare", "--pid", "--fork"], "--mount-proc"),
                                           (["unshare", "--pid"], "fork")])
def test_half_made_containers_are_refused(under, remedy):
    assert_refused(offcpu("report", "--", "true", under=under), 1, remedy)


@pytest.mark.skipif(not os.path.exists("/proc/self/ns/time"), reason="no time namespaces")
def test_clock_that_is_set_ahead():
    target = start(build("services.c"), "one-slow-worker")
    result = attach(target, duration="300ms",
                    under=["unshare", "--time", "--monotonic", "86400", "--fork"])
    assert result["window_ns"] == 300 * MS
    assert result.finding("sleep", "slow_worker")["total_ns"] <= 300 * MS
    assert result.thread(name="slow-worker")["wall_ns"] > 150 * MS
