"""`offcpu top`, driven through tmux."""
import os
import re
import signal
import socket
import stat
import time
from pathlib import Path

import pytest

from exports import made_up
from harness import marked_line, offcpu, scratch, start
from servers import http_load, nginx, wait_until
from tmux import Screen
from toolchains import build

slow = pytest.mark.slow
FIRST, SECOND, HANG = (rf"top\.c:{marked_line('top.c', mark)}\b"
                       for mark in ("first", "second", "hang"))
HANDLER = """\
local function lookup_token()
    local pipe = assert(io.popen("sleep 0.02; echo token"))
    local token = pipe:read("*a")
    pipe:close()
    return token
end
ngx.print(lookup_token())
"""


def watch(scenario, **options):
    target = start(build("top.c"), scenario)
    return target, Screen("-p", target.pid, **options)


def watch_swap(**options):
    target, screen = watch("swap", **options)
    screen.wait(ranked(FIRST, SECOND))
    return target, screen


def ranked(*sites):
    """Rows of the table of causes that follow one another."""
    return "\n".join(rf"^ sleep +~?\d+%.*{site}.*" for site in sites)


def clock(screen):
    """The seconds that the timeline's axis has reached."""
    pattern = r"[━─] (\d+):(\d\d)$"
    minutes, seconds = re.search(pattern, screen.wait(pattern), re.M).groups()
    return int(minutes) * 60 + int(seconds)


def let_pass(screen, seconds):
    until = clock(screen) + seconds
    wait_until(lambda: clock(screen) >= until, "the timeline to move")


def test_points_to_report_without_a_terminal():
    done = offcpu("top", "-p", os.getpid())
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"offcpu: .*terminal.*offcpu report.*\n", done.stderr)


def test_failure_is_told_on_the_shell_screen():
    unused = Path("/proc/sys/kernel/pid_max").read_text().strip()
    screen = Screen("-p", unused)
    screen.wait(rf"offcpu: .*{unused}")
    assert screen.back_in_shell() == 1


def test_first_screen_and_detail_of_blocked_nginx():
    handler = scratch() / "handler.lua"
    handler.write_text(HANDLER)
    server = nginx(f"location / {{ content_by_lua_file {handler}; }}")
    http_load(server.port, clients=2)
    screen = Screen("-p", server.workers[0])
    screen.wait(rf"nginx.*\({server.workers[0]}\)", "blocked",
                r"^ pipe +~?\d+% .* ms.* handler\.lua:3", r"^ stalls +\S",
                r'local token = pipe:read\("\*a"\)', r"offcpu uses [\d.]+% CPU", "q quit")
    screen.press("Enter")
    screen.wait(r"▸ +3 │ +local token", r"2 │ +local pipe", "sleep 0.02", "^ fix ", "^ woken ")
    screen.resize(200, 100)
    screen.wait(r"lua +lookup_token +handler\.lua:3", "Latency", r"\d+ frames", without="kernel ")
    screen.press("f")
    screen.wait(r"kernel .*pipe_read", "ngx_process_events_and_timers")


@slow
def test_hang_shows_and_grows():
    target, screen = watch("hang")
    screen.wait("CLASS")
    os.kill(target.pid, signal.SIGUSR1)
    began = time.monotonic()
    text = screen.wait(rf"^ pipe .* [2-9]\.\d\d s\+ .*{HANG}")
    shown = float(re.search(r"([\d.]+) s\+", text)[1])
    assert shown <= time.monotonic() - began + 0.1
    screen.press("Enter")
    screen.wait("still waiting", "hang_on_pipe")


@slow
def test_sampled_waits_are_marked():
    target = start(build("top.c"), "swap")
    Screen("-p", target.pid, "--stack-rate", "10").wait(r"^ sleep +~\d+%", "~ sampled")


@slow
def test_cursor_stays_on_its_row():
    target, screen = watch_swap()
    screen.press("w", "w", "w", "j")
    screen.wait("last 1 s", rf"^ at +{SECOND}")
    os.kill(target.pid, signal.SIGUSR1)
    assert re.search(rf"^ at +{SECOND}", screen.wait(ranked(SECOND, FIRST)), re.M)
    screen.press("Down")
    screen.wait(rf"^ at +{FIRST}")


@slow
def test_pause_window_and_reset():
    target, screen = watch_swap()
    let_pass(screen, 3)
    screen.press("p")
    before = re.search(ranked(FIRST, SECOND), screen.wait("paused"), re.M)[0]
    os.kill(target.pid, signal.SIGUSR1)
    let_pass(screen, 2)
    assert before in screen.text()
    screen.press("p", "w", "w")
    screen.wait(r"all [\d.]+ s", without="paused")
    screen.press("r")
    assert re.search(ranked(SECOND, FIRST), screen.wait(r"since reset [1-9][\d.]* s"), re.M)


