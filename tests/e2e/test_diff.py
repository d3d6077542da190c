"""`diff`, on recordings of real programs before and after a change."""
import json

import pytest
from pytest import approx

import servers
from harness import PYTHON, WORKLOADS, offcpu, scratch, start
from test_cli import assert_refused
from test_recordings import FIXTURE


def record(target, duration):
    path = scratch() / "run.offcpu"
    done = offcpu("record", "-p", target.pid, "-d", duration, "-o", path)
    assert done.returncode == 0, done.stderr
    return path


def diff(*arguments, status=0):
    done = offcpu("diff", "--format", "json", *arguments)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def change_of(result, wait_class):
    return next(change for change in result["changes"] if change["class"] == wait_class)


def record_phase(phase, duration, blank_lines=0):
    script = scratch() / "phases.py"
    script.write_text("\n" * blank_lines + (WORKLOADS / "phases.py").read_text())
    with start(PYTHON, script, phase) as process:
        return record(process, duration)


@pytest.mark.slow
def test_nginx_without_popen():
    def record_nginx(location):
        with servers.nginx(location) as nginx, servers.http_load(nginx.port):
            return record(nginx, "1500ms")

    before = record_nginx("""location / { content_by_lua_block {
        ngx.print(io.popen("sleep 0.02; echo token"):read("*a"))
    } }""")
    after = record_nginx("""location / { content_by_lua_block {
        ngx.sleep(0.02) ngx.print("token")
    } }""")
    assert "The pipe wait at" in (text := offcpu("diff", before, after).stdout)
    assert "is gone" in text
    change = change_of(diff(before, after, "--fail-over", "25"), "pipe")
    assert (change["kind"], change["after"]) == ("went", None)
    assert change["before"]["rate"] > 0.3
    assert change_of(diff(after, before, "--fail-over", "25", status=1), "pipe")["kind"] == "came"


@pytest.mark.slow
def test_restart_with_new_ports_and_lines():
    before = record_phase("silent_peer:60:100", "1s")
    after = record_phase("silent_peer:60:100", "2s", blank_lines=7)
    result = diff(before, after, "--fail-over", "50%")
    change = change_of(result, "network")
    assert [change["class"] for change in result["changes"]].count("network") == 1
    assert change["before"]["resource"] != change["after"]["resource"]
    assert change["after"]["site"]["line"] == change["before"]["site"]["line"] + 7
    assert change["after"]["rate"] == approx(change["before"]["rate"], rel=0.3)


@pytest.mark.slow
def test_gate_on_longer_waits():
    before, after = record_phase("nap:60:20", "1s"), record_phase("nap:60:60", "1s")
    done = offcpu("diff", before, after, "--fail-over", "100")
    assert done.returncode == 1
    assert "sleep wait" in done.stderr and "--fail-over" in done.stderr
    assert diff(before, after, "--fail-over", "300")["regression"]["percent"] == approx(200, abs=40)
    diff(after, before, "--fail-over", "100")


def test_nothing_changed():
    result = diff(FIXTURE, FIXTURE, "--fail-over", "0")
    assert {change["kind"] for change in result["changes"]} == {"same"}
    assert "No wait changed" in offcpu("diff", FIXTURE, FIXTURE).stdout


def test_output_file():
    path = scratch() / "diff.json"
    assert offcpu("diff", FIXTURE, FIXTURE, "-o", path).stdout == ""
    assert json.loads(path.read_text())["schema"] == 1


@pytest.mark.parametrize("arguments, status, mention", [
    ([], 2, "BEFORE AFTER"), (["/no/such/file"], 1, "/no/such/file"),
    ([FIXTURE, "--format", "svg"], 2, "json"), ([FIXTURE, "--fail-over", "lots"], 2, "lots"),
    ([FIXTURE, "--fail-over", "-5"], 2, "-5"), ([FIXTURE, "--fail-over", "nan"], 2, "nan")])
def test_refused(arguments, status, mention):
    assert_refused(offcpu("diff", FIXTURE, *arguments), status, mention)
