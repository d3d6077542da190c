"""The command line: targets, what people type, bad input, statuses, and where output goes."""
import os
import pwd
import re
import shutil
import signal
import stat
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import (MS, OFFCPU, PYTHON, SECOND, Process, Report, attach, launch, marked_line,
                     offcpu, report, scratch, start)
from terminal import Watch, on_terminal
from toolchains import build

NOBODY = pwd.getpwnam("nobody")
SUDO = {"SUDO_USER": "nobody", "SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
# The kernel gives out only pids below this one.
UNUSED_PID = Path("/proc/sys/kernel/pid_max").read_text().strip()
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def start_service(program=None):
    return start(program or build("services.c"), "one-slow-worker")


@pytest.fixture(scope="module")
def service():
    with start_service() as process:
        yield process


def pids(result):
    return {thread["pid"] for thread in result["threads"]}


def assert_refused(done, status, *mentions):
    """One line on stderr that mentions the object and the remedy, and nothing on stdout."""
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert re.fullmatch(r"offcpu: .+\n", done.stderr)
    for mention in mentions:
        assert re.search(mention, done.stderr)


def test_version():
    done = offcpu("--version")
    assert done.returncode == 0
    assert re.match(r"offcpu \d+\.\d+\.\d+", done.stdout)


@pytest.mark.parametrize("command", [[], ["report"]])
def test_help_has_examples(command):
    done = offcpu(*command, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"offcpu report -p \S+", done.stdout)
    assert max(map(len, done.stdout.splitlines())) <= 80


@pytest.mark.quick_once
@pytest.mark.parametrize("words", [["-p", "{0},{1}"], ["-p", "{0}\n{1}\n"], ["-p", "{0} {1}"],
                                   ["-p", "{0}", "-p", "{1}"], ["-p", "{0},{1},{0}"]])
def test_several_pids(service, words):
    other = start_service()
    result = report(*(word.format(service.pid, other.pid) for word in words), "-d", "100ms")
    assert pids(result) == {service.pid, other.pid}
    assert len({thread["tid"] for thread in result["threads"]}) == len(result["threads"])


def test_thread_target(service):
    tid = next(int(task.name) for task in Path(f"/proc/{service.pid}/task").iterdir()
               if (task / "comm").read_text() == "slow-worker\n")
    result = report("-t", tid, "-d", "200ms")
    assert (result.thread()["pid"], result.thread()["tid"]) == (service.pid, tid)
    result.finding("sleep", "slow_worker")


@pytest.mark.parametrize("name", ["svc{}", "longer-than-a-comm-can-be-{}"])
def test_name_target(service, name):
    program = shutil.copy(build("services.c"), scratch() / name.format(os.getpid()))
    expected = {start_service(program).pid, start_service(program).pid}
    assert pids(report("-n", Path(program).name, "-d", "100ms")) == expected


def test_pid_covers_present_and_future_descendants():
    shell = start("sh", "-c", "(sleep 60 & echo ready $!; wait) & read x; sleep 60 & echo $!; wait")
    watch = Watch(shell)
    shell.send()
    late_child = int(shell.expect())
    assert {shell.pid, int(shell.ready), late_child} <= pids(watch.result(signal.SIGINT))


@pytest.mark.quick_once
@pytest.mark.parametrize("typed, window", [("0.3", 300 * MS), ("1", SECOND), ("250ms", 250 * MS),
                                           ("0.4s", 400 * MS), ("0.005m", 300 * MS)])
def test_duration(service, typed, window):
    assert window <= attach(service, duration=typed)["window_ns"] < window + 200 * MS


def test_equals_sign_after_a_short_option(service):
    assert pids(report(f"-p={service.pid}", "-d=100ms")) == {service.pid}


@pytest.mark.parametrize("command, name, mention", [
    ("report", "slow.offcpu", "offcpu record"), ("report", "slow.PNG", "--format"),
    ("record", "slow.html", "offcpu report")])
def test_no_file_is_other_than_its_name_says(service, command, name, mention):
    path = scratch() / name
    path.write_text("earlier")
    assert_refused(offcpu(command, "-p", service.pid, "-d", "100ms", "-o", path), 2, mention)
    assert path.read_text() == "earlier"


@pytest.mark.slow
def test_default_duration(service):
    assert report("-p", service.pid)["window_ns"] == approx(10 * SECOND, rel=0.05)


@pytest.mark.parametrize("option, value", [
    *(("-d", value) for value in ("0", "-1", "soon", "5parsecs", "", "nan", "inf", "1e30",
                                  "1:5", "1:60", ":30")),
    *(("--stack-rate", value) for value in ("-1", "fast", "1.5", "99999999999999999999")),
    *(("--hz", value) for value in ("-1", "often", "1000000000")),
    *(("--stall", value) for value in ("-5ms", "long")),
    *(("-p", value) for value in ("0", "-1", "nginx", "12x", "", "99999999999999999999")),
    ("--format", "xml"),
])
def test_bad_value(service, option, value):
    target = [] if option == "-p" else ["-p", service.pid]
    assert_refused(offcpu("report", *target, option, value), 2, re.escape(value or option))


@pytest.mark.parametrize("words, mention", [
    (["frobnicate"], "frobnicate"),
    (["-p", "1"], "offcpu report -p"),
    (["report"], "-p"),
    (["report", "slow.offcpu"], "-i before"),
    (["record", "slow.offcpu"], "-o before"),
    (["doctor", "1"], "-p before"),
    (["report", "--"], "-p|command"),
    (["report", "-p"], "-p"),
    (["report", "-n", ""], "-n|name"),
    (["report", "--bogus", "--", "true"], "--bogus"),
    (["report", "-p", UNUSED_PID, "--", "true"], "-p|target"),
])
def test_bad_usage(words, mention):
    assert_refused(offcpu(*words), 2, mention)


def test_no_arguments():
    done = offcpu()
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search("report|--help", done.stderr)


@pytest.mark.parametrize("words", [["-p", UNUSED_PID], ["-t", UNUSED_PID],
                                   ["-n", "no-such-program"], ["--", "no-such-command"],
                                   ["--", "/etc/passwd"]])
def test_missing_target(words):
    assert_refused(offcpu("report", *words), 1, words[-1])


def test_one_missing_pid_among_several(service):
    assert_refused(offcpu("report", "-p", f"{service.pid},{UNUSED_PID}"), 1, UNUSED_PID)


def test_exited_target_is_an_error_not_an_empty_report():
    zombie = start("true", ready=None)
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert_refused(offcpu("report", "-p", zombie.pid, "-d", "100ms"), 1, str(zombie.pid))


@pytest.mark.parametrize("output", ["missing/report.txt", "."])
def test_unwritable_output_is_refused_before_the_command_runs(output):
    directory = scratch()
    done = offcpu("report", "-o", directory / output, "--", "touch", directory / "ran")
    assert_refused(done, 1, str(directory))
    assert not (directory / "ran").exists()


def test_full_disk_is_a_failure(service):
    with open("/dev/full", "w") as full:
        done = offcpu("report", "-p", service.pid, "-d", "100ms", stdout=full)
    assert done.returncode == 1
    assert "No space left" in done.stderr


def test_no_privilege(service):
    without_capabilities = ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all"]
    assert_refused(offcpu("report", "-p", service.pid, under=without_capabilities), 1, "sudo")


def test_no_btf(service):
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && "$@"', "sh"]
    assert_refused(offcpu("report", "-p", service.pid, under=hidden), 1, "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42),
                                            ("kill -TERM $$", 128 + signal.SIGTERM)])
