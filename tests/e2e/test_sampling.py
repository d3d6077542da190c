"""Estimates, against how often a program really did each thing."""
import random
import statistics

import pytest

from harness import PYTHON, launch, scratch
from toolchains import build, conda_prefix

LINES, TIMES = 8, 300

# For each language: a program, with its first nap on line 2; one nap; and how to run it.
C = ("#include <unistd.h>\n{naps}\nint main(void) {{ {calls} }}",
     "__attribute__((noipa)) int nap{}(void) {{ return usleep(1200) + 1; }}",
     lambda path: [build(path)])
PYTHON_TEXT = "import time\n{naps}\n{calls}", "def nap{}(): time.sleep(0.0012)"
PROGRAMS = {
    "naps.c": C,
    "naps.py": (*PYTHON_TEXT, lambda path: [PYTHON, path]),
    "newest.py": (*PYTHON_TEXT, lambda path: [conda_prefix("python=3.15") / "bin/python3", path]),
    "naps.pl": ("\n{naps}\n{calls}", "sub nap{} {{ select(undef, undef, undef, 0.0012); }}",
                lambda path: ["perl", path]),
}


def errors_of_counts(name, calls):
    program, nap, command = PROGRAMS[name]
    path = scratch() / name
    path.write_text(program.format(naps="\n".join(map(nap.format, range(LINES))), calls=calls))
    report = launch(*command(path), arguments=["--stack-rate", 200])
    sleeps = [wait for wait in report.waits if wait["class"] == "sleep"]
    assert sorted(wait["site"]["line"] for wait in sleeps) == list(range(2, 2 + LINES)), report
    assert all(wait["estimated"] for wait in sleeps)
    return [wait["count"] / TIMES - 1 for wait in sleeps]


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_waits_that_differ_only_in_their_line_are_not_left_to_chance(name):
    order = list(range(LINES)) * TIMES
    random.Random(1).shuffle(order)
    if name.endswith(".c"):
        # One call for all, as each return address would be a place of its own.
        naps = ", ".join(f"nap{number}" for number in range(LINES))
        calls = (f"int (*naps[])(void) = {{ {naps} }}; "
                 f'for (const char *at = "{"".join(map(str, order))}"; *at; at++) '
                 "naps[*at - '0']();")
    else:
        calls = "".join(f"nap{number}();" for number in order)
    errors = errors_of_counts(name, calls)
    # Chance would leave about 8%.
    assert statistics.fmean(error ** 2 for error in errors) ** 0.5 < 0.035, errors
