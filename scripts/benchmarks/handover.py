"""What a tracer adds to one hand-over between threads, with its own CPU time."""
import statistics
import subprocess
import time

from bench_support import (CPUS, Settings, ask, built, cpu_ns, on_cpu, print_heading, print_row,
                           running, spread)
from tracers import OFFCPUTIME, OURS, PERF, SWITCH_HOOKS, Tracer, empty_hooks, tracing

# Name, threads, stack depth, and whether another process is the one traced.
ROWS = [("2 threads", 2, 20, False), ("64 threads", 64, 20, False), ("256 threads", 256, 20, False),
        ("200 frames deep", 2, 200, False), ("an untraced process", 2, 20, True)]
# offcpu looks for event loops at first, on every system call.
SETTLE_S = 0.5


def added_ns(ring: "subprocess.Popen[str]", tracer: Tracer, pid: int) -> tuple[float, float]:
    """Between two untraced measurements, so that a drifting machine cancels out."""
    before = ask(ring)[0]
    with tracing(tracer, pid, CPUS[0]) as trace:
        trace.wait(SETTLE_S)
        own_before = cpu_ns(trace.pid)
        traced, count = ask(ring)
        own = (cpu_ns(trace.pid) - own_before) / count
    time.sleep(0.3)
    untraced = (before + ask(ring)[0]) / 2
    return traced + own - untraced, untraced


def measure(settings: Settings) -> None:
    tracers = [OURS, OFFCPUTIME, PERF, empty_hooks("empty hooks", *SWITCH_HOOKS)]
    print_heading("ns added to a hand-over", "untraced", *(tracer.name for tracer in tracers),
                  "offcputime / offcpu")
    for name, threads, depth, bystander in ROWS:
        added: dict[Tracer, list[float]] = {tracer: [] for tracer in tracers}
        untraced = []
        with running(on_cpu(CPUS[-1], built("ring.c"), threads, depth)) as ring, \
                running(["cat"]) as other:
            for _ in range(settings.rounds):
                for tracer in (each for each in tracers if settings.wants(name, each.name)):
                    cost, base = added_ns(ring, tracer, other.pid if bystander else ring.pid)
                    added[tracer].append(cost)
                    untraced.append(base)
        if not untraced:
            continue
        ratio = "-"
        if added[OURS] and added[OFFCPUTIME]:
            ratio = f"{statistics.median(added[OFFCPUTIME]) / statistics.median(added[OURS]):.1f}"
        print_row([name, f"{statistics.median(untraced):,.0f}", *map(spread, added.values()),
                   ratio])
