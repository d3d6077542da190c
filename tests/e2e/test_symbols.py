"""Native stacks are whole and rightly named, however the program was built, run or removed."""
import re
import shutil
import subprocess

import pytest

from harness import WORKLOADS, attach, frames, functions, launch, marked_line, scratch, start
from toolchains import build

CHAIN = "native/chain.c"
ODD = "native/odd_stacks.c"
CALLERS = ["nap", "inner", "outer", "main"]


def sh(script, directory):
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True, capture_output=True)


def slow(*rows):
    return [pytest.param(*row, marks=pytest.mark.slow) for row in rows]


def copy_of(program):
    """A directory that holds only a copy of `program`, called "program"."""
    directory = scratch()
    shutil.copy(program, directory / "program")
    return directory


def named(name, *flags):
    return build(CHAIN, f"-DINNER={name}", *flags)


def native(wait):
    return functions(wait, "native")


def markers(wait):
    return [name for name in native(wait) if name and name.startswith("[")]


def assert_calls(wait, callers):
    assert f" {' '.join(callers)} " in f" {' '.join(map(str, native(wait)))} "


def assert_lines(wait):
    assert_calls(wait, CALLERS)
    for frame in frames(wait, "native"):
        if frame["function"] in CALLERS[:3]:
            assert frame["file"] == str(WORKLOADS / CHAIN)
            assert frame["line"] == marked_line(CHAIN, frame["function"])


@pytest.mark.parametrize("compiler, flags", [("gcc", ""), *slow(
    ("gcc", "-no-pie"),
    ("gcc", "-static"),
    ("gcc", "-static-pie"),
    ("gcc", "-fuse-ld=lld"),
    ("gcc", "-fuse-ld=gold"),
    ("gcc", "-gdwarf-4 -gz"),
    ("gcc", "-flto -gz"),
    ("gcc", "-fno-asynchronous-unwind-tables"),
    ("gcc", "-no-pie -Wl,--section-start=far_text=0x10000000"),
    ("clang", ""),
    ("clang", "-gz -fuse-ld=lld -no-pie"),
)])
def test_every_way_of_linking_gives_the_same_stack(compiler, flags):
    wait = launch(build(CHAIN, *flags.split(), compiler=compiler)).wait("sleep")
    assert_lines(wait)
    assert native(wait)[-1] == "_start"
    assert wait["site"]["function"] == "nap"


@pytest.mark.parametrize("flags", ["", "-static"])
def test_musl_has_no_unwind_tables(flags):
    wait = launch(build(CHAIN, *flags.split(), compiler="musl-gcc")).wait("sleep")
    assert_lines(wait)
    assert wait["site"]["function"] == "nap"
    assert native(wait)[-1] == "[no unwind information]"


def test_a_stripped_program_is_walked_but_not_named():
    wait = launch(build(CHAIN, "-s")).wait("sleep")
    own = [frame for frame in frames(wait) if (frame["module"] or "").endswith("/chain")]
    assert len(own) == len(["inner", "outer", "main", "_start"])
    assert all(re.fullmatch(r"(chain\+0x\w+)?", frame["function"] or "") for frame in own)
    assert not markers(wait)


SPLIT = "objcopy --only-keep-debug program debug; strip program; "
LINK = "objcopy --add-gnu-debuglink=debug program; "
BUILD_IDS = ["-Wl,--build-id", "-Wl,--build-id=none"]


@pytest.mark.parametrize("build_id", BUILD_IDS)
@pytest.mark.slow
def test_debug_link_is_followed_only_to_a_matching_file(build_id):
    directory = copy_of(build(CHAIN, build_id))
    sh(SPLIT + LINK, directory)
    assert_lines(launch(directory / "program").wait("sleep"))

    sh(f"objcopy --only-keep-debug {named('other', build_id)} debug", directory)
    assert not {"other", *CALLERS} & set(native(launch(directory / "program").wait("sleep")))


def test_debug_file_is_found_by_build_id_in_the_targets_root():
    directory = copy_of(build(CHAIN, "-static", "-Wl,--build-id=0xabcdef0123456789"))
    sh(SPLIT + "install -D debug usr/lib/debug/.build-id/ab/cdef0123456789.debug", directory)
    assert_lines(attach(start("chroot", directory, "/program", 1000), duration="300ms")
                 .wait("sleep"))


@pytest.mark.slow
def test_debug_information_shared_by_dwz():
    directory = copy_of(build(CHAIN))
    sh("cp program twin; dwz -m shared -M shared program twin", directory)
    assert_lines(launch(directory / "program").wait("sleep"))

    sh("rm shared; mkfifo shared", directory)
    assert_calls(launch(directory / "program").wait("sleep"), CALLERS[1:])


def test_mini_debug_info():
    directory = copy_of(build(CHAIN))
    sh(SPLIT + "strip -g debug; xz debug; objcopy --add-section .gnu_debugdata=debug.xz program",
       directory)
    assert_calls(launch(directory / "program").wait("sleep"), CALLERS[1:])


