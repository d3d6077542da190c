"""Many stacks, many files and a huge one are all named, within bounds."""
import collections
import os
import re

import pytest

from harness import PYTHON, WORKLOADS, launch, marked_line, offcpu, scratch
from toolchains import build

pytestmark = pytest.mark.slow

CHAIN = "native/chain.c"
MEMORY_BUDGET_MB = 64


def sleeps(*command):
    """The command's output, and each stack that it slept on with its microseconds."""
    path = scratch() / "folded"
    done = offcpu("report", "--format", "folded", "-o", path, "--stack-rate", 100_000, "--",
                  *command)
    assert done.returncode == 0, done.stderr
    rows = [line.rsplit(" ", 1) for line in path.read_text().splitlines()]
    return done.stdout, [(stack, int(us)) for stack, us in rows if ";[sleep" in stack]


def test_no_time_moves_between_twenty_thousand_stacks():
    output, stacks = sleeps(build("native/paths.c"), 20_000)
    own_clock = dict(map(int, line.split()) for line in output.splitlines())
    measured = collections.Counter()
    for stack, us in stacks:
        bits = re.findall(r";(zero|one)\b", stack)
        measured[sum((bit == "one") << place for place, bit in enumerate(bits))] += us
    # A thread that is preempted until its timer has fired does not sleep.
    assert len(measured) > 19_800
    for number, us in measured.items():
        assert us <= own_clock[number] + 2
    for number in range(1000, 20_001, 1000):
        assert measured[number] > 10_000


def test_five_thousand_deleted_programs_are_named_and_let_go():
    output, stacks = sleeps(PYTHON, WORKLOADS / "native/many_programs.py",
                            build(CHAIN, "-DINNER=name_0000"), scratch(), 5000)
    pairs = {re.search(r"program(\d+).*;name_(\d+)", stack) for stack, _ in stacks}
    assert {(int(pair[1]), int(pair[2])) for pair in pairs if pair} == {
        (number, number) for number in range(5000)}
    descriptors, deleted_files = map(int, output.split())
    assert descriptors < 100 + 4 * os.cpu_count()
    assert deleted_files < 200


# Half a million functions, and 250 compilation units of 4 MB that describe nothing.
BALLAST = r"""
.macro function
ballast_with_a_name_as_long_as_templates_make_them_in_large_programs_\@: ret
.type ballast_with_a_name_as_long_as_templates_make_them_in_large_programs_\@, @function
.endm
.rept 500000
function
.endr
.section .debug_abbrev
abbreviations: .byte 1, 0x11, 0, 0, 0, 0
.section .debug_info
.rept 250
.long 8 + (4 << 20); .short 4; .long abbreviations; .byte 8, 1; .skip 4 << 20
.endr
.section .note.GNU-stack
"""
PRINT_PEAK = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
              "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")


def test_memory_does_not_grow_with_a_gigabyte_binary():
    ballast = scratch() / "ballast.s"
    ballast.write_text(BALLAST)
    program = build(CHAIN, ballast, "-fno-integrated-as", "-fuse-ld=lld", compiler="clang")
    try:
        assert program.stat().st_size > 10**9
        report = launch(program, under=[PYTHON, "-c", PRINT_PEAK])
    finally:
        program.unlink()
    assert report.wait("sleep", "inner")["site"]["line"] == marked_line(CHAIN, "nap")
    assert int(report.stdout.split()[-1]) < MEMORY_BUDGET_MB << 10
