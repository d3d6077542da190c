"""offcpu alone: its memory over time, its cost on very large targets, and its sampling error."""
import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any, Optional

import servers
from bench_support import (OFFCPU, SCRATCH, Settings, built, print_heading, print_row, read_line,
                           running, spread)
from tracers import OURS, tracing

MB = 1e6


def sum_of(key: str, text: str) -> int:
    return sum(map(int, re.findall(rf"^{key}:\s*(\d+)", text, re.MULTILINE)))


def memory(settings: Settings) -> None:
    """The ring is both mapped and a map, so the sum counts it more than once."""
    print_heading("MB, on nginx under wrk", "resident", "of it private", "BPF maps and programs")
    with servers.nginx() as nginx, tracing(OURS, nginx.pid) as trace:
        began = time.monotonic()
        for share in 0.02, 0.1, 0.25, 0.5, 0.75, 1:
            trace.wait(began + 60 * settings.minutes * share - time.monotonic())
            status = Path(f"/proc/{trace.pid}/status").read_text()
            objects = ""
            for descriptor in Path(f"/proc/{trace.pid}/fdinfo").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    objects += descriptor.read_text()
            print_row([f"after {time.monotonic() - began:.0f} s",
                       f"{1024 * sum_of('VmRSS', status) / MB:.1f}",
                       f"{1024 * sum_of('RssAnon', status) / MB:.1f}",
                       f"{sum_of('memlock', objects) / MB:.1f}"])


class Report:
    """A JSON report that is being taken."""

    def __init__(self, name: str, *arguments: object):
        self.path = SCRATCH / f"{name}.json"
        self.process = subprocess.Popen([OFFCPU, "report", "-o", self.path, *map(str, arguments)])
        self.cpu_s = self.peak_mb = 0.0

    def result(self) -> Any:
        _, status, usage = os.wait4(self.process.pid, 0)
        assert status == 0
        self.cpu_s, self.peak_mb = usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss / MB
        return json.loads(self.path.read_text())


def worst_imbalance_ns(report: Any) -> int:
    return int(max(abs(thread["on_cpu_ns"] + thread["runqueue_ns"] + thread["blocked_ns"]
                       - thread["wall_ns"]) for thread in report["threads"]))


def growth(settings: Settings) -> None:
    print_heading("a window of 5 s", "threads seen", "worst imbalance, ns", "events lost",
                  "CPU seconds", "peak MB")
    for kind, label, sizes, stack_rate in [
        ("threads", "threads", (1000, 10_000), 500),
        ("forks", "processes a second", (100, 1000), 500),
        ("stacks", "distinct stacks", (10_000, 100_000), 1_000_000),
    ]:
        for size in (size for size in sizes if settings.wants(f"{size} {label}", "offcpu")):
            with running([built("crowd.c"), kind, size]) as crowd:
                read_line(crowd)
                report = Report("scale", "-p", crowd.pid, "-d", 5, "--stack-rate", stack_rate)
                result = report.result()
            print_row([f"{size:,} {label}", f"{len(result['threads']):,}",
                       worst_imbalance_ns(result), result["quality"]["lost_events"],
                       f"{report.cpu_s:.2f}", f"{report.peak_mb:.0f}"])


def rates(report: Any) -> dict[tuple[str, Optional[int]], float]:
    return {(finding["class"], finding["site"]["line"] if finding["class"] != "runqueue" else None):
            finding["total_ns"] / report["window_ns"] for finding in report["findings"]}


def sampling(settings: Settings) -> None:
    """Two reports at once on one workload: the default, and one that takes every stack."""
    errors: dict[tuple[str, Optional[int]], list[float]] = {}
    shares = {}
    with running([built("crowd.c"), "mixed", 4]) as mixed:
        read_line(mixed)
        for _ in range(settings.rounds):
            reports = [Report("sampled", "-p", mixed.pid)]
            # Hooks run in the order of attaching: behind the other's, every wait would be longer.
            time.sleep(0.5)
            reports.append(Report("all", "-p", mixed.pid, "--stack-rate", 1_000_000))
            sampled, truth = (rates(report.result()) for report in reports)
            for key, rate in truth.items():
                shares[key] = rate / sum(truth.values())
                if shares[key] >= 0.05:
                    errors.setdefault(key, []).append(100 * abs(sampled.get(key, 0) / rate - 1))
    print_heading("finding, in a window of 10 s", "share", "% of error", "at worst")
    for key, values in errors.items():
        print_row([f"{key[0]} at line {key[1]}" if key[1] else key[0], f"{shares[key]:.0%}",
                   spread(values, ".1f"), f"{max(values):.1f}"])