@slow
def test_window_moves_back_in_time():
    target, screen = watch_swap()
    os.kill(target.pid, signal.SIGUSR1)
    screen.press("w", "w", "w")
    let_pass(screen, 2)
    screen.wait(ranked(SECOND, FIRST))
    screen.type("[" * 200)
    screen.wait("paused", "0:00-0:00", ranked(FIRST, SECOND))


@slow
def test_filter_sort_idle_and_help():
    _, screen = watch_swap()
    screen.type("/SECOND_st\n")
    screen.wait(SECOND, without=ranked(FIRST))
    screen.type("/zzz\n")
    screen.wait("No cause matches")
    screen.press("Escape")
    screen.wait(ranked(FIRST, SECOND))
    screen.press("?")
    screen.wait("pause or resume")
    screen.press("?", "i")
    screen.wait("^ idle ")
    screen.press("i")
    screen.wait(ranked(FIRST, SECOND), without="^ idle ")
    screen.press("2")
    screen.wait("└ stepper.*\n.*└ top")
    screen.press("s")
    screen.wait("└ top.*\n.*└ stepper")


@slow
def test_choosing_a_thread_narrows_the_causes():
    _, screen = watch("names")
    screen.wait(FIRST, HANG)
    screen.type("2/日本\n")
    screen.wait("└ 日本語の糸", without="└ .*%s%n")
    screen.press("Down", "Enter")
    screen.wait("only 日本語の糸", "1 thread", ranked(FIRST), without=HANG)
    screen.press("Escape")
    screen.wait(HANG, without="only ")


@slow
def test_stalls_newest_or_worst_first():
    server = start(build("event_loop.c"), "epoll")
    screen = Screen("-p", server.pid)
    screen.wait("idle")
    screen.press("w", "w", "3")
    with socket.create_connection(("127.0.0.1", int(server.ready))) as client:
        for request in b"..sc":
            client.sendall(bytes([request]))
            client.recv(1)
        sleep, compute = (rf"^ +\d:\d\d\.\d .*event_loop\.c:{marked_line('event_loop.c', mark)}.*"
                          for mark in ("handle_sleep", "handle_compute"))
        screen.wait(sleep, "on_cpu", "worst first")
        screen.press("s")
        screen.wait(r"on_cpu.*\n" + sleep, "newest first")
    screen.press("Down", "Enter")
    screen.wait("caused 1 stall", "handle_sleep")


@slow
def test_flame_graph_is_walked_and_zoomed():
    _, screen = watch_swap()
    screen.type("4/first_step\n")
    screen.wait(r"▏first_step.*▏second_step", r"of wall time +first_step")
    screen.press("Right")
    screen.wait(r"of wall time +second_step")
    screen.press("Enter")
    screen.wait("zoomed", "^▏second_step", without="▏first_step")
    screen.press("End", "Enter")
    screen.wait(rf"^ at +{SECOND}")
    screen.press("Escape")
    screen.wait("zoomed")
    screen.press("Escape")
    screen.wait("▏first_step", without="zoomed")


@slow
def test_takes_keys_under_xargs():
    target = start(build("top.c"), "swap")
    screen = Screen("-p", before=f"echo {target.pid} | xargs ")
    screen.wait(FIRST)
    screen.press("q")
    assert screen.back_in_shell() == 0


@slow
def test_picker_attaches():
    server = start(build("event_loop.c"), "epoll")
    screen = Screen()
    screen.wait("which process")
    screen.type(f"/{server.pid}\n")
    screen.wait(rf"COMMAND *\n +{server.pid} +\S+ +{server.ready} ")
    screen.press("Enter")
    screen.wait(rf"event_loop.*\({server.pid}\)", "CLASS")


@slow
def test_data_stays_when_the_target_exits_and_is_saved():
    home = scratch()
    target, screen = watch_swap(env={"HOME": home})
    target.stop()
    rows = re.search(ranked(FIRST, SECOND), screen.wait("target exited"), re.M)[0]
    screen.press("S", "C-u")
    screen.type("no/such/place\n")
    screen.wait("no/such/place.*No such")
    screen.press("S", "C-u")
    screen.type("~/kept\n")
    screen.wait("Saved")
    screen.press("S", "C-u")
    screen.type("~/kept\n")
    screen.wait("kept exists")
    screen.press("q")
    assert screen.back_in_shell() == 0
    assert stat.S_IMODE((home / "kept").stat().st_mode) == 0o600
    Screen("-i", home / "kept").wait("recording", re.escape(rows))
    Screen("-i", "-", before=f"cat {home}/kept | ").wait("recording", re.escape(rows))


