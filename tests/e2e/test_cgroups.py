"""--cgroup, on groups that the tests make in each version of cgroups that is mounted."""
import os
import signal
import time
from pathlib import Path

import pytest

from harness import MS, PYTHON, Report, marked_line, offcpu, report, start
from terminal import Watch
from test_cli import assert_refused
from toolchains import build

UNIT = f"offcpu-test-{os.getpid()}"
CONTAINER = f"{os.getpid():08x}" * 8
# Starts a child straight in a cgroup, as systemd and container runtimes do.
CLONE_INTO = """
import ctypes, os, signal, struct, sys
CLONE3, INTO_CGROUP = 435, 1 << 33
group = os.open(sys.argv[1], os.O_RDONLY)
arguments = struct.pack("11Q", INTO_CGROUP, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, 0, 0, group)
if not ctypes.CDLL(None).syscall(CLONE3, arguments, len(arguments)):
    os.execv(sys.argv[2], sys.argv[2:])
os.wait()
"""


class Tree:
    """A slice that holds a unit with a sub-group, and a neighbour."""

    def __init__(self, mount):
        self.mount = mount
        self.slice = mount / f"{UNIT}.slice"
        self.unit = self.slice / f"{UNIT}.service"
        self.inner = self.unit / "workers"
        self.neighbour = self.slice / f"docker-{CONTAINER}.scope"
        self.inner.mkdir(parents=True)
        self.neighbour.mkdir()

    def remove(self):
        groups = sorted((path for path in self.slice.glob("**")), reverse=True)
        for group in groups:
            while pids := (group / "cgroup.procs").read_text().split():
                for pid in pids:
                    try:
                        os.kill(int(pid), signal.SIGKILL)
                    except ProcessLookupError:
                        pass
                time.sleep(0.01)
            group.rmdir()


def mount_of(version):
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, directory, kind, options = line.split()[:4]
        if kind == "cgroup2" if version == "v2" else kind == "cgroup" and "pids" in options:
            return Path(directory)
    pytest.skip(f"cgroup {version} is not mounted; the guests cover it")


@pytest.fixture(params=["v2", pytest.param("v1", marks=pytest.mark.slow)])
def tree(request):
    tree = Tree(mount_of(request.param))
    yield tree
    tree.remove()


def move(process, group):
    (group / "cgroup.procs").write_text(str(process.pid))
    return process


def service(scenario="one-slow-worker"):
    return start(build("services.c"), scenario)


def within(group, *command):
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group, *command]


def pids(result):
    return {thread["pid"] for thread in result["threads"]}


def tids(process):
    return {int(tid) for tid in os.listdir(f"/proc/{process.pid}/task")}


def test_members_and_sub_groups_only(tree):
    outer, inner = move(service(), tree.unit), move(service("deadlock"), tree.inner)
    move(service(), tree.neighbour)
    result = report("--cgroup", tree.unit, "-d", "300ms")
    assert {thread["tid"] for thread in result["threads"]} == tids(outer) | tids(inner)
    assert result.finding("lock")["site"]["line"] == marked_line("services.c", "deadlock")


@pytest.mark.slow
def test_every_way_to_name_it(tree):
    member, contained = move(service(), tree.inner), move(service(), tree.neighbour)
    [line] = [line for line in Path(f"/proc/{member.pid}/cgroup").read_text().split()
              if UNIT in line]
    path = line.split(":", 2)[2]
    for name in (line, path, path[1:], f"{tree.unit}/", tree.unit.name):
        assert pids(report("--cgroup", name, "-d", "50ms")) == {member.pid}, name
    assert pids(report("--cgroup", ".", "-d", "50ms", cwd=tree.unit)) == {member.pid}
    assert pids(report("--cgroup", UNIT, "-d", "50ms")) == {member.pid, contained.pid}
    assert pids(report("--cgroup", CONTAINER[:12], "-d", "50ms")) == {contained.pid}


def test_names_that_mean_none_or_several(tree):
    for name in (f"{UNIT}-absent", f"/{UNIT}/absent", "/etc", tree.unit / "cgroup.procs"):
        assert_refused(offcpu("report", "--cgroup", name), 1, str(name), "there is none")
    for parent in (tree.unit, tree.neighbour):
        (parent / f"{UNIT}-twin").mkdir()
    assert_refused(offcpu("report", "--cgroup", f"{UNIT}-twin"), 1, "could be", "whole path")
    assert_refused(offcpu("report", "--cgroup", tree.unit, "--all"), 2, "more than one")


@pytest.mark.slow
def test_time_counts_only_while_it_is_a_member(tree):
    process = service()
    watch = Watch(["--cgroup", tree.unit])
    stays = []
    for _ in range(2):
        time.sleep(0.5)
        joined = time.monotonic_ns()
        move(process, tree.inner)
        time.sleep(0.5)
        move(process, tree.unit)
        time.sleep(0.5)
        move(process, tree.neighbour)
        stays.append(time.monotonic_ns() - joined)
    time.sleep(1)
    result = watch.result(signal.SIGINT)
    for tid in tids(process):
        walls = [thread["wall_ns"] for thread in result["threads"] if thread["tid"] == tid]
        assert walls == [pytest.approx(stay, abs=300 * MS) for stay in stays]
    assert result.finding("sleep")["site"]["line"] == marked_line("services.c", "slow_worker")
    # These waits were still going on when the process left.
    parked = result.wait("lock", "condition_worker")
    assert parked["count"] == 8
    assert parked["total_ns"] == pytest.approx(4 * sum(stays), rel=0.3)


@pytest.mark.slow
def test_short_programs_that_join_are_seen_whole(tree):
    watch = Watch(["--cgroup", tree.unit])
    for _ in range(5):
        start(*within(tree.inner, build("classes.c"), "child_poll_pidfd"), ready=None).wait()
    result = watch.result(signal.SIGINT)
    assert sum(thread["name"] == "classes" for thread in result["threads"]) == 5
    assert "sleep 0.02" in result.finding("child", "child_poll_pidfd")["resource"]


@pytest.mark.slow
@pytest.mark.parametrize("tree", ["v2"], indirect=True)
def test_child_born_into_it(tree):
    watch = Watch(["--cgroup", tree.unit])
    parent = start(PYTHON, "-c", CLONE_INTO, tree.inner, build("services.c"), "one-slow-worker")
    time.sleep(0.5)
    result = watch.result(signal.SIGINT)
    assert pids(result) == {int((tree.inner / "cgroup.procs").read_text())} != {parent.pid}
    result.finding("sleep", "slow_worker")


@pytest.mark.slow
def test_unit_that_restarts_in_a_new_cgroup(tree):
    before = move(service(), tree.neighbour)
    watch = Watch(["--cgroup", tree.neighbour.name])
    before.stop()
    tree.neighbour.rmdir()
    tree.neighbour.mkdir()
    after = move(service("deadlock"), tree.neighbour)
    time.sleep(1)
    result = watch.result(signal.SIGINT)
    assert pids(result) == {before.pid, after.pid}
    result.finding("lock", "lock_both")


def test_offcpu_leaves_itself_out(tree):
    member = move(service(), tree.unit)
    done = offcpu("report", "--cgroup", tree.unit, "-d", "100ms", "--format", "json",
                  under=within(tree.unit))
    assert pids(Report(done.stdout)) == {member.pid}


def test_empty_cgroup_says_so(tree):
    done = offcpu("report", "--cgroup", tree.unit, "-d", "50ms")
    assert done.returncode == 0
    assert "No traced thread" in done.stdout
