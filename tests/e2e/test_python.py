"""CPython's frames, compared with what its own `traceback` module sees."""
import json
import os
import signal
import subprocess

import pytest

from harness import (MS, PYTHON, ROOT, WORKLOADS, attach, frames, functions, launch, scratch,
                     start)
from languages import language_stack, notices_with, site_of, slow_after_first, wait_with_stack
from terminal import Watch
from toolchains import build, conda_python

VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
UNREADABLE = "[unreadable Python frame]"


def stripped(python):
    copy = scratch() / "python"
    subprocess.run(["strip", "-o", copy, python], check=True)
    return ["env", f"PYTHONHOME={python.parents[1]}", f"LD_LIBRARY_PATH={python.parents[1]}/lib",
            copy]


# Debian's is stripped and not PIE. conda-forge's are PIE, and have symbols.
BUILDS = {
    "debian": lambda: [PYTHON],
    "debian-shared": lambda: [build("python_embedded.c"), "libpython3.11.so.1.0", PYTHON],
    "3.8-stripped": lambda: stripped(conda_python("3.8")),
    **{version: lambda version=version: [conda_python(version)] for version in VERSIONS},
}


@pytest.fixture(params=slow_after_first(BUILDS))
def python(request):
    return BUILDS[request.param]()


def python_stack(wait):
    return language_stack(wait, "python")


def check_order(wait, name):
    """Each level of `name` is a Python function, called by a lambda that C called."""
    kept = [function for function in functions(wait)
            if function in (name, "call_through", "[stack cut]") or "<lambda>" in (function or "")]
    kept = ["<lambda>" if "<lambda>" in function else function for function in kept]
    whole = kept[:kept.index("[stack cut]")] if "[stack cut]" in kept else kept
    levels = min(kept.count(name) - 1, 20)
    assert whole.count("call_through") >= levels
    assert whole == ([name, "<lambda>", "call_through"] * len(kept))[:len(whole)]


def check_stacks(report, stacks):
    for stack in stacks:
        wait = wait_with_stack(report, "Python", stack)
        assert site_of(wait) == stack[0][1:]
        if stack[0][0] in ("nested", "shallow"):
            check_order(wait, stack[0][0])


def stacks_command(mode):
    return [WORKLOADS / "python_stacks.py", build("python_extension.c", "-shared", "-fPIC"), mode]


def test_waits_that_end(python):
    report = launch(*python, *stacks_command("ending"))
    check_stacks(report, json.loads(report.stdout))
    outermost = functions(report.wait(function="shallow"))
    assert outermost.index("<module>") < outermost.index("Py_BytesMain")


def test_open_waits(python):
    target = start(*python, *stacks_command("open"))
    check_stacks(attach(target, duration="200ms"), json.loads(target.ready))


def test_wait_for_the_gil(python):
    report = attach(start(*python, WORKLOADS / "python_gil.py"), duration="300ms")
    assert "the GIL" in report.finding("lock", "compute")["resource"]
    assert "GIL" not in (report.wait(function="acquire")["resource"] or "")


def test_freed_code_does_not_lend_its_names(python):
    report = launch(*python, WORKLOADS / "python_reuse.py")
    assert int(report.stdout) > 0, "the workload reused no address"
    made = [python_stack(wait)[0] for wait in report.waits
            if wait["class"] == "sleep" and len(python_stack(wait)) > 1]
    assert sorted(made) == [[f"f{n}", f"/srv/made{n}.py", n + 1] for n in range(10, 40)]


def test_first_wait_of_a_short_script():
    report = launch(PYTHON, "-S", "-c", "import time\ntime.sleep(0.3)")
    assert python_stack(report.wait("sleep")) == [["<module>", "<string>", 2]]


def test_forked_child():
    script = ("import os, time\ndef child(): time.sleep(0.05)\ntime.sleep(0.2)\n"
              "time.sleep(0.2) if os.fork() else child()")
    assert python_stack(launch(PYTHON, "-c", script).wait("sleep", "child")) == [
        ["child", "<string>", 2], ["<module>", "<string>", 4]]


