"""Debug files are downloaded only on request, and only for so long."""
import functools
import http.server
import select
import socket
import subprocess
import threading

import pytest

from harness import attach, functions, launch, marked_line, offcpu, scratch, start
from languages import notices_with
from toolchains import build

CHAIN = "native/chain.c"
BUILD_ID = "0ffc00000123456789abcdef"
LINK = f"-Wl,--build-id=0x{BUILD_ID}"


def settings(listener):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{listener.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": str(scratch() / "cache"), "no_proxy": "*"}


@pytest.fixture
def silent():
    """A server that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


def was_asked(listener):
    return bool(select.select([listener], [], [], 0)[0])


@pytest.fixture
def serve():
    """Offers a program's debug file under BUILD_ID, and gives the environment to reach it."""
    directory = scratch()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)

    def offer(program):
        folder = directory / "buildid" / BUILD_ID
        folder.mkdir(parents=True)
        subprocess.run(["objcopy", "--only-keep-debug", program, folder / "debuginfo"], check=True)
        return settings(server.socket)

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield offer
        server.shutdown()


def test_nothing_is_asked_without_the_option(silent):
    launch(build(CHAIN, LINK, "-s"), env=settings(silent)).wait("sleep")
    assert not was_asked(silent)


def test_a_stripped_program_gets_its_lines(serve):
    report = launch(build(CHAIN, LINK, "-s"), arguments=["--debuginfod"],
                    env=serve(build(CHAIN, LINK)))
    assert report.wait("sleep", "inner")["site"]["line"] == marked_line(CHAIN, "nap")
    assert not notices_with(report, "--debuginfod")


def test_a_file_with_another_build_id_is_refused(serve):
    report = launch(build(CHAIN, LINK, "-s"), arguments=["--debuginfod"], env=serve(build(CHAIN)))
    assert "inner" not in functions(report.wait("sleep"))


def test_a_silent_server_is_given_up(silent):
    report = attach(start(build(CHAIN, LINK, "-s"), 1000), "--debuginfod-time=300ms",
                    duration="200ms", env={**settings(silent), "DEBUGINFOD_TIMEOUT": "1000"})
    report.wait("sleep")
    assert was_asked(silent)
    assert notices_with(report, "--debuginfod") == 1


@pytest.mark.parametrize("missing, remedy", [("DEBUGINFOD_URLS", "sudo"), ("PATH", "install")])
def test_what_is_missing_is_named(silent, missing, remedy):
    done = offcpu("report", "--debuginfod", "--", "/bin/true",
                  env={**settings(silent), missing: ""})
    assert done.returncode
    assert done.stderr.count("\n") == 1 and missing in done.stderr and remedy in done.stderr