def test_recording_offers_only_keys_that_work():
    screen = Screen("-i", made_up("shop"), "--to", "2s", size=(160, 24))
    screen.wait("0:00-0:02", "move in time", without="pause|save|reset")
    screen.type("p rS?")
    screen.wait("0:00-0:02", "Help")
    screen.type("?]")
    screen.wait("0:00-0:04")


def test_keys_are_answered_while_a_flame_graph_is_made():
    screen = Screen("-i", made_up("stacks", "30000"))
    screen.wait("CLASS")
    screen.type("4?")
    screen.wait("pause or resume")
    screen.type("?/start_22\n")
    screen.wait(r"of wall time +start_22", without="working")
    screen.type("m")
    screen.wait("on-cpu time", "There is no such time")
    screen.type("mq")
    assert screen.back_in_shell() == 0


@slow
def test_command_output_stays_in_its_view():
    screen = Screen("--", "sh", "-c", r"seq 300000; printf '\033[2Jout%s\n' put >&2; exit 3")
    assert "299999" not in screen.wait("target exited", "CLASS")
    screen.press("5")
    screen.wait("^ 300000$", re.escape(r"\x1b[2Joutput"))
    screen.press("q")
    assert screen.back_in_shell() == 3


@slow
def test_command_outlives_the_screen():
    screen = Screen("--", "sh", "-c", "until [ -e go ]; do sleep 0.05; done; echo a; echo alive")
    screen.wait("CLASS")
    screen.press("q")
    screen.wait("still running")
    (screen.directory / "go").touch()
    screen.wait("^alive$")


@slow
@pytest.mark.parametrize("env, name", [({}, "日本語の糸"), ({"LC_ALL": "C"}, r"\?{5}"),
                                       ({"LC_ALL": "xx_XX.UTF-8", "TERM": "unheard-of"}, "日本")])
def test_names_stay_text_in_their_columns(env, name):
    _, screen = watch("names", env=env)
    screen.wait(FIRST)
    screen.press("2")
    text = screen.wait(name, re.escape(r"\x1b[2J\n%s"), "BLOCK")
    assert text.isascii() == (env.get("LC_ALL") == "C")
    rows = [re.sub("[日本語の糸]", "..", line) for line in text.splitlines() if "top.c:" in line
            and re.match(r" +\d+ ", line)]
    assert len(rows) >= 2 and len({row.index("top.c:") for row in rows}) == 1


@slow
@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "vt220"}])
def test_without_colour(env):
    _, screen = watch_swap(env=env)
    text = screen.wait(r"\x1b\[(\d;)*7m.* sleep ", "sssss", escapes=True)
    assert not re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", text)


@slow
def test_every_view_survives_every_size():
    _, screen = watch_swap()
    for size in [(1, 1), (39, 7), (40, 8), (41, 18), (79, 44), (300, 9), (150, 60)]:
        screen.resize(*size)
        for keys in (["2"], ["3"], ["4", "End"], ["?"], ["n"], ["1", "Enter", "End"], ["1"]):
            screen.press(*keys)
    screen.wait(ranked(FIRST, SECOND), "THREADS")


@slow
@pytest.mark.parametrize("ending, status", [
    ("q", 0), ("C-c", 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0),
    (signal.SIGSEGV, 128 + signal.SIGSEGV), (signal.SIGABRT, 128 + signal.SIGABRT)])
def test_terminal_is_restored(ending, status):
    _, screen = watch_swap()
    if isinstance(ending, str):
        screen.press(ending)
    else:
        os.kill(screen.pid, ending)
    assert screen.back_in_shell() == status


@slow
def test_suspend_and_resume():
    _, screen = watch_swap()
    screen.press("C-z")
    assert screen.back_in_shell() == 128 + signal.SIGTSTP
    screen.type("fg\n")
    screen.wait(ranked(FIRST, SECOND))
    screen.press("Down")
    screen.wait(rf"^ at +{SECOND}")


@slow
def test_ends_with_its_terminal():
    _, screen = watch_swap()
    state = Path(f"/proc/{screen.pid}/stat")
    screen.server.stop()

    def has_ended():
        try:
            return state.read_text().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    wait_until(has_ended, "offcpu to end")