def test_command_status_is_passed_on(script, status):
    assert launch("sh", "-c", script, status=status).thread(name="sh")


def test_command_keeps_its_arguments_and_streams():
    with open("/etc/passwd") as text:
        result = launch("sh", "-c", 'head -c 4; echo "$@"; echo oops >&2', "sh", "-d", "--", "a b",
                        stdin=text)
    assert result.stdout == "root-d -- a b\n"
    assert "oops\n" in result.stderr


def test_command_inherits_no_descriptors_or_blocked_signals():
    assert launch("ls", "/proc/self/fd").stdout.split() == ["0", "1", "2", "3"]
    assert int(launch("grep", "SigBlk", "/proc/self/status").stdout.split()[1], 16) == 0


def test_command_runs_as_the_user_who_called_sudo():
    result = launch("sh", "-c", "id -u; id -G", env=SUDO, cwd="/")
    assert result.stdout.split() == [str(NOBODY.pw_uid), str(NOBODY.pw_gid)]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_the_window_with_a_whole_result(service, ending):
    watch = Watch(service)
    time.sleep(0.2)
    result = watch.result(ending)
    assert 200 * MS <= result["window_ns"] < 10 * SECOND
    result.finding("sleep", "slow_worker")
    assert service.popen.poll() is None


def test_ctrl_c_on_a_command_gives_a_whole_result():
    path = scratch() / "report.json"
    tool = Process([OFFCPU, "report", "--format", "json", "-o", path, "--", PYTHON, "-c",
                    "import signal as s, time; s.signal(s.SIGINT, s.SIG_DFL); time.sleep(0.1); "
                    "print('ready', flush=True); time.sleep(60)"])
    tool.expect("ready")
    os.killpg(tool.pid, signal.SIGINT)
    assert tool.wait() in (0, 128 + signal.SIGINT)
    assert Report(path.read_text()).wait("sleep")["total_ns"] > 90 * MS


