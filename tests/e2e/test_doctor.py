"""Starting on machines that lack something: what doctor says, and what a report then does."""
import errno
import functools
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import harness
from harness import PYTHON, ROOT, attach, functions, marked_line, offcpu, scratch, start
from toolchains import build

slow = pytest.mark.slow
NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
SYS_PERF_EVENT_OPEN, SYS_BPF = 298, 321
EXTRAS = ["sys_ptrace", "dac_read_search", "checkpoint_restore", "setuid", "setgid"]


@functools.lru_cache(maxsize=None)
def _public_copy(tool):
    return shutil.copy(tool, scratch())


@pytest.fixture(autouse=True)
def tool_that_anyone_may_run(monkeypatch):
    monkeypatch.setattr(harness, "OFFCPU", _public_copy(harness.OFFCPU))


def nobody_with(*capabilities):
    names = ",".join(f"+{name}" for name in capabilities)
    return [*NOBODY, "--inh-caps", names, "--ambient-caps", names]


def mounted(script):
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


def lockdown(mode):
    modes = "none integrity confidentiality".replace(mode, f"[{mode}]")
    # All of /sys/kernel is covered, as the kernel may have no security directory.
    keep = scratch()
    return mounted(f"mount --bind /sys/kernel/btf {keep} && mount -t tmpfs none /sys/kernel && "
                   "cd /sys/kernel && mkdir btf security && "
                   f"mount --bind {keep} btf && echo '{modes}' >security/lockdown")


def refusing(call, error):
    return [build("refusing.c"), call, error]


