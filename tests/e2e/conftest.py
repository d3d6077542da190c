"""Ends what each test started, however the test itself ends."""
import pytest

pytest.register_assert_rewrite("harness", "languages")

import harness  # noqa: E402


def _stop_new_processes():
    earlier = list(harness.running)
    yield
    for process in reversed(list(harness.running)):
        if process not in earlier:
            process.stop()


@pytest.fixture(autouse=True)
def processes_of_test():
    yield from _stop_new_processes()


@pytest.fixture(autouse=True, scope="module")
def processes_of_module():
    yield from _stop_new_processes()
