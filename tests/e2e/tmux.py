"""offcpu in a tmux server of its own, started from an interactive shell as a user would."""
import re
import shlex
import subprocess
import time

import pytest

from harness import OFFCPU, PATIENCE, scratch, start
from servers import children, wait_until

PROMPT = "shell>"


class Screen:
    """A terminal in which `offcpu top ARGUMENTS` has been typed."""

    def __init__(self, *arguments, size=(80, 24), env=None, before=""):
        self.directory = scratch()
        self._socket = self.directory / "tmux"
        self.server = start("tmux", "-u", "-f", "/dev/null", "-S", self._socket, "-D", ready=None)
        wait_until(self._socket.exists, "tmux to listen")
        settings = {"TERM": "tmux-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": "", "HISTFILE": "",
                    "PS1": PROMPT, **(env or {})}
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", self.directory, "env",
                  *(f"{name}={value}" for name, value in settings.items()), "dash", "-i")
        self.wait(PROMPT)
        self._modes = self.modes()
        self.type(before + shlex.join(map(str, [OFFCPU, "top", *arguments])) + "\n")

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-S", self._socket, *map(str, words)], check=True,
                              stdout=subprocess.PIPE, encoding="utf-8").stdout

    def variable(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    @property
    def pid(self):
        """offcpu's."""
        return children(int(self.variable("pane_pid")))[0]

    def press(self, *keys):
        """Keys by tmux's names for them."""
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def text(self, escapes=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if escapes else []))

    def wait(self, *patterns, without=None, escapes=False):
        """The text of the screen, once it holds every pattern and not the one in `without`."""
        deadline = time.monotonic() + PATIENCE
        while True:
            text = self.text(escapes)
            if all(re.search(pattern, text, re.M) for pattern in patterns) and not (
                    without and re.search(without, text, re.M)):
                return text
            if time.monotonic() > deadline:
                pytest.fail(f"waited for {patterns} without {without!r}, and saw:\n{text}")
            time.sleep(0.05)

    def modes(self):
        """All that a full-screen program changes, and must put back."""
        line = subprocess.check_output(["stty", "-g", "-F", self.variable("pane_tty")])
        return [line, *map(self.variable, ["alternate_on", "cursor_flag", "keypad_cursor_flag"])]

    def back_in_shell(self):
        """Checks that the terminal is as it was, and returns offcpu's status."""
        self.wait(PROMPT + "$")
        assert self.modes() == self._modes
        self.type("echo status=$?.\n")
        return int(re.findall(r"status=(\d+)\.", self.wait(r"status=\d+\.\n" + PROMPT + "$"))[-1])
