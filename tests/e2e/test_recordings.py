"""`record`, and `report -i`: the same result as live, and nothing lost when things go wrong."""
import gzip
import json
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import stat
import subprocess
import time
from contextlib import closing

import pytest
from pytest import approx

import servers
from harness import (OFFCPU, PYTHON, ROOT, SECOND, WORKLOADS, Process, Report, marked_line, offcpu,
                     report, scratch, start)
from test_cli import NOBODY, SUDO, UNUSED_PID, assert_refused
from toolchains import build

PHASES = (PYTHON, WORKLOADS / "phases.py")
FIXTURE = ROOT / "tests" / "recordings" / "version-1.offcpu"


def cut_short(result):
    return any("cut short" in notice for notice in result["quality"]["notices"])


def query(path, sql):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute(sql).fetchall()


@pytest.fixture(scope="module")
def recorded():
    """A recording of two phases, and the live report of the same run."""
    path = scratch() / "run.offcpu"
    done = offcpu("record", "-o", path, "--format", "json", "--", "sh", "-c", '"$@" >&2', "sh",
                  *PHASES, "nap:1.5", "child:1.5")
    assert done.returncode == 0, done.stderr
    return path, Report(done.stdout)


@pytest.fixture(scope="module")
def service():
    with start(build("services.c"), "one-slow-worker") as process:
        yield process


def test_equals_the_live_report(recorded):
    path, live = recorded
    assert live.finding("child")["site"]["line"] == marked_line("phases.py", "child")
    assert dict(report("-i", path)) == dict(live)
    assert not cut_short(live)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.slow
def test_equals_the_live_report_of_an_event_loop():
    nginx = servers.nginx("""location / { content_by_lua_block {
        ngx.print(io.popen("sleep 0.02; echo token"):read("*a"))
    } }""", workers=2)
    servers.http_load(nginx.port, clients=4)
    path = scratch() / "nginx.offcpu"
    done = offcpu("record", "-p", nginx.pid, "-d", "2.5s", "-o", path, "--format", "json")
    live = Report(done.stdout)
    assert live["stall_count"] > 5
    assert dict(report("-i", path)) == dict(live)


def test_stretches(recorded):
    path, live = recorded
    first, rest = report("-i", path, "--to", "1s"), report("-i", path, "--from", "1")
    assert first["window_ns"] == approx(SECOND, rel=0.3)
    assert first["window_ns"] + rest["window_ns"] == live["window_ns"]
    assert "child" not in [finding["class"] for finding in first["findings"]]
    assert rest.finding("child")["count"] == live.finding("child")["count"]
    # As top and the report print times.
    assert dict(report("-i", path, "--to", "0:01.0")) == dict(first)
    assert dict(report("-i", path, "--from", "+1.00 s")) == dict(rest)
    assert report("-i", path, "--from", "1.1s", "--to", "1.2s")["window_ns"] > 0


@pytest.mark.parametrize("arguments, mention", [
    (["--from", "1h"], "past the end"), (["--from", "2s", "--to", "1s"], "later than"),
    (["--from", "soon"], "soon"), (["-p", "1"], "-i"), (["-d", "1s"], "--to"),
    (["--from", "1:00"], "past the end"), (["--stall", "50ms"], "--stall.*record")])
def test_bad_stretch(arguments, mention):
    assert_refused(offcpu("report", "-i", FIXTURE, *arguments), 2, mention)


def test_bad_usage(service):
    assert_refused(offcpu("report", "-p", service.pid, "--from", "1s"), 2, "-i")
    assert_refused(offcpu("record", "-p", service.pid), 2, "-o FILE")
    assert_refused(offcpu("record", "-p", service.pid, "-o", "-"), 2, "regular file")


def test_binary_report_is_not_printed_on_a_terminal(service):
    path = scratch() / "run.offcpu"
    ours, theirs = os.openpty()
    with open(ours), open(theirs) as terminal:
        done = offcpu("record", "-p", service.pid, "-d", "100ms", "-o", path, "--format", "pprof",
                      stdout=terminal)
    assert done.returncode == 2 and "terminal" in done.stderr
    assert not path.exists()


def test_report_does_not_replace_its_input():
    path = shutil.copy(FIXTURE, scratch() / "run")
    assert_refused(offcpu("report", "-i", path, "-o", path), 2, "-o")
    report("-i", path)


def test_opens_without_root_or_the_program():
    directory = scratch()
    program, path = shutil.copy(build("classes.c"), directory), directory / "run.offcpu"
    assert offcpu("record", "-o", path, "--", program, "lock_mutex", env=SUDO).returncode == 0
    assert (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) == (NOBODY.pw_uid, 0o600)
    os.unlink(program)
    done = subprocess.run([shutil.copy(OFFCPU, directory), "report", "-i", path, "--format=json"],
                          user=NOBODY.pw_uid, capture_output=True, text=True, check=True)
    site = Report(done.stdout).finding("lock")["site"]
    assert site["line"] == marked_line("classes.c", "lock_mutex")


def test_passes_on_the_status_of_a_command():
    path = scratch() / "run.offcpu"
    path.write_text("earlier")
    assert offcpu("record", "-o", path, "--", "sh", "-c", "exit 7").returncode == 7
    assert not cut_short(report("-i", path))
    assert os.listdir(path.parent) == [path.name]


