"""The demonstration, and the script that boots other kernels."""
import subprocess

import pytest

from harness import PATIENCE, ROOT, Report, functions, scratch


def script(name, *arguments, **options):
    return subprocess.run([ROOT / "scripts" / name, *arguments], capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, timeout=5 * PATIENCE, **options)


@pytest.mark.slow
def test_demo_finds_both_faults_of_its_service():
    done = script("demo", "--format", "json")
    assert done.returncode == 0, done.stderr
    report = Report(done.stdout)
    assert report["verdict"]["kind"] == "blocked"
    assert report["findings"][0]["class"] == "network"
    assert report["findings"][0]["site"]["function"] == "fetch_price"
    assert "make_receipt_id" in functions(report.finding("pipe"))


@pytest.mark.slow
def test_guest_passes_on_output_and_status_and_discards_writes():
    directory = scratch()
    done = script("guest", "6.1", "sh", "-c",
                  'echo "$0" >new && pwd && cat new && ls /sys/class/net; echo oops >&2; exit 7',
                  "a 'b'", cwd=directory)
    assert (done.returncode, done.stdout) == (7, f"{directory}\na 'b'\nlo\n"), done.stderr
    assert done.stderr.endswith("oops\n")
    assert not list(directory.iterdir())


@pytest.mark.slow
def test_guest_has_a_time_limit():
    done = script("guest", "-t", "1", "6.1", "sleep", "100")
    assert done.returncode == 124
    assert "within 1 s" in done.stderr
