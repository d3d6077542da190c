"""A core set on Debian's kernels in QEMU, with checks that hold at emulated speed.

Workloads are compiled and reports are judged outside the guest, which boots once a kernel.
"""
import io
import shlex
import subprocess
import tarfile

import pytest

from harness import MS, OFFCPU, PYTHON, ROOT, WORKLOADS, Report, functions, marked_line
from toolchains import build

pytestmark = pytest.mark.slow


class Guest:
    """What workloads/guest_core.sh left, as files named after each scenario."""

    def __init__(self, kernel):
        programs = [build(f"{name}.c")
                    for name in ("accounting", "classes", "descriptors", "services")]
        command = [ROOT / "scripts" / "guest", "-t", "900", kernel, "bash",
                   WORKLOADS / "guest_core.sh", OFFCPU, PYTHON, *programs]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, f"{shlex.join(map(str, command))}\n{done.stderr.decode()}"
        self.kernel = kernel
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            self.files = {member.name: archive.extractfile(member).read().decode()
                          for member in archive}

    def report(self, name):
        stdout, stderr = self.files[f"{name}.out"], self.files[f"{name}.err"]
        assert self.files[f"{name}.status"] == "0\n", stderr
        return Report(self.files[f"{name}.json"], stdout, stderr)


@pytest.fixture(scope="module", params=["6.1", "6.12", "6.12-rt"])
def guest(request):
    return Guest(request.param)


def test_is_the_kernel_asked_for(guest):
    version, _, flavour = guest.kernel.partition("-")
    release = guest.files["release"]
    assert release.startswith(f"{version}.")
    assert ("-rt-" in release) == (flavour == "rt")


def test_every_sleep_is_counted_with_its_stack(guest):
    report = guest.report("sleeps")
    asleep = int(report.stdout.split()[0])
    sleeps = report.wait("sleep", "migrating_sleep")
    assert sleeps["count"] == 100
    assert 900 * MS <= sleeps["total_ns"] <= 1.02 * asleep
    assert "main" in functions(sleeps)
    assert any("nanosleep" in function for function in functions(sleeps, "kernel"))


def test_runqueue_time_matches_schedstat(guest):
    report = guest.report("spinner")
    tid, during, lifetime = map(int, report.stdout.split())
    assert 0.95 * during <= report.thread(tid=tid)["runqueue_ns"] <= 1.05 * lifetime + 20 * MS
    assert report.finding("runqueue")["resource"]


def test_network_peer_through_epoll(guest):
    report = guest.report("network")
    assert report.stdout.strip() in report.finding("network", "with_epoll")["resource"]


def test_pipe_through_poll(guest):
    assert "slow-producer" in guest.report("pipe").finding("pipe", "with_poll")["resource"]


def test_child_through_a_pidfd(guest):
    finding = guest.report("child").finding("child", "child_poll_pidfd")
    assert "sleep 0.02" in finding["resource"]


def test_python_frames(guest):
    assert "capture_output" in functions(guest.report("python").finding("pipe"), "python")


def test_hung_process(guest):
    stuck = guest.report("deadlock").finding("lock", "lock_both")
    assert stuck["open"]
    assert stuck["site"]["line"] == marked_line("services.c", "deadlock")


@pytest.mark.parametrize("address, delay", [("127.0.0.1:", 100 * MS), ("@offcpu-peer", 200 * MS)])
def test_upstream(guest, address, delay):
    report = guest.report("upstream")
    finding, = [found for found in report["findings"] if found["resource"].startswith(address)]
    assert finding["asynchronous"]
    assert finding["resource"].endswith("(python3)")
    assert 0.95 * delay <= finding["p50_ns"] <= finding["max_ns"] < report["window_ns"]
    assert finding["count"] >= 3


def test_limit_on_a_parent_in_cgroup_v2(guest):
    report = guest.report("throttled")
    finding = report["findings"][0]
    assert finding["class"] == "throttled", report
    assert "limited" in finding["resource"]
    assert finding["total_ns"] > report["window_ns"] / 2