def test_site_is_outside_libraries():
    packages = scratch() / "site-packages"
    packages.mkdir()
    (packages / "client.py").write_text("import subprocess\n"
                                        "def get(): subprocess.run(['sleep', '0.1'])")
    report = launch(PYTHON, "-c", "import client\nclient.get()", env={"PYTHONPATH": packages})
    site = report.wait("child", "get")["site"]
    assert (site["file"], site["line"]) == ("<string>", 2)


def test_name_on_a_page_that_is_not_resident():
    report = attach(start(PYTHON, WORKLOADS / "python_paged_out.py"), duration="300ms")
    assert python_stack(report.wait("sleep", "sleeper"))[0][1] == "/srv/paged_out.py"
    assert not any(UNREADABLE in functions(wait) for wait in report.waits)


def test_unreadable_name_keeps_the_time_and_the_callers():
    target = start(PYTHON, WORKLOADS / "python_paged_out.py", "forbidden")
    report = attach(target, duration="300ms")
    wait = report.wait("sleep", UNREADABLE)
    assert functions(wait, "python") == ["caller", "<module>"]
    assert wait["total_ns"] > 150 * MS
    assert notices_with(report, "Python frames could not be read") == 1


def test_starting_an_interpreter_is_worth_no_notice():
    """Its first samples come before its runtime is found. A starved offcpu can miss more."""
    reports = [launch(PYTHON, "-c", "import time; time.sleep(0.05)") for _ in range(5)]
    assert sum(notices_with(report, "could not be read") for report in reports) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("spec, reason", [("3.7", "an unknown version"),
                                          ("3.14 python-freethreading", "a free-threaded build")])
def test_unsupported_build_keeps_the_native_stack(spec, reason):
    report = launch(conda_python(spec), "-c", "import time; time.sleep(0.2)")
    wait = report.wait(function="time_sleep")
    assert wait["total_ns"] > 150 * MS
    assert not frames(wait, "python")
    assert notices_with(report, reason) == 1


@pytest.mark.slow
def test_layouts_are_those_of_the_headers():
    includes = [conda_python(version).parents[1] / "include" / f"python{version}"
                for version in VERSIONS]
    measured = subprocess.check_output([ROOT / "scripts" / "python-layouts", *includes], text=True)
    assert measured == (ROOT / "src" / "runtimes" / "python_layouts.h").read_text()


MOVER = """
import os, sys, time
def nap():
    for _ in range(30):
        time.sleep(0.05)
print("ready", flush=True)
for directory in "/", sys.argv[1]:
    os.chdir(directory)
    nap()
print("moved", flush=True)
input()
exec(compile(open("job.py").read(), "job.py", "exec"))
"""


@pytest.mark.slow
def test_source_is_sought_where_a_process_last_stood_after_it_has_gone():
    directory = scratch()
    (directory / "job.py").write_text("time.sleep(0.2)  # the last\n")
    mover = start(PYTHON, "-c", MOVER, directory)
    watch = Watch(mover)
    mover.expect("moved")
    os.kill(watch.tool.pid, signal.SIGSTOP)
    mover.send()
    mover.wait()
    [last] = [wait for wait in watch.result(signal.SIGCONT).waits
              if wait["class"] == "sleep" and wait["site"]["file"] == "job.py"]
    assert last["source"] == "time.sleep(0.2)  # the last"


DROPPER = """
import os, sys, time
print("ready", flush=True)
input()
os.setuid(65534)
for path in sys.argv[1:]:
    exec(compile("time.sleep(0.05)", path, "exec"))
"""


def test_source_is_not_read_with_rights_that_a_process_gave_up_before_it_went():
    public, private = scratch() / "public.py", scratch() / "private.py"
    for path, mode in (public, 0o644), (private, 0o600):
        path.write_text("the line\n")
        path.chmod(mode)
    dropper = start(PYTHON, "-c", DROPPER, public, private)
    watch = Watch(dropper)
    os.kill(watch.tool.pid, signal.SIGSTOP)
    dropper.send()
    dropper.wait()
    sources = {wait["site"]["file"]: wait["source"] for wait in watch.result(signal.SIGCONT).waits
               if wait["class"] == "sleep"}
    assert sources == {str(public): "the line", str(private): None}
