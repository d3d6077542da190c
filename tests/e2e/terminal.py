"""offcpu on a terminal, where its progress line tells a test that the window has opened."""
import fcntl
import os
import pty
import re
import select
import struct
import termios

import pytest

from harness import OFFCPU, PATIENCE, Process, Report, offcpu, scratch


def _open_terminal():
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    return open(ours, "rb", buffering=0), open(theirs, "wb", buffering=0)


def _read(terminal):
    if not select.select([terminal], [], [], PATIENCE)[0]:
        pytest.fail(f"offcpu printed nothing for {PATIENCE} s")
    try:
        return terminal.read(1 << 16).decode(errors="replace")
    except OSError:  # The other end was closed.
        return ""


def _read_all(terminal):
    with terminal:
        return "".join(iter(lambda: _read(terminal), ""))


def on_terminal(*arguments, env=None):
    """What the tool, which must succeed, prints when its standard output is a terminal."""
    ours, theirs = _open_terminal()
    with theirs:
        done = offcpu(*arguments, stdout=theirs,
                      env={"TERM": "xterm", "NO_COLOR": "", **(env or {})})
    assert done.returncode == 0, done.stderr
    return _read_all(ours)


class Watch:
    """A report that is being taken; it has started when the constructor returns.

    The target is a Process, or a list of the arguments that name one.
    """

    def __init__(self, target, *arguments, duration="100s"):
        self._path = scratch() / "report.json"
        self._terminal, theirs = _open_terminal()
        target = target if isinstance(target, list) else ["-p", target.pid]
        with theirs:
            self.tool = Process([OFFCPU, "report", *target, "-d", duration, "--format",
                                 "json", "-o", self._path, *arguments], stderr=theirs)
        self.progress = ""
        while "\r" not in self.progress.replace("\r\n", "\n"):
            text = _read(self._terminal)
            assert text, f"offcpu ended before tracing: {self.progress}"
            self.progress += text

    def await_progress(self, pattern):
        while not re.search(pattern, self.progress):
            text = _read(self._terminal)
            assert text, f"offcpu ended before saying {pattern!r}: {self.progress}"
            self.progress += text

    def result(self, signal=None):
        """The report, when the window ends by itself or by this signal."""
        if signal:
            os.kill(self.tool.pid, signal)
        stderr = self.progress + _read_all(self._terminal)
        assert self.tool.wait() == 0, stderr
        return Report(self._path.read_text(), stderr=stderr)