@pytest.mark.slow
def test_names_outlive_short_processes():
    script = f"for i in $(seq 200); do {build(CHAIN)} 1 & [ $((i % 10)) != 0 ] || wait; done"
    sleeps = [wait for wait in launch("sh", "-c", script).waits if wait["class"] == "sleep"]
    assert sum(wait["count"] for wait in sleeps) >= 200
    for wait in sleeps:
        assert_calls(wait, CALLERS)


def test_each_wait_gets_the_name_of_its_time():
    plugins = [build("native/plugin.c", "-shared", "-fPIC", f"-DNAME={name}")
               for name in ("first", "second")]
    report = launch(build(ODD), "plugins", *plugins, build(CHAIN))
    assert len(set(re.findall(r"^at (\S+)", report.stdout, re.M))) == 1
    for name in ("first", "second"):
        wait = report.wait("sleep", name)
        assert wait["count"] == 1
        assert_calls(wait, [name, "run", "in_plugins", "main"])
    assert_lines(report.wait("sleep", "inner"))


def test_a_deleted_program_keeps_its_names():
    directory = copy_of(named("deleted"))
    process = start(directory / "program", 1000)
    sh(f"rm program; cp {named('other')} program", directory)
    attach(process, duration="300ms").wait("sleep", "deleted")


@pytest.mark.slow
def test_one_path_in_two_mount_namespaces():
    program = copy_of(named("outside")) / "program"
    inside = f"mount --bind {named('inside')} {program}; exec {program}"
    both = [start(program, 1000), start("unshare", "--mount", "sh", "-ec", inside + " 1000")]
    for process, name in zip(both, ("outside", "inside")):
        attach(process, duration="300ms").wait("sleep", name)
    launch("unshare", "--mount", "sh", "-ec", inside + " 25").wait("sleep", "inside")


def test_a_program_on_overlayfs():
    directory = scratch()
    script = (f"cd {directory}; mkdir upper merged; mount -t tmpfs none upper; "
              f"mount -t overlay none -o lowerdir=upper:{copy_of(build(CHAIN))} merged; "
              "exec merged/program")
    assert_lines(launch("unshare", "--mount", "sh", "-ec", script).wait("sleep", "inner"))


@pytest.mark.slow
def test_late_perf_map_entry_in_a_namespace():
    directory = copy_of(build(ODD, "-static", "-Wl,--no-fatal-warnings"))
    (directory / "tmp").mkdir()
    report = launch("unshare", "--pid", "--fork", "chroot", directory, "/program", "generated")
    assert (directory / "tmp" / "perf-1.map").exists()
    assert_calls(report.wait("sleep"), ["nap", "compiled_1", "in_generated", "main"])


@pytest.mark.slow
def test_cxx_site_is_outside_the_standard_library():
    site = launch(build("native/queue.cc")).wait("sleep")["site"]
    assert site["function"] == "shop::Queue<int>::wait"
    assert site["line"] == marked_line("native/queue.cc", "wait")


@pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0"])
@pytest.mark.slow
def test_rust_site_is_outside_the_standard_library(flags):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    directory = scratch()
    sh(f"rustc -O -g {flags} {WORKLOADS}/native/queue.rs", directory)
    site = launch(directory / "queue").wait("sleep")["site"]
    assert site["function"] == "queue::shop::wait"
    assert site["line"] == marked_line("native/queue.rs", "wait")


def test_kernel_frames_need_no_kallsyms():
    hidden = ["unshare", "--mount", "sh", "-ec",
              'sed "s/^[0-9a-f]*/0000000000000000/" /proc/kallsyms >"$0"; '
              'mount --bind "$0" /proc/kallsyms; exec "$@"', scratch() / "kallsyms"]
    names = functions(launch(build(CHAIN), under=hidden).wait("sleep"), "kernel")
    with open("/proc/kallsyms") as kallsyms:
        assert set(names) <= {line.split()[2].partition(".")[0] for line in kallsyms}
    assert any("nanosleep" in name for name in names)


def test_a_thousand_frames_are_whole():
    wait = launch(build(ODD), "deep", 1000).wait("sleep")
    assert_calls(wait, ["nap", *["recurse"] * 1000, "in_deep", "main"])


def test_a_deeper_stack_keeps_its_leaf_and_is_marked():
    wait = launch(build(ODD), "deep", 20000).wait("sleep")
    assert_calls(wait, ["nap", "recurse"])
    assert native(wait)[-2:] == ["recurse", "[stack cut]"]


def test_a_frame_chain_that_refers_to_itself_is_marked():
    names = native(launch(build(ODD), "looped").wait("sleep"))
    assert names[names.index("nap"):][:2] == ["nap", "[generated code]"]
    assert names[-1] == "[no unwind information]"
    assert len(names) < 10


@pytest.mark.quick_once
@pytest.mark.parametrize("mode, leaf", [
    ("signal", "handler"), ("vfork", "vfork"), ("popen", "popen"), ("vdso", "clock_gettime")])
def test_unusual_frames_lead_to_main(mode, leaf):
    report = launch(build(ODD), mode)
    waits = [wait for wait in report.waits if leaf in functions(wait)]
    assert waits, report
    for wait in waits:
        assert_calls(wait, [f"in_{mode}", "main"])
        assert not markers(wait)
