"""offcpu killed, doubled, stopped and flooded: it leaves nothing, and is right or says not."""
import contextlib
import gzip
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import MS, OFFCPU, Report, attach, functions, offcpu, scratch, start
from servers import wait_until
from terminal import Watch
from toolchains import build

slow = pytest.mark.slow
# Their forks and exits are more than the ring holds.
RING_FILLING_THREADS = 8000


def load(workload, name, count):
    """Has the workload do something, and returns how long that took by its own clock."""
    workload.send(f"{name} {count}")
    return int(workload.expect("done"))


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@contextlib.contextmanager
def stopped(tool):
    os.kill(tool.pid, signal.SIGSTOP)
    wait_until(lambda: state(tool.pid) == "T", "offcpu to stop")
    yield
    os.kill(tool.pid, signal.SIGCONT)


def sleeps_in(report, function):
    """The count and time of a function's sleeps, over all findings."""
    sleeps = [wait for wait in report.waits
              if wait["class"] == "sleep" and function in functions(wait)]
    assert sleeps, report
    return sum(wait["count"] for wait in sleeps), sum(wait["total_ns"] for wait in sleeps)


def notice(report, words):
    found = [text for text in report["quality"]["notices"] if words in text]
    assert len(found) == 1, report["quality"]
    return found[0]


def bpf_objects(pid):
    """The programs, maps and links that a process holds, as (kind, id)."""
    held = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held.update(re.findall(r"^(prog|map|link)_id:\s+(\d+)", info.read_text(), re.M))
    return held


def exists(kind, number):
    bpftool = shutil.which("bpftool") or "/usr/sbin/bpftool"
    return not subprocess.run([bpftool, kind, "show", "id", number], capture_output=True).returncode


def start_tool(*arguments):
    """Returns once the last of the hooks, the one that takes samples, is attached."""
    tool = start(OFFCPU, *arguments, ready=None)

    def is_sampling():
        with contextlib.suppress(FileNotFoundError):
            return any(re.search(r"link_type:\s+perf", info.read_text())
                       for info in Path(f"/proc/{tool.pid}/fdinfo").iterdir())

    wait_until(is_sampling, "the hooks")
    return tool


@slow
def test_kill_leaves_nothing_attached_and_no_file():
    workload, directory = start(build("storms.c")), scratch()
    tool = start_tool("report", "-p", workload.pid, "-d", "100", "-o", directory / "out.json")
    # The hook on system calls comes and goes.
    time.sleep(1)
    held = bpf_objects(tool.pid)
    assert {kind for kind, _ in held} == {"prog", "map", "link"}
    assert all(exists(*each) for each in held)
    os.kill(tool.pid, signal.SIGKILL)
    tool.wait()
    wait_until(lambda: not any(exists(*each) for each in held), "the kernel to free them")
    assert not list(directory.iterdir())
    assert load(workload, "sleeps", 1)


def test_kill_spares_the_command_which_holds_nothing_of_offcpu():
    tool = start(OFFCPU, "report", "--", "sh", "-c", "echo ready $$; read line; echo got $line")
    assert sorted(os.listdir(f"/proc/{tool.ready}/fd")) == ["0", "1", "2"]
    os.kill(tool.pid, signal.SIGKILL)
    tool.wait()
    tool.send("this")
    assert tool.expect("got") == "this"


@slow
def test_two_at_once():
    workload = start(build("storms.c"))
    first, second = Watch(workload), Watch(workload)
    took = load(workload, "sleeps", 40)
    reports = [(first.result(signal.SIGINT), 40, took)]
    took += load(workload, "sleeps", 20)
    reports.append((second.result(signal.SIGINT), 60, took))
    for report, count, took in reports:
        counted, total_ns = sleeps_in(report, "timed_sleep")
        assert counted == count
        assert count * 4.9 * MS <= total_ns <= took
        assert report["quality"]["lost_events"] == 0


@slow
def test_stopped_reader_loses_nothing_that_the_ring_holds():
    workload = start(build("storms.c"))
    watch = Watch(workload)
    with stopped(watch.tool):
        took = load(workload, "sleeps", 250)
    count, total_ns = sleeps_in(watch.result(signal.SIGINT), "timed_sleep")
    assert count == 250 and 250 * 4.9 * MS <= total_ns <= took


@slow
def test_reader_stopped_past_the_end_of_the_window():
    workload = start(build("storms.c"))
    watch = Watch(workload, duration="500ms")
    with stopped(watch.tool):
        load(workload, "sleeps", 200)
    report = watch.result()
    assert report["window_ns"] == 500 * MS
    assert sleeps_in(report, "timed_sleep")[1] <= 500 * MS


def test_window_shorter_than_it_takes_to_open_holds_every_thread():
    workload = start(build("storms.c"))
    load(workload, "stuck-threads", 1000)
    assert len(attach(workload, duration="1ms")["threads"]) == 1001