def recording(target, path):
    """The recorder, once its file holds a second; and when that file appeared."""
    tool = Process([OFFCPU, "record", "-p", target.pid, "-o", path])
    servers.wait_until(lambda: path.exists() and path.stat().st_size > 100, "the recording")
    began = time.monotonic()
    servers.wait_until(lambda: not offcpu("report", "-i", path).returncode, "its first second")
    return tool, began


@pytest.mark.slow
def test_killed(service):
    for _ in range(3):
        path = scratch() / "run.offcpu"
        path.write_text("earlier")
        tool, began = recording(service, path)
        time.sleep(random.uniform(0, 2))
        lasted = time.monotonic() - began
        tool.stop()
        copy = shutil.copy(path, scratch())
        result = report("-i", copy)
        assert result["window_ns"] >= (lasted - 2) * SECOND
        assert cut_short(result)
        result.finding("sleep", "slow_worker")
        assert "cut short" in offcpu("report", "-i", copy).stdout
        assert {kept.name: kept.read_text() for kept in path.parent.iterdir() if kept != path} == {
            "run.offcpu.old": "earlier"}


@pytest.mark.slow
def test_interrupted(service):
    path = scratch() / "run.offcpu"
    tool, _ = recording(service, path)
    os.kill(tool.pid, signal.SIGINT)
    assert tool.wait() == 0
    assert not cut_short(report("-i", path))


@pytest.mark.slow
def test_disk_fills():
    busy = start(*PHASES, "child:100:1")
    disk, saved = scratch(), scratch()
    script = f'mount -t tmpfs -o size=256k none {disk} && echo earlier >{disk}/run && "$@"; ' \
             f'status=$?; cp {disk}/run* {saved}; exit $status'
    done = offcpu("record", "-p", busy.pid, "-o", disk / "run",
                  under=["unshare", "--mount", "sh", "-c", script, "sh"])
    assert done.returncode == 1
    held = re.search(r"No space left on device; it holds the first ([\d.]+) (m?s)", done.stderr)
    assert held, done.stderr
    result = report("-i", saved / "run")
    unit = SECOND if held[2] == "s" else SECOND / 1000
    assert result["window_ns"] == approx(float(held[1]) * unit, rel=0.01)
    assert cut_short(result)
    assert query(saved / "run", "PRAGMA integrity_check") == [("ok",)]
    assert "run.old" in done.stderr
    assert (saved / "run.old").read_text() == "earlier\n"


@pytest.mark.parametrize("fault", ["no target", "no command", "no room"])
def test_failure_keeps_an_existing_file(service, fault):
    path = scratch() / "run.offcpu"
    path.write_text("earlier")
    target = {"no target": ["-p", UNUSED_PID], "no command": ["--", "/no/such/program"],
              "no room": ["-p", service.pid]}[fault]
    done = offcpu("record", "-o", path, *target,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert done.returncode > 0
    assert {kept.name: kept.read_text() for kept in path.parent.iterdir()} == {path.name: "earlier"}


@pytest.mark.parametrize("change, cause", [
    (lambda data: b"", "empty"),
    (lambda data: b'{"schema": 1}', "not a recording"),
    (gzip.compress, "gunzip"),
    (lambda data: data[:len(data) // 2], "truncated"),
    (lambda data: data[:63] + b"\x09" + data[64:], "version 9.*upgrade"),
    (lambda data: data[:68] + bytes(4) + data[72:], "another program's"),
    (lambda data: data[:4096] + b"\xaa" * 8192 + data[12288:], "damaged")])
def test_unreadable(change, cause):
    path = scratch() / "bad.offcpu"
    path.write_bytes(change(FIXTURE.read_bytes()))
    assert_refused(offcpu("report", "-i", path), 1, path.name, cause)


@pytest.mark.parametrize("path, cause", [("/no/such/file", "No such file"), ("/", "directory"),
                                         ("/dev/zero", "not a recording")])
def test_not_a_file(path, cause):
    assert_refused(offcpu("report", "-i", path), 1, path, cause)


def test_version_1_opens():
    """The figures are those of the live report of the run that made the file."""
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    with subprocess.Popen(["cat", FIXTURE], stdout=subprocess.PIPE) as pipe:
        result = report("-i", "-", stdin=pipe.stdout)
    assert result["window_ns"] == expected["window_ns"]
    for thread in expected["threads"]:
        result.thread(**thread)
    for wait in expected["findings"]:
        finding = result.finding(wait["class"], wait["function"])
        assert finding["site"]["line"] == wait["line"]
        assert finding["total_ns"] == approx(wait["total_ns"], rel=0.02)
        assert finding["p50_ns"] == approx(wait["p50_ns"], rel=0.02)


def test_sql_agrees_with_the_report(recorded):
    path, live = recorded
    [(total_ns, count)] = query(path, "SELECT sum(total_ns), sum(count) FROM waits "
                                      "WHERE class = 'sleep' AND function = 'nap'")
    assert total_ns == approx(live.finding("sleep", "nap")["total_ns"], rel=0.02)
    assert count == approx(live.finding("sleep", "nap")["count"], abs=1)
    assert query(path, "SELECT sum(wall_ns) FROM thread_minutes") == [
        (sum(thread["wall_ns"] for thread in live["threads"]),)]
    assert query(path, "PRAGMA foreign_key_check") == []


def test_documented_queries():
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "recordings.md").read_text(), re.S)
    assert queries
    for sql in queries:
        assert query(FIXTURE, sql), sql
