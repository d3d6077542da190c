"""A core set on Debian's kernels in QEMU, with checks that hold at emulated speed.

Workloads are compiled and reports are judged outside the guest, which boots once a kernel.
"""
import io
import json
import re
import shlex
import subprocess
import tarfile
import warnings

import pytest

from harness import MS, OFFCPU, PYTHON, ROOT, WORKLOADS, Report, functions, marked_line, scratch
from languages import language_stack
from toolchains import build, build_go

pytestmark = pytest.mark.slow

CPUS = 3
MOST_BOOTS = 4
# How a guest dies of a breakpoint that the kernel has already removed; see docs/kernels.md.
# The last form has stopped one byte into the no-op that replaced it.
STALE_BREAKPOINT = re.compile(rb"RIP: 0010:0x0\s|int3: 0000|0f <1f> 44 00 00")


class Guest:
    """What workloads/guest_core.sh left, as files named after each scenario."""

    def __init__(self, kernel):
        programs = scratch()
        for name in ("accounting", "classes", "descriptors", "event_loop", "services"):
            (programs / name).symlink_to(build(f"{name}.c"))
        (programs / "waits").symlink_to(build_go("go/waits.go", "-ldflags=-s -w"))
        command = [ROOT / "scripts" / "guest", "-t", "900", "-c", str(CPUS), kernel, "bash",
                   WORKLOADS / "guest_core.sh", OFFCPU, PYTHON, programs]
        for _ in range(MOST_BOOTS):
            done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
            if done.returncode != 125 or not STALE_BREAKPOINT.search(done.stderr):
                break
            warnings.warn(f"the emulator crashed {kernel}:\n{done.stderr.decode()}")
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


def test_the_hook_is_a_function_that_the_compiler_renamed(guest):
    """So every other test here is of the kprobe, found by the start of its name."""
    [name] = [name for name in guest.files["hooks"].split() if not name.endswith(".cold")]
    assert name.startswith("finish_task_switch.")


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
    stuck = guest.report("several").finding("lock", "lock_both")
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


def test_stopped_process(guest):
    assert guest.report("several").finding("stopped", "await_signals")["open"]


def test_event_loop_stalls(guest):
    report = guest.report("several")
    finding = report.finding("sleep", "handle_sleep")
    assert finding["site"]["line"] == marked_line("event_loop.c", "handle_sleep")
    assert report.thread(name="event_loop")["event_loop"]
    assert finding["count"] >= 3
    assert finding["stalls"] == pytest.approx(finding["count"], rel=0.3, abs=2)
    assert report["stalls"][0]["duration_ns"] >= 50 * MS


@pytest.mark.parametrize("kind, script, inner, outer", [
    ("perl", "naps.pl", "main::perl_nap", "main::perl_loop"),
    ("lua", "naps.lua", "lua_nap", "lua_loop")])
def test_interpreter_frames(guest, kind, script, inner, outer):
    stack = language_stack(guest.report("several").finding("sleep", inner), kind)
    assert stack[0] == [inner, str(WORKLOADS / script), marked_line(script, "nap")]
    assert stack[1][0] == outer


def test_go_frames(guest):
    callers = json.loads(guest.files["go-callers"])
    wait = guest.report("several").wait("sleep", "main.sleepInKernel")
    assert language_stack(wait, "go")[-len(callers):] == callers


def test_recording_equals_the_live_report(guest):
    live, replayed = guest.report("several"), guest.report("replayed")
    assert replayed["threads"] == live["threads"]
    assert replayed["stall_count"] == live["stall_count"]
    assert replayed["verdict"] == live["verdict"]


def test_hooks_that_interrupt_each_other_keep_their_records_apart(guest):
    """Samples, waits, loops and readings at once; 6.12-rt can preempt nearly anywhere."""
    signs = {"perl": ["perl_nap", "Perl_"], "luajit": ["lua_nap", "lua_pcall"],
             "waits": ["main.sleepInKernel", "runtime."],
             "event_loop": ["handle_sleep", "loop_epoll"],
             "services": ["make_system_calls", "lock_both"]}
    seen = set()
    for line in guest.files["stressed.folded"].splitlines():
        process, *stack = re.sub(r"^(\[(idle|asynchronous)\];)+", "", line).split(";")
        owners = {owner for owner, names in signs.items() for name in names
                  if any(name in frame for frame in stack)}
        assert owners <= {process}, line
        seen |= owners
        if "perl_nap" in line or "lua_nap" in line:
            assert "_loop" in line and "main" in stack, line
    assert seen == set(signs)


def test_unit_that_a_process_joins_and_leaves(guest):
    report = guest.report("unit")
    assert {thread["pid"] for thread in report["threads"]} == {int(guest.files["visitor"])}
    stays = [thread["wall_ns"] for thread in report["threads"] if thread["name"] == "slow-worker"]
    assert len(stays) >= 2
    assert 0.15 < sum(stays) / report["window_ns"] < 0.7
    report.finding("sleep", "slow_worker")


def test_version_1_cgroup_from_inside_a_pid_namespace(guest):
    report = guest.report("container")
    assert {thread["pid"] for thread in report["threads"]} == {1}
    assert report.thread(name="slow-worker")["tid"] == 2
    report.finding("sleep", "slow_worker")


def test_two_spinners_are_two_cpus_of_the_machine(guest):
    report = guest.report("machine")
    busiest = report["machine"]["services"][0]
    assert (report["cpus"], busiest["name"], busiest["threads"]) == (CPUS, "busy.service", 2)
    # What they lose to other threads is in their runqueue time.
    lost = busiest["runqueue_ns"] / report["window_ns"] / CPUS
    assert lost < 0.15
    assert busiest["cpu_share"] + lost == pytest.approx(2 / CPUS, abs=0.03)
    assert report["machine"]["cpu_share"] == pytest.approx(2 / CPUS, abs=0.15)


def test_machine_is_ranked_by_service(guest):
    report = guest.report("machine")
    slow = report["machine"]["services"][1]
    assert slow["name"] == "slow.service"
    finding = report["findings"][slow["finding"]]
    assert (finding["service"], finding["site"]["function"]) == ("slow.service", "slow_worker")


def test_machine_leaves_out_what_is_not_its_work(guest):
    report = guest.report("machine")
    names = {thread["name"] for thread in report["threads"]}
    assert not [name for name in names if name.startswith(("swapper", OFFCPU.name[:15], "offcpu"))]
    pids = {thread["pid"] for thread in report["threads"]}
    assert 0 not in pids and 1 in pids
    kernel = set(map(int, guest.files["kernel-threads"].split()))
    assert len(kernel & pids) < len(kernel) / 4
    assert "local socket" in report.wait("network", "Perl_pp_sselect")["reason"]
    assert {finding["service"] for finding in report["findings"]
            if finding["share"] > 0.5} <= {"busy.service", "slow.service"}


def test_affinity_passes_over_an_offline_cpu(guest):
    report = guest.report("offline")
    assert report.thread(name="sh")["affinity"] == "0,2"
    assert report.thread(name="sleep")["affinity"] == "2"


def test_spinlocks_that_sleep_are_locks(guest):
    if not guest.kernel.endswith("-rt"):
        pytest.skip("only a real-time kernel's spinlocks sleep")
    finding = guest.report("spinlocks").finding("lock", "copy_descriptors")
    assert finding["resource"] == "a lock inside the kernel"
