"""Starting workloads, running offcpu on them and reading its reports.

Whatever a test starts through this module is ended when the test does (see conftest.py).
"""
import functools
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
OFFCPU = Path(os.environ.get("OFFCPU", ROOT / "build" / "offcpu")).resolve()
# Debian's own, whatever comes first on PATH.
PYTHON = "/usr/bin/python3"
MS = 1_000_000
SECOND = 1000 * MS
# Only a bound on hangs, in seconds; wide enough for an emulated machine.
PATIENCE = 120

running = []


@functools.lru_cache(maxsize=None)
def _scratch_root():
    root = tempfile.TemporaryDirectory(prefix="offcpu-test-")
    os.chmod(root.name, 0o755)
    return root


def scratch():
    """A new directory that any user may read, removed at the end of the run."""
    path = Path(tempfile.mkdtemp(dir=_scratch_root().name))
    path.chmod(0o755)
    return path


def _environment(extra):
    # Under `sudo scripts/test`, offcpu would otherwise launch workloads as the calling user.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
    return {**inherited, "PYTHONDONTWRITEBYTECODE": "1", **(extra or {})}


class Process:
    """A program in a process group of its own, whose output is read line by line."""

    def __init__(self, command, env=None, **popen):
        self.command = [str(word) for word in command]
        self.popen = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            errors="replace", env=_environment(env), start_new_session=True, **popen)
        self.pid = self.popen.pid
        self.ready = None
        self._lines = queue.Queue()
        running.append(self)
        threading.Thread(target=self._read_lines, daemon=True).start()

    def _read_lines(self):
        with self.popen.stdout as output:
            for line in output:
                self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    def expect(self, prefix=""):
        """Waits for a line that starts with `prefix`, and returns the rest of it."""
        while True:
            try:
                line = self._lines.get(timeout=PATIENCE)
            except queue.Empty:
                pytest.fail(f"{self.command} did not print {prefix!r} in {PATIENCE} s")
            if line is None:
                pytest.fail(f"{self.command} ended without printing {prefix!r}")
            if line.startswith(prefix):
                return line[len(prefix):].strip()

    def send(self, line=""):
        """Writes a line to the program's standard input."""
        self.popen.stdin.write(line + "\n")
        self.popen.stdin.flush()

    def wait(self):
        """Waits for the program to exit, and returns its status."""
        return self.popen.wait(PATIENCE)

    def stop(self):
        """Ends the program and all that it started."""
        if self not in running:
            return
        running.remove(self)
        try:
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        self.wait()
        self.popen.stdin.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()


def start(*command, ready="ready", env=None, **popen):
    """Starts a workload and waits for its `ready` line (None: do not wait).

    The rest of that line is in the result's `ready`.
    """
    process = Process(command, env, **popen)
    if ready is not None:
        process.ready = process.expect(ready)
    return process


def offcpu(*arguments, env=None, under=(), **popen):
    """Runs the tool to its end, through the command `under` if given; returns what it did."""
    command = [str(word) for word in (*under, OFFCPU, *arguments)]
    popen = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
             **popen}
    with subprocess.Popen(command, text=True, errors="replace", env=_environment(env),
                          start_new_session=True, **popen) as process:
        try:
            stdout, stderr = process.communicate(timeout=PATIENCE)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


class Report(dict):
    """A JSON report that has passed the accounting invariant."""

    def __init__(self, text, stdout="", stderr=""):
        super().__init__(json.loads(text))
        self.stdout = stdout
        self.stderr = stderr
        assert self["schema"] == 1
        assert self["threads"], "the report has no threads"
        for thread in self["threads"]:
            self._check_accounting(thread)

    def _check_accounting(self, thread):
        parts = [thread[key] for key in ("on_cpu_ns", "runqueue_ns", "blocked_ns")]
        assert min(parts) >= 0, thread
        assert sum(parts) == pytest.approx(thread["wall_ns"], rel=0.001, abs=MS), thread
        assert thread["wall_ns"] <= self["window_ns"] + MS, thread
        assert 0 <= thread["idle_ns"] <= thread["blocked_ns"], thread

    def __repr__(self):
        rows = [f"verdict: {self['verdict']}"]
        for section in ("findings", "idle"):
            for wait in self.get(section, [])[:8]:
                rows.append(f"{section}: {wait['class']} {wait['resource']!r} "
                            f"{wait['total_ns'] / MS:.1f} ms x{wait['count']} "
                            f"{wait.get('reason', '')} {functions(wait)}")
        return "\n".join(rows)

    @property
    def waits(self):
        """Findings, then idle waits."""
        return self["findings"] + self["idle"]

    def finding(self, wait_class=None, function=None, among=None):
        """The heaviest finding of a class, with a function in its stack; there must be one."""
        for wait in self["findings"] if among is None else among:
            if wait_class in (None, wait["class"]) and function in (None, *functions(wait)):
                return wait
        pytest.fail(f"no finding of class {wait_class or 'any'} in {function or 'any function'}:\n"
                    f"{self!r}")

    def wait(self, wait_class=None, function=None):
        """Like `finding`, but an idle wait will do."""
        return self.finding(wait_class, function, among=self.waits)

    def thread(self, **keys):
        """The one thread with these values, as in thread(name="worker") or thread(tid=7)."""
        matches = [thread for thread in self["threads"] if keys.items() <= thread.items()]
        assert len(matches) == 1, f"{len(matches)} threads match {keys} in {self['threads']}"
        return matches[0]


def frames(finding, kind=None):
    """A finding's frames, innermost first; only those of one kind if given."""
    return [frame for frame in finding["stack"] if kind in (None, frame["kind"])]


def functions(finding, kind=None):
    """The function names of `frames`."""
    return [frame["function"] for frame in frames(finding, kind)]


def report(*arguments, **options):
    """Runs `offcpu report` with these arguments, which must succeed."""
    done = offcpu("report", "--format", "json", *arguments, **options)
    assert done.returncode == 0, f"offcpu exited with {done.returncode}: {done.stderr}"
    return Report(done.stdout, stderr=done.stderr)


def attach(target, *arguments, duration="1s", **options):
    """The report on a running Process or pid."""
    return report("-p", getattr(target, "pid", target), "-d", duration, *arguments, **options)


def launch(*command, arguments=(), status=0, **options):
    """The report on a command that offcpu starts; the command's own output is in `stdout`."""
    path = scratch() / "report.json"
    done = offcpu("report", "--format", "json", "-o", path, *arguments, "--", *command, **options)
    assert done.returncode == status, f"offcpu exited with {done.returncode}: {done.stderr}"
    return Report(path.read_text(), done.stdout, done.stderr)


def marked_line(source, marker):
    """The number of the one line with the comment `mark: MARKER` in a file under WORKLOADS."""
    lines = (WORKLOADS / source).read_text().splitlines()
    numbers = [number for number, line in enumerate(lines, 1)
               if line.partition("mark: ")[2].split()[:1] == [marker]]
    assert len(numbers) == 1, f"{source} has {len(numbers)} lines with `mark: {marker}`"
    return numbers[0]
