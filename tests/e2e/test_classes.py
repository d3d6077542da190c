"""Each class of wait, the resource that it names, and the waits that look like another class."""
import re
import tempfile
from pathlib import Path

import pytest

import servers
from harness import MS, PYTHON, WORKLOADS, attach, functions, launch, marked_line, scratch, start
from toolchains import build, build_go, conda_prefix


@pytest.fixture
def disk():
    """A directory on a disk, which /tmp need not be."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        yield Path(directory)


def assert_site(finding, source, marker):
    site = finding["site"]
    assert (Path(site["file"]).name, site["line"]) == (source, marked_line(source, marker))


def run_class(scenario, wait_class, *path):
    """The finding at the scenario's marked line."""
    report = launch(build("classes.c"), scenario, *path)
    finding = report.finding(wait_class, scenario)
    assert_site(finding, "classes.c", scenario)
    assert "main" in functions(finding)
    return finding


def run_descriptor(kind, call, wait_class):
    """The finding for a kind of descriptor, and the address that the workload printed."""
    report = launch(build("descriptors.c"), kind, call, scratch() / "endpoint")
    finding = report.finding(wait_class, f"with_{call}")
    assert_site(finding, "descriptors.c", call)
    assert finding["total_ns"] > 100 * MS
    return finding, report.stdout.strip()


def waits_of(kinds, polled):
    """Every kind under read, and every polling call on one kind."""
    return [*((kind, "read") for kind in kinds),
            *((polled, call) for call in ("poll", "ppoll", "select", "epoll"))]


@pytest.mark.quick_once
@pytest.mark.parametrize("kind, call", [*waits_of(["tcp4", "tcp6", "udp", "unix"], "tcp4"),
                                        ("tcp6", "epoll"), ("udp", "poll"), ("unix", "select")])
def test_network_names_the_peer(kind, call):
    finding, peer = run_descriptor(kind, call, "network")
    assert peer and peer in finding["resource"]


@pytest.mark.quick_once
@pytest.mark.parametrize("kind, call", [*waits_of(["pipe", "fifo", "socketpair"], "pipe"),
                                        ("socketpair", "poll")])
def test_pipe_names_the_process_at_the_other_end(kind, call):
    finding, _ = run_descriptor(kind, call, "pipe")
    assert "slow-producer --every 20ms" in finding["resource"]


def test_full_pipe_names_its_reader():
    assert "cat" in run_class("pipe_full", "pipe")["resource"]


@pytest.mark.quick_once
@pytest.mark.parametrize("scenario", ["child_waitpid", "child_waitid_pidfd", "child_poll_pidfd",
                                      "child_system"])
def test_child_names_the_command_line(scenario):
    finding = run_class(scenario, "child")
    assert "sleep 0.02" in finding["resource"]
    assert finding["total_ns"] > 100 * MS


def test_vfork_is_a_child_wait_not_a_disk_wait():
    assert run_class("child_vfork", "child")["total_ns"] > 100 * MS


def test_fdatasync_names_the_file(disk):
    path = disk / "journal"
    assert str(path) in run_class("file_fdatasync", "file", path)["resource"]


def test_disk_read_names_the_file(disk):
    path = disk / "table"
    path.write_bytes(b"x" * (8 << 20))
    assert str(path) in run_class("file_direct_read", "file", path)["resource"]


@pytest.mark.parametrize("scenario", ["lock_flock", "lock_fcntl"])
def test_file_lock_names_the_file(scenario):
    path = scratch() / "state.lock"
    assert str(path) in run_class(scenario, "lock", path)["resource"]


@pytest.mark.parametrize("scenario", ["lock_mutex", "sleep_nanosleep", "sleep_select", "sleep_poll",
                                      "stopped_by_signal", "memory_fault", "other_message_queue"])
def test_class(scenario):
    assert run_class(scenario, scenario.partition("_")[0])["total_ns"] > 100 * MS


def test_preemption_inside_a_call_is_runqueue_and_names_who_took_the_cpu():
    start(build("services.c"), "cpu-hog")
    report = attach(start(build("services.c"), "system-calls"), duration="500ms")
    finding = report["findings"][0]
    assert finding["class"] == "runqueue", report
    assert "cpu-hog" in finding["resource"]
    assert "make_system_calls" in functions(finding)
    assert report.thread()["blocked_ns"] < report.thread()["runqueue_ns"] / 20


@pytest.mark.parametrize("function, wait_class, resource", [
    ("capture_output", "pipe", "sleep 0.05"),
    ("timeout", "child", "sleep 0.05"),
])
def test_python_subprocess(function, wait_class, resource):
    report = launch(PYTHON, WORKLOADS / "traps.py", function)
    finding = report.finding(wait_class)
    assert resource in finding["resource"]
    assert finding["total_ns"] > 6 * 40 * MS
    assert {"_PyEval_EvalFrameDefault", "Py_BytesMain"} & set(functions(finding))


def test_perl_lwp_waits_for_the_network():
    port = servers.slow_backend().port
    report = attach(start("/usr/bin/perl", WORKLOADS / "lwp_client.pl",
                          f"http://127.0.0.1:{port}/"), duration="500ms")
    finding = report.finding("network", "Perl_pp_sselect")
    assert f"127.0.0.1:{port}" in finding["resource"]
    assert {"perl_run", "main"} <= set(functions(finding))


@pytest.mark.parametrize("toolchain", ["debian", pytest.param("go-nocgo", marks=pytest.mark.slow)])
def test_go_child_wait_and_parked_threads(toolchain):
    go = "/usr/bin/go" if toolchain == "debian" else conda_prefix(toolchain) / "bin" / "go"
    report = attach(start(build_go("run_children.go", go=go)))
    finding = report.finding("child", "main.runChild")
    assert "sleep 0.3" in finding["resource"]
    assert finding["total_ns"] > report["window_ns"] / 2
    assert report["idle"]
    for wait in report["findings"]:
        assert wait["class"] != "lock" or wait["total_ns"] < report["window_ns"] / 10, report
    for wait in report["idle"]:
        if not wait["asynchronous"]:
            assert not {"main.runChild", "main.tick"} & set(functions(wait)), report


def test_nginx_reading_from_a_child():
    nginx = servers.nginx("""location / { content_by_lua_block {
        local pipe = io.popen("sleep 0.02; echo token")
        ngx.print(pipe:read("*a"))
        pipe:close()
    } }""")
    servers.http_load(nginx.port)
    finding = attach(nginx, duration="500ms").finding("pipe")
    assert "sleep 0.02" in finding["resource"]
    assert {"ngx_http_core_content_phase", "ngx_process_events_and_timers", "main"} <= set(
        functions(finding))


def test_redis_syncing_its_log(disk):
    redis = servers.redis("--appendonly", "yes", "--appendfsync", "always", "--dir", disk)
    start("redis-benchmark", "-h", "127.0.0.1", "-p", redis.port, "-c", 2, "-n", 1_000_000,
          "-t", "set", "-q", ready=None)
    servers.wait_until(lambda: any(log.stat().st_size for log in disk.glob("*/*.incr.aof")),
                       "the first write")
    finding = attach(redis, duration="500ms").finding("file", "flushAppendOnlyFile")
    assert re.search(rf"{disk}/.*\.aof", finding["resource"])
    assert {"aeMain", "main"} <= set(functions(finding))
