"""Estimates, against how often a program really did each thing."""
import random
import statistics

import pytest

from harness import MS, PYTHON, launch, scratch
from toolchains import build, conda_python

LINES, TIMES = 8, 300
NAPS = ", ".join(f"nap{number}" for number in range(LINES))

# For each: a program whose naps begin on line 2 and are taken in a given order; a nap; its command.
IN_PYTHON = ("import threading, time\n{naps}\n"
             f"for digit in '{{order}}': [{NAPS}][int(digit)]()")
SLEEP = "def nap{}(): time.sleep(0.0012)"
PROGRAMS = {
    "naps.c": ("#include <unistd.h>\n{naps}\n"
               f"int (*naps[])(void) = {{{{ {NAPS} }}}};\n"
               'int main(void) {{ for (char *at = "{order}"; *at; at++) naps[*at - 48](); }}',
               "__attribute__((noipa)) int nap{}(void) {{ return usleep(1200) + 1; }}",
               lambda path: [build(path)]),
    "naps.py": (IN_PYTHON, SLEEP, lambda path: [PYTHON, path]),
    "oldest.py": (IN_PYTHON, SLEEP, lambda path: [conda_python("3.8"), path]),
    "newest.py": (IN_PYTHON, SLEEP, lambda path: [conda_python("3.15"), path]),
    "library.py": (IN_PYTHON, "def nap{}(): threading.Event().wait(0.0012)",
                   lambda path: [PYTHON, path]),
    "naps.pl": ("\n{naps}\n&{{'nap' . $_}}() for split //, '{order}';",
                "sub nap{} {{ select(undef, undef, undef, 0.0012); }}",
                lambda path: ["perl", path]),
    "naps.lua": ("ffi = require('ffi'); ffi.cdef('int usleep(int);')\n{naps}\n"
                 "for digit in ('{order}'):gmatch('.') do _G['nap' .. digit]() end",
                 "function nap{}() ffi.C.usleep(1200) end", lambda path: ["luajit", "-joff", path]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_waits_that_differ_only_in_their_line_are_not_left_to_chance(name):
    program, nap, command = PROGRAMS[name]
    order = [str(number) for number in range(LINES)] * TIMES
    random.Random(1).shuffle(order)
    path = scratch() / name
    path.write_text(program.format(naps="\n".join(map(nap.format, range(LINES))),
                                   order="".join(order)))
    report = launch(*command(path), arguments=["--stack-rate", 200])
    naps = [wait for wait in report.waits
            if wait["class"] in ("sleep", "lock") and wait["total_ns"] > TIMES * MS // 2]
    assert sorted(wait["site"]["line"] for wait in naps) == list(range(2, 2 + LINES)), report
    assert all(wait["estimated"] for wait in naps)
    errors = [wait["count"] / TIMES - 1 for wait in naps]
    # Chance would leave about 8%.
    assert statistics.fmean(error ** 2 for error in errors) ** 0.5 < 0.04, errors
