"""Comparing an interpreter's frames in a report with those that it printed itself."""
import json

import pytest

from harness import attach, frames, functions, start

MAX_FRAMES = 512


def slow_after_first(builds):
    """Parameters of which only the first is in the quick run."""
    return [pytest.param(name, marks=[pytest.mark.slow] * bool(index))
            for index, name in enumerate(builds)]


def language_stack(wait, kind):
    """[function, file, line] for each frame of one language, but for builtins."""
    return [[frame["function"], frame["file"], frame["line"]] for frame in frames(wait, kind)
            if frame["file"]]


def printed_stacks(output):
    """The stacks in a workload's `stack [SCENE, FRAMES]` lines, by scene."""
    return dict(json.loads(line.removeprefix("stack ")) for line in output.splitlines()
                if line.startswith("stack "))


def open_scenes(*command, **options):
    """Leaves a workload waiting in each of its scenes; returns the report and their stacks."""
    target = start(*command, "open", **options)
    stacks = {}
    for _ in range(int(target.ready)):
        target.send()
        stacks.update([json.loads(target.expect("stack "))])
    return attach(target, duration="200ms"), stacks


def wait_with_stack(report, language, stack):
    """The heaviest wait at stack[0], which must have all of `stack`, or its start and a marker."""
    kind = language.lower()
    near = [wait for wait in report.waits if language_stack(wait, kind)[:1] == stack[:1]]
    assert near, f"no wait is at {stack[0]}:\n{report!r}"
    wait = max(near, key=lambda wait: wait["total_ns"])
    seen = language_stack(wait, kind)
    cut = len(stack) > MAX_FRAMES
    # In Lua a builtin takes one place, and the last frame kept has no caller to name it.
    compared = slice(MAX_FRAMES - 2 if cut else None)
    assert seen[compared] == stack[compared]
    assert (f"[{language} stack cut]" in functions(wait)) == cut
    assert f"[unreadable {language} frame]" not in functions(wait)
    return wait


def site_of(wait):
    """The [file, line] of a wait's site."""
    return [wait["site"]["file"], wait["site"]["line"]]


def notices_with(report, text):
    """How many of a report's notices hold `text`."""
    return sum(text in notice for notice in report["quality"]["notices"])
