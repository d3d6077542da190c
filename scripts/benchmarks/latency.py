"""How long a user waits: from the start to tracing, and from the window's end to the result."""
import subprocess
from pathlib import Path

import servers
from bench_support import (SCRATCH, WORKLOADS, Settings, print_heading, print_row, read_line,
                           running, spread)
from tracers import OFFCPUTIME, OURS, PERF, tracing

WINDOW_S = 2
COPIES = 100


def large_program() -> Path:
    """Many copies of one unit full of templates, each of which the program's threads run in."""
    unit, program = SCRATCH / "unit.o", SCRATCH / "large"
    compiler = ["g++", "-O1", "-g", "-pthread"]
    subprocess.run([*compiler, "-c", WORKLOADS / "large.cc", "-o", unit], check=True)
    subprocess.run([*compiler, "-DMAIN", WORKLOADS / "large.cc", *[unit] * COPIES, "-o", program],
                   check=True)
    return program


def measure_target(settings: Settings, name: str, pid: int) -> None:
    for tracer in OURS, OFFCPUTIME, PERF:
        starts, ends = [], []
        for _ in range(min(settings.rounds, 3) if tracer is PERF else settings.rounds):
            if settings.wants(name, tracer.name):
                with tracing(tracer, pid) as trace:
                    trace.wait(WINDOW_S)
                    starts.append(1000 * trace.start_s)
                    ends.append(1000 * trace.finish())
        print_row([name, tracer.name, spread(starts), spread(ends)])


def measure(settings: Settings) -> None:
    print_heading(f"ms, for a window of {WINDOW_S} s", "tool", "start to tracing", "end to result")
    with servers.nginx() as nginx:
        measure_target(settings, "nginx", nginx.pid)
    with servers.python() as python:
        measure_target(settings, "Python", python.pid)
    program = large_program()
    with running([program]) as large:
        read_line(large)
        measure_target(settings, f"C++, {program.stat().st_size / 1e6:.0f} MB", large.pid)