def test_exit_of_the_target_ends_the_window():
    shell = start("sh", "-c", "echo ready; read x")
    watch = Watch(shell)
    shell.send()
    assert watch.result()["window_ns"] < 10 * SECOND


@pytest.mark.parametrize("env, owner", [({}, 0), (SUDO, NOBODY.pw_uid)], ids=["root", "sudo"])
@pytest.mark.parametrize("existing", [False, True], ids=["new", "existing"])
def test_output_file_is_private(service, env, owner, existing):
    directory = scratch()
    path = directory / "report.txt"
    os.chown(directory, owner, -1)
    if existing:
        path.write_text("stale\n" * 10000)
        path.chmod(0o644)
        os.chown(path, owner, -1)
    done = offcpu("report", "-p", service.pid, "-d", "100ms", "-o", path, env=env, umask=0)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid) == (0o600, owner)
    assert "sleep" in path.read_text() and "stale" not in path.read_text()


def test_failure_leaves_an_earlier_report_alone():
    path = scratch() / "report.txt"
    path.write_text("earlier")
    assert offcpu("report", "-p", UNUSED_PID, "-o", path).returncode == 1
    assert path.read_text() == "earlier"


def test_text_fits_80_columns_and_stays_text():
    directory = scratch() / ("long-name-" * 12 + "\x1b[2J\a")
    directory.mkdir()
    program = shutil.copy(build("classes.c"), directory / "a\x1b]0;b\n(c)")
    done = offcpu("report", "--show-idle", "--", program, "lock_flock", directory / "state.lock")
    assert done.returncode == 0, done.stderr
    assert re.search(r"lock .*10 waits .*p50 .*p99 .*max ", done.stdout)
    assert "state.lock" in done.stdout
    assert f"classes.c:{marked_line('classes.c', 'lock_flock')}" in done.stdout
    for line in done.stdout.splitlines():
        assert len(line) <= 80 and line.isprintable(), line


def test_colour_only_on_a_terminal_that_wants_it(service):
    words = ["report", "-p", service.pid, "-d", "100ms"]
    coloured = on_terminal(*words)
    assert COLOUR.search(coloured)
    assert max(map(len, COLOUR.sub("", coloured).splitlines())) <= 80
    assert "\x1b" not in on_terminal(*words, env={"NO_COLOR": "1"})
    piped = offcpu(*words)
    assert "sleep" in piped.stdout
    assert not re.search("[\x1b\r]", piped.stdout + piped.stderr)