@slow
def test_more_open_waits_end_at_once_than_the_ring_has_stacks_for():
    workload = start(build("storms.c"))
    load(workload, "stuck-threads", 1500)
    watch = Watch(workload)
    watch.await_progress(r"Watching: ([2-9]|\d\d) s")
    with stopped(watch.tool):
        load(workload, "release", 1500)
    report = watch.result(signal.SIGINT)
    assert report["quality"]["lost_events"] == 0
    assert not any("[stack lost]" in functions(wait) for wait in report.waits)
    stuck = report.finding("lock", "wait_for_lock")
    assert (stuck["count"], stuck["estimated"]) == (1500, False)


@slow
def test_ring_full_of_stacks_keeps_the_totals():
    workload = start(build("storms.c"))
    watch = Watch(workload)
    with stopped(watch.tool):
        took = load(workload, "deep-sleeps", 5000)
    report = watch.result(signal.SIGINT)
    thread = report.thread()
    assert report["quality"]["lost_events"] or report.wait("sleep", "deep_sleep")["estimated"]
    assert thread["waits"] == approx(5000, abs=50)
    assert 5000 * 0.19 * MS < thread["blocked_ns"] and took < thread["wall_ns"]
    assert sum(wait["total_ns"] for wait in report.waits) == approx(
        thread["blocked_ns"] + thread["runqueue_ns"], rel=0.01)


@slow
def test_lost_exits_are_stated_in_every_output():
    workload, path = start(build("storms.c")), scratch() / "lossy.offcpu"
    tool = start_tool("record", "-p", workload.pid, "-o", path)
    wait_until(path.exists, "the recording")
    with stopped(tool):
        load(workload, "brief-threads", RING_FILLING_THREADS)
    os.kill(tool.pid, signal.SIGINT)
    assert tool.wait() == 0

    report = Report(offcpu("report", "-i", path, "--format", "json").stdout)
    missing = re.search(r"from ([\d,]+) threads", notice(report, "The totals lack")).group(1)
    assert len(report["threads"]) + int(missing.replace(",", "")) == 1 + RING_FILLING_THREADS
    for name in "text", "folded", "svg", "html", "pprof":
        output = path.with_name(name)
        done = offcpu("report", "-i", path, "--format", name, "-o", output)
        data = gzip.decompress(output.read_bytes()) if name == "pprof" else output.read_bytes()
        text = " ".join((data.decode(errors="replace") + done.stderr).split())
        assert "events were lost" in text and "The totals lack" in text, name
    assert "The totals lack" in offcpu("diff", path, path).stdout


@slow
def test_window_ends_when_the_lost_exit_was_the_targets():
    workload = start(build("storms.c"))
    watch = Watch(workload)
    with stopped(watch.tool):
        load(workload, "brief-threads", RING_FILLING_THREADS)
        os.kill(workload.pid, signal.SIGKILL)
        wait_until(lambda: state(workload.pid) == "Z", "the target's exit")
    assert watch.result()["window_ns"] < 50_000 * MS


@slow
@pytest.mark.parametrize("floods", [["brief-threads"], ["mappings"], ["brief-threads", "mappings"]],
                         ids="+".join)
def test_names_recover_from_an_exec_while_buffers_were_full(floods):
    successor = shutil.copy(build("storms.c"), scratch() / "successor")
    # The first of two execs takes any room that is left.
    workload = start(build("storms.c"), build("storms.c"), successor, "x" * 300)
    watch = Watch(workload)
    with stopped(watch.tool):
        for name in floods:
            load(workload, name, RING_FILLING_THREADS)
        for _ in range(2):
            workload.send("exec")
            workload.expect("ready")
    load(workload, "sleeps", 400)
    report = watch.result(signal.SIGINT)
    notice(report, "events were lost")
    assert report.wait("sleep", "timed_sleep")["site"]["module"] == str(successor)


@slow
def test_fork_storm():
    workload = start(build("storms.c"))
    watch = Watch(workload)
    load(workload, "forks", 3000)
    report = watch.result(signal.SIGINT)
    children = [thread for thread in report["threads"] if thread["pid"] != workload.pid]
    assert report["quality"]["lost_events"] == 0
    assert len(children) == 3000
    assert all(child["waits"] >= 1 for child in children)
    blocked_ns = sum(child["blocked_ns"] for child in children)
    assert blocked_ns > 3000 * 4.9 * MS
    assert sleeps_in(report, "timed_sleep")[1] == approx(blocked_ns, rel=0.15)
    assert not [name for wait in report.waits if wait["class"] == "runqueue"
                for name in functions(wait, "kernel")[:1] if name.startswith("bpf_")]


@slow
def test_ten_thousand_threads():
    workload = start(build("storms.c"))
    load(workload, "stuck-threads", 10_000)
    report = attach(workload, duration="1s")
    assert {thread["tid"] for thread in report["threads"]} == set(
        map(int, os.listdir(f"/proc/{workload.pid}/task")))
    stuck = report.finding("lock", "wait_for_lock")
    assert (stuck["count"], stuck["estimated"]) == (10_000, False)
    assert stuck["total_ns"] == approx(10_000 * report["window_ns"], rel=0.2)
    assert report["quality"]["lost_events"] == 0