def doctor(*arguments, status=0, **options):
    """Each check as one line: outcome, subject, text and any remedy."""
    done = offcpu("doctor", *arguments, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert max(map(len, done.stdout.splitlines())) <= 80
    checks = [" ".join(check.split()) for check in re.split(r"\n(?! )", done.stdout)]
    assert all(" fix " in check for check in checks if check.startswith(("FAILED", "limited")))
    return checks


def check(checks, opening):
    found = [line for line in checks if line.startswith(opening)]
    assert found, checks
    return " ".join(found)


def assert_both_refuse(under, subject, *words):
    """Doctor and a report name the same cause, and the report says nothing else."""
    failure = check(doctor(status=1, under=under), f"FAILED {subject}")
    done = offcpu("report", "--", "true", under=under)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    for word in words:
        assert word in failure and word in done.stderr
    return failure + done.stderr


def assert_diagnoses_deadlock(target, under):
    report = attach(target, duration="200ms", under=under)
    stuck = report.finding("lock", "lock_both")
    assert stuck["site"]["line"] == marked_line("services.c", "deadlock")
    assert len(report.stderr.splitlines()) == len(report["quality"]["notices"])
    return report


def deadlock(*under):
    return start(*under, build("services.c"), "deadlock")


def test_healthy_machine():
    checks = doctor()
    for subject in "privileges", "BTF", "hooks", "perf events", "kernel symbols", "lockdown":
        check(checks, f"ok {subject}")
    assert "offcpu works here." in checks


def test_no_btf():
    assert_both_refuse(mounted("mount -t tmpfs none /sys/kernel/btf"), "BTF", "DEBUG_INFO_BTF")


@pytest.mark.parametrize("under, words", [(NOBODY, "needs CAP_BPF and CAP_PERFMON"),
                                          (nobody_with("bpf"), "needs CAP_PERFMON"),
                                          (nobody_with("perfmon"), "needs CAP_BPF as")])
def test_too_few_capabilities(under, words):
    assert_both_refuse(under, "privileges", words, "sudo")


def test_root_of_a_user_namespace():
    assert_both_refuse(["unshare", "--map-root-user"], "hooks", "user namespace")


@slow
@pytest.mark.parametrize("call, name", [(SYS_BPF, "bpf system call"),
                                        (SYS_PERF_EVENT_OPEN, "perf_event_open")])
def test_seccomp_is_named_even_under_lockdown(call, name):
    said = assert_both_refuse(lockdown("confidentiality") + refusing(call, errno.EPERM), "",
                              name, "seccomp")
    assert "lockdown" not in said


@slow
@pytest.mark.parametrize("mode", ["none", "integrity", "confidentiality"])
def test_lockdown_is_blamed_only_for_a_real_failure(mode):
    assert check(doctor(under=lockdown(mode)), "ok lockdown").endswith(mode)
    assert_diagnoses_deadlock(deadlock(), lockdown(mode))
    said = assert_both_refuse(lockdown(mode) + refusing(SYS_BPF, errno.EINVAL), "hooks")
    assert ("lockdown" in said) == (mode == "confidentiality")
    assert "sudo" not in said


@slow
def test_tiny_memlock_limit():
    under = ["prlimit", "--memlock=4096:4096", *nobody_with("bpf", "perfmon", *EXTRAS)]
    assert not assert_diagnoses_deadlock(deadlock(), under)["quality"]["notices"]


@slow
def test_locked_memory_used_up_by_other_runs():
    under = ["prlimit", "--memlock=0:0", *nobody_with("bpf", "perfmon")]
    settings = [Path("/proc/sys/kernel", f"perf_event_{name}").read_text().strip()
                for name in ("mlock_kb", "paranoid")]
    if settings[0] != "516" or settings[1] == "-1":
        pytest.skip("this machine allows more locked memory for perf than the kernel's default")
    for _ in range(3):
        start(*under, harness.OFFCPU, "report", "--", "sh", "-c", "echo ready; read line")
    assert_both_refuse(under, "perf events", "ulimit -l")


@slow
def test_real_lockdown_and_debians_paranoia():
    script = f"""
        report() {{ "$@" {harness.OFFCPU} report -o /dev/null -- true 2>&1; echo "status $?"; }}
        report {" ".join(nobody_with("bpf", "perfmon"))}
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        report {" ".join(nobody_with("bpf", "perfmon"))}
        mount -t securityfs none /sys/kernel/security
        for mode in integrity confidentiality; do
            echo $mode >/sys/kernel/security/lockdown && report
        done"""
    done = subprocess.run([ROOT / "scripts" / "guest", "6.1", "sh", "-c", script], text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)
    runs = re.findall(r"(.*?)^status (\d+)", done.stdout, re.S | re.M)
    assert [status for _, status in runs] == ["1", "0", "0", "1"], done.stdout + done.stderr
    assert "perf_event_paranoid" in runs[0][0] and "lockdown=integrity" in runs[3][0]


@slow
def test_too_few_descriptors():
    assert_both_refuse(["prlimit", "--nofile=16:16"], "hooks", "ulimit -n")


@slow
def test_zeroed_kallsyms():
    zeroed = scratch() / "kallsyms"
    with open("/proc/kallsyms") as real:
        zeroed.write_text("".join("0" * 16 + line[16:] for line in real))
    under = mounted(f"mount --bind {zeroed} /proc/kallsyms")
    check(doctor(under=under), "ok kernel symbols")
    report = assert_diagnoses_deadlock(deadlock(), under)
    assert any("futex" in name for name in functions(report.finding("lock"), "kernel"))


@slow
def test_two_capabilities_record_and_name_the_rest():
    under = nobody_with("bpf", "perfmon")
    [notice] = assert_diagnoses_deadlock(deadlock(*NOBODY), under)["quality"]["notices"]
    limits = check(doctor(under=under), "limited privileges")
    for name in EXTRAS:
        assert f"CAP_{name.upper()}" in notice and f"CAP_{name.upper()}" in limits


@slow
def test_two_capabilities_measure_another_users_process():
    under, target = nobody_with("bpf", "perfmon"), deadlock()
    report = attach(target, duration="200ms", under=under)
    assert len(report["threads"]) == 3 and report.wait("lock")["total_ns"] > 0
    assert "CAP_SYS_PTRACE" in report["quality"]["notices"][0]
    assert "CAP_SYS_PTRACE" in check(doctor("-p", target.pid, under=under), "limited memory")


@slow
def test_process_with_debug_information():
    checks = doctor("-p", deadlock().pid)
    assert "services" in check(checks, "ok names and lines")
    check(checks, "ok stacks")
    assert "offcpu works here." in checks


@slow
@pytest.mark.parametrize("flags, subject", [(["-s"], "stripped"), (["-g0"], "no lines")])
def test_process_that_lacks_something(flags, subject):
    target = start(build("services.c", *flags), "deadlock")
    assert "services" in check(doctor("-p", target.pid), f"limited {subject}")


@slow
def test_interpreter_is_found():
    target = start(PYTHON, "-uc", "print('ready'); input()")
    assert check(doctor("-p", target.pid), "ok runtime").endswith("python")


def test_unknown_pid():
    done = offcpu("doctor", "-p", "4194304")
    assert (done.returncode, done.stdout) == (1, "") and "there is none" in done.stderr
