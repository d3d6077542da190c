"""Go's frames, compared with what its own runtime.Callers sees."""
import json
import os
import subprocess

import pytest

from harness import ROOT, WORKLOADS, attach, frames, functions, marked_line, offcpu, start
from languages import notices_with, slow_after_first
from toolchains import CACHE, build, build_go, conda_prefix

# OFFCPU_TEST_GO=1.22,1.24 tries others.
CONDA_VERSIONS = os.environ.get("OFFCPU_TEST_GO", "1.26").split(",")
STRIPPED = "-ldflags=-s -w"
EXTERNAL = STRIPPED + " -linkmode=external"
# The flags of each build, and whether it has C in it.
BUILDS = {
    "stripped": ([STRIPPED], False),
    "pie": ([STRIPPED, "-buildmode=pie"], False),
    "trimmed": ([STRIPPED, "-trimpath"], False),
    "cgo": ([], True),
    "external": ([EXTERNAL], True),
    "external-pie": ([EXTERNAL, "-buildmode=pie"], True),
    "library": (["-buildmode=c-shared", WORKLOADS / "go/library.go"], True),
}
WITH_C = [name for name, (_, cgo) in BUILDS.items() if cgo]


@pytest.fixture(params=slow_after_first(["debian", *CONDA_VERSIONS]))
def go(request):
    if request.param == "debian":
        return "go"
    return conda_prefix(f"go-nocgo={request.param}") / "bin" / "go"


def command(go, name):
    flags, cgo = BUILDS[name]
    more = [WORKLOADS / "go/waits_cgo.go"] if cgo else []
    program = build_go("go/waits.go", *flags, *more, go=go, cgo=cgo)
    return ["env", f"LIBRARY={program}", build("go_host.c")] if name == "library" else [program]


def go_stack(wait):
    return [[frame["function"], frame["file"], frame["line"]] for frame in frames(wait, "go")]


def check_callers(wait, target):
    """The stack ends in all that the program saw, and has no marker."""
    expected = json.loads(target.ready)
    assert go_stack(wait)[-len(expected):] == expected
    assert not [name for name in functions(wait) if name and name.startswith("[")]


def observe(go, name, scene, mode):
    target = start(*command(go, name), scene, mode)
    return target, attach(target, duration="200ms")


@pytest.mark.quick_once
@pytest.mark.parametrize("mode", ["again", "once"])
@pytest.mark.parametrize("name", slow_after_first(BUILDS))
def test_system_call(go, name, mode):
    target, report = observe(go, name, "syscall", mode)
    wait = report.wait("sleep", "main.sleepInKernel")
    check_callers(wait, target)
    assert {"main.inlinedInner", "main.generic[...]"} <= set(functions(wait))
    assert wait["site"]["function"] == "main.sleepInKernel"


@pytest.mark.quick_once
@pytest.mark.parametrize("mode", ["again", "once"])
@pytest.mark.parametrize("name", slow_after_first(WITH_C))
def test_cgo_call(go, name, mode):
    target, report = observe(go, name, "cgo", mode)
    wait = report.wait("sleep", "main.blockInC")
    check_callers(wait, target)
    names = functions(wait)
    assert "nanosleep" in " ".join(filter(None, names[:names.index("runtime.asmcgocall")]))
    if name == "cgo":
        assert names.index("c_inner") < names.index("c_outer") < names.index("runtime.cgocall")


def test_cgo_call_in_a_callback(go):
    target, report = observe(go, "cgo", "callback", "again")
    wait = report.wait("sleep", "main.calledBack")
    check_callers(wait, target)
    assert "main.main" in functions(wait)


@pytest.mark.parametrize("mode", ["again", "once"])
def test_child(go, mode):
    """Old Go waits on a pid, and new Go on a pidfd."""
    target, report = observe(go, "trimmed", "child", mode)
    wait = report.wait("child", "os/exec.(*Cmd).Wait")
    check_callers(wait, target)
    assert "sleep" in wait["resource"]
    assert wait["site"]["line"] == marked_line("go/waits.go", "child")


def test_vfork_keeps_its_callers(go):
    target = start(*command(go, "stripped"), "child")
    folded = offcpu("report", "-p", target.pid, "-d", "300ms", "--format", "folded").stdout
    stacks = [stack for stack in folded.splitlines() if "syscall.rawVforkSyscall" in stack]
    assert stacks
    assert all("main.runChild" in stack for stack in stacks)


@pytest.mark.parametrize("name", slow_after_first(["stripped", "external-pie"]))
def test_parked_threads_are_idle(go, name):
    _, report = observe(go, name, "parked", "again")
    assert [wait for wait in report["findings"]
            if wait["class"] != "runqueue" and not wait["asynchronous"]] == []
    assert report["idle"]
    for wait in (wait for wait in report["idle"] if not wait["asynchronous"]):
        assert not [name for name in functions(wait, "go") if name.startswith("main.")]
    assert "signal" in report.wait(function="os/signal.signal_recv")["reason"]


def test_deep_stack_is_marked_cut(go):
    _, report = observe(go, "stripped", "deep", "again")
    names = functions(report.wait("sleep", "main.sleepInKernel"))
    assert names.count("main.recurse") > 500
    assert names[-1] == "[stack cut]"


def test_unknown_version():
    report = attach(start(build("go_future.c")), duration="200ms")
    assert notices_with(report, "unknown version of Go") == 1
    report.wait("sleep", "main")


@pytest.mark.slow
@pytest.mark.parametrize("version", CONDA_VERSIONS)
@pytest.mark.parametrize("unit", ["test_go_table", "test_goroutines", "test_go_stepping"])
def test_unit_tests_with_other_toolchains(unit, version):
    path = f"{conda_prefix(f'go-nocgo={version}') / 'bin'}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "GOCACHE": str(CACHE / "go-build")}
    subprocess.run([ROOT / "build" / "unit" / unit], env=env, cwd=ROOT, check=True, timeout=300)
