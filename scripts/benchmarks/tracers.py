"""Running offcpu and its peers, each with its defaults."""
import contextlib
import functools
import os
import pty
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from bench_support import OFFCPU, SCRATCH, built, running

PATIENCE_S = 60


class Tracer(NamedTuple):
    name: str
    command: str  # for sh, with the target's pid as $1
    announcement: str  # what it prints on a terminal once it is tracing
    post_processing: str = "true"
    settle_s: float = 0.5  # until its cost is steady


PERF_DATA = SCRATCH / "perf.data"
# It settles after its first burst of stacks, the naming of their frames, and its search for loops.
OURS = Tracer("offcpu", f'exec "{OFFCPU}" report -p $1 -d 1h', "Watching", settle_s=2.5)
NO_LOOPS = OURS._replace(name="offcpu --stall 0", command=OURS.command + " --stall 0")
SWITCH_HOOKS = ("sched_switch", "sched_waking", "sched_exit_tp")
OFFCPUTIME = Tracer("offcputime", "exec /usr/sbin/offcputime -p $1", "")
# perf finds tracepoints in tracefs, which it gets a private mount of.
PERF = Tracer("perf", "exec unshare --mount sh -c 'mount -t tracefs none /sys/kernel/tracing; "
              f"exec perf record -v -e sched:sched_switch --call-graph dwarf -o {PERF_DATA} -p '$1",
              "mmap size", f"perf script -i {PERF_DATA}")


@functools.cache
def empty_hooks(name: str, *tracepoints: str) -> Tracer:
    """The least that any tracer on these tracepoints costs."""
    return Tracer(name, f"exec {built('empty_hooks.c', '-lbpf')} {' '.join(tracepoints)}", "ready")


@functools.cache
def py_spy() -> Optional[Tracer]:
    """From PATH, or from conda-forge where there is micromamba."""
    prefix = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "offcpu" / "py-spy"
    program = Path(shutil.which("py-spy") or prefix / "bin" / "py-spy")
    if not program.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "py-spy"],
                       stdout=subprocess.DEVNULL, check=True)
    if not program.exists():
        return None
    return Tracer("py-spy", f'exec "{program}" record --idle -p $1 -o {SCRATCH}/spy.svg',
                  "Sampling")


class Trace:
    """One run of a tracer, which has begun tracing when the constructor returns."""

    def __init__(self, tracer: Tracer, process: "subprocess.Popen[str]", terminal: int):
        self.tracer, self.process, self.terminal, self.pid = tracer, process, terminal, process.pid
        began, text = time.monotonic(), ""
        while not self._is_tracing(text):
            if process.poll() is not None or time.monotonic() > began + PATIENCE_S:
                raise SystemExit(f"{tracer.name} did not start: {text}")
            text += self._read(0.002)
        self.start_s = time.monotonic() - began

    def _read(self, timeout_s: float) -> str:
        with contextlib.suppress(OSError):  # The other end has been closed.
            if select.select([self.terminal], [], [], timeout_s)[0]:
                return os.read(self.terminal, 1 << 16).decode(errors="replace")
        return ""

    def _is_tracing(self, text: str) -> bool:
        if self.tracer.announcement:
            return self.tracer.announcement in text
        return Path(f"/proc/{self.pid}/wchan").read_text().endswith("nanosleep")

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)

    def finish(self) -> float:
        """Ends the window, and returns the seconds until the result is written."""
        began = time.monotonic()
        self.process.send_signal(signal.SIGINT)
        while self.process.poll() is None:
            self._read(0.001)
        subprocess.run(self.tracer.post_processing, shell=True, check=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.monotonic() - began


@contextlib.contextmanager
def tracing(tracer: Tracer, pid: int, cpu: Optional[int] = None) -> Iterator[Trace]:
    ours, theirs = pty.openpty()
    pinned = [] if cpu is None else ["taskset", "-c", cpu]
    with running([*pinned, "sh", "-c", tracer.command, "sh", pid], stdout=theirs,
                 stderr=theirs) as process:
        os.close(theirs)
        yield Trace(tracer, process, ours)
    os.close(ours)
    # Writing it out would disturb the next measurement.
    PERF_DATA.unlink(missing_ok=True)
