"""Runs the C unit tests under pytest, and ends the run with one count of all tests."""
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parents[1] / "build" / "unit"


def pytest_collect_file(file_path, parent):
    if file_path.match("unit/test_*.c"):
        return UnitProgram.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as slow the later cases of a `quick_once` test, and unit tests under /slow/."""
    seen = set()
    for item in items:
        test = item.nodeid.partition("[")[0]
        if (test in seen and item.get_closest_marker("quick_once")
                or isinstance(item, UnitCase) and "/slow/" in item.name):
            item.add_marker("slow")
        seen.add(test)


class UnitProgram(pytest.File):
    """A g_test program that `make unit` has built."""

    def run(self, *arguments):
        done = subprocess.run([PROGRAMS / self.path.stem, *arguments], cwd=PROGRAMS.parents[1],
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              errors="replace", timeout=300)
        if done.returncode:
            pytest.fail(f"exit status {done.returncode}\n{done.stdout}", pytrace=False)
        return done.stdout.splitlines()

    def collect(self):
        cases = [line for line in self.run("-l") if line.startswith("/")]
        assert cases, f"{self.path.name} has no tests"
        return [UnitCase.from_parent(self, name=case) for case in cases]


class UnitCase(pytest.Item):
    def runtest(self):
        results = [line for line in self.parent.run("--tap", "-p", self.name)
                   if line.startswith("ok ")]
        assert results, f"{self.name} did not run"
        _, skipped, reason = results[0].partition("# SKIP")
        if skipped:
            pytest.skip(reason.strip())

    def reportinfo(self):
        return self.path, 0, self.name


def pytest_unconfigure(config):
    terminal = config.pluginmanager.get_plugin("terminalreporter")

    def tests(*outcomes):
        return {report.nodeid for outcome in outcomes for report in terminal.stats.get(outcome, [])}

    failed = tests("failed", "error")
    skipped = tests("skipped", "xfailed")
    terminal.write_line(f"{len(tests('passed') - failed)} passed, {len(failed)} failed"
                        + (f", {len(skipped)} skipped" if skipped else ""))
