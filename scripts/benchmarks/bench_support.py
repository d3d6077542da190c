"""What every benchmark uses: workloads, processes, figures and tables."""
import contextlib
import functools
import os
import re
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = Path(__file__).resolve().parent / "workloads"
OFFCPU = os.environ.get("OFFCPU", str(ROOT / "build" / "offcpu"))
CPUS = sorted(os.sched_getaffinity(0))

_scratch = tempfile.TemporaryDirectory(prefix="offcpu-bench-", dir="/var/tmp")
SCRATCH = Path(_scratch.name)
SCRATCH.chmod(0o755)


class Settings(NamedTuple):
    rounds: int
    minutes: float
    only: str

    def wants(self, row: str, tool: str) -> bool:
        return bool(re.search(self.only, f"{row}/{tool}"))


def on_cpu(cpu: int, *command: object) -> list[str]:
    return ["taskset", "-c", str(cpu), *map(str, command)]


@contextlib.contextmanager
def running(command: Sequence[object], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A program in a process group of its own, which is ended on the way out."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    with subprocess.Popen([str(word) for word in command], text=True, start_new_session=True,
                          **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    line = process.stdout.readline()
    if not line:
        raise SystemExit(f"{process.args!r} ended early")
    return line


def ask(process: "subprocess.Popen[str]", question: str = "") -> list[float]:
    """Sends a program a line, and returns the numbers that it answers with."""
    assert process.stdin
    print(question, file=process.stdin, flush=True)
    return [float(word) for word in read_line(process).split()]


@functools.cache
def built(name: str, *libraries: str) -> Path:
    program = SCRATCH / Path(name).stem
    if name.endswith(".go"):
        subprocess.run(["/usr/bin/go", "build", "-o", program, WORKLOADS / name], check=True)
    else:
        # With -Og, calls on different lines stay apart.
        subprocess.run(["cc", "-Og", "-g", "-D_GNU_SOURCE", "-pthread", WORKLOADS / name,
                        "-o", program, *libraries], check=True)
    return program


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def spread(values: Sequence[float], form: str = ",.0f", unit: str = "") -> str:
    if not values:
        return "-"
    text = f"{statistics.median(values):{form}}{unit}"
    if len(values) < 3:
        return text
    low, _, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{text} ({low:{form}} to {high:{form}})"


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print_row(cells)
    print("|" + "---|" * len(cells))
