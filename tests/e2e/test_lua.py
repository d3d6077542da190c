"""LuaJIT's frames, alone and in nginx, compared with what its own `debug` library sees."""
import os
import shutil
import subprocess

import pytest

import servers
from harness import MS, WORKLOADS, attach, frames, functions, launch, marked_line, scratch, start
from languages import (language_stack, notices_with, open_scenes, printed_stacks, site_of,
                       slow_after_first, wait_with_stack)
from toolchains import build, conda_prefix

LUAJIT = "/usr/bin/luajit"
STACKS, HOT = "lua_stacks.lua", "lua_hot.lua"
ENV = {"LUA_PATH": f"{WORKLOADS}/?.lua;;"}
# Each phase or place in lua_phases.conf, and a function of nginx's that is running it.
PHASES = {
    "init": "ngx_init_cycle",
    "init_worker": "ngx_spawn_process",
    "timer": "ngx_event_expire_timers",
    "ssl_client_hello": "ngx_ssl_handshake",
    "ssl_certificate": "ngx_ssl_handshake",
    "server_rewrite": "ngx_http_core_rewrite_phase",
    "set": "ngx_http_core_rewrite_phase",
    "rewrite": "ngx_http_core_rewrite_phase",
    "access": "ngx_event_expire_timers",
    "balancer": "ngx_event_connect_peer",
    "content": "ngx_http_core_content_phase",
    "coroutine": "ngx_http_core_content_phase",
    "light thread": "ngx_event_expire_timers",
    "header_filter": "ngx_process_events_and_timers",
    "body_filter": "ngx_http_output_filter",
    "log": "ngx_http_free_request",
    "exit_worker": "ngx_spawn_process",
}


@pytest.fixture(params=slow_after_first(["debian", "luajit", "luajit-openresty"]))
def luajit(request):
    return LUAJIT if request.param == "debian" else conda_prefix(request.param) / "bin" / "luajit"


def at(function, script, mark):
    return [function, str(WORKLOADS / script), marked_line(script, mark)]


def check_stacks(report, stacks):
    # Lua cannot ask for the main coroutine's stack, which newer releases' finalisers are not on.
    main = at("(main chunk)", STACKS, "scene")
    stacks["coroutine"] += [at("scene", STACKS, "resume"), main]
    stacks["finaliser"][1:] = [at("scene", STACKS, "collect"), main]
    # It names an error's handler after the operation that failed.
    handler = stacks["error handler"][0]
    handler[0] = f"<{STACKS}:{handler[2]}>"
    waits = {scene: wait_with_stack(report, "Lua", stack) for scene, stack in stacks.items()}
    for scene, wait in waits.items():
        assert site_of(wait) == stacks[scene][0][1:], scene
    for builtin in ("os.execute", "pipe:read"):
        assert functions(waits[builtin], "lua")[0] == builtin
    order = [name for name in functions(waits["ffi callback"])
             if name in ("usleep", "C.usleep", "qsort_r", "C.qsort", "scene", "lua_pcall")]
    assert order == ["usleep", "C.usleep", "qsort_r", "C.qsort", "scene", "lua_pcall"]


@pytest.mark.quick_once
@pytest.mark.parametrize("jit", ["-jon", "-joff"])
def test_waits_that_end(luajit, jit):
    report = launch(luajit, jit, WORKLOADS / STACKS, "ending", env=ENV)
    check_stacks(report, printed_stacks(report.stdout))


def test_open_waits(luajit):
    check_stacks(*open_scenes(luajit, WORKLOADS / STACKS, env=ENV))


def hot_lines(loop):
    return [marked_line(HOT, mark) for mark in (f"{loop}-inner", f"{loop}-outer", "serve", "main")]


def lines(wait):
    return [line for _, _, line in language_stack(wait, "lua")]


@pytest.mark.quick_once
@pytest.mark.parametrize("coroutine", [[], ["coroutine"]], ids=["main", "coroutine"])
@pytest.mark.parametrize("jit", slow_after_first(["-jon", "-joff"]))
@pytest.mark.parametrize("loop, waiting_in", [("sleep", "usleep"), ("stitched", "os.execute")])
def test_wait_in_a_hot_loop(luajit, loop, waiting_in, jit, coroutine):
    target = start(luajit, jit, WORKLOADS / HOT, loop, *coroutine)
    wait = attach(target, duration="200ms").wait(function=waiting_in)
    compiled = (loop, jit) == ("sleep", "-jon")
    # The compiler keeps no record of an inlined function that has no branch.
    assert lines(wait) == hot_lines(loop)[compiled:]
    assert ("(compiled Lua)" in functions(wait)) == compiled
    assert any(frame.get("approximate") for frame in frames(wait, "lua")) == compiled
    assert "lua_cpcall" in functions(wait)


@pytest.mark.quick_once
@pytest.mark.parametrize("coroutine", [[], ["coroutine"]], ids=["main", "coroutine"])
@pytest.mark.parametrize("jit", slow_after_first(["-jon", "-joff"]))
def test_preempted_in_a_hot_loop(luajit, jit, coroutine):
    command = ["taskset", "-c", max(os.sched_getaffinity(0)), luajit, jit, WORKLOADS / HOT, "spin"]
    start(*command)
    wait = attach(start(*command, *coroutine), duration="300ms").finding("runqueue")
    expected = hot_lines("spin")
    assert lines(wait)[-2:] == expected[-2:]
    # A call starts on the line of `function`, and a loop's exit is on the line after it.
    assert lines(wait)[:-2] in (pytest.approx(expected[:2], abs=1),
                                pytest.approx(expected[1:2], abs=1))
    assert ("(compiled Lua)" in functions(wait)) == (jit == "-jon")
    assert "lua_cpcall" in functions(wait)


def test_first_wait_of_a_short_script():
    report = launch(LUAJIT, "-e", "local function run()\nos.execute('sleep 0.3') end\nrun()")
    assert language_stack(report.wait("child", "wait4"), "lua") == [
        ["run", "(command line)", 2], ["(main chunk)", "(command line)", 3]]


def test_read_of_a_file():
    fifo = scratch() / "fifo"
    os.mkfifo(fifo)
    target = start(LUAJIT, "-e", f"local file = io.open('{fifo}', 'r+')\n"
                   "print('ready') io.flush()\nfile:read()")
    wait = attach(target, duration="200ms").wait(function="file:read")
    assert site_of(wait) == ["(command line)", 3]


@pytest.mark.slow
def test_freed_code_does_not_lend_its_names():
    script = r"""local ffi = require("ffi") ffi.cdef("int usleep(unsigned);") ffi.C.usleep(1e5)
        for n = 10, 39 do
            loadstring(("\n"):rep(n) .. "(...).usleep(5000)", "@/srv/made" .. n .. ".lua")(ffi.C)
            collectgarbage()
        end"""
    report = launch(LUAJIT, "-e", script)
    made = {tuple(frame[1:]) for wait in report.waits for frame in language_stack(wait, "lua")[:1]
            if frame[1].startswith("/srv/") and "usleep" in functions(wait)}
    assert made == {(f"/srv/made{n}.lua", n + 1) for n in range(10, 40)}


def test_every_phase_of_nginx():
    directory = scratch()
    shutil.copy(WORKLOADS / "lua_phases.conf", directory / "nginx.conf")
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                   "-subj /CN=test -keyout key.pem -out key.pem".split(),
                   cwd=directory, check=True, capture_output=True)
    report = launch("/usr/sbin/nginx", "-p", f"{directory}/", "-c", "nginx.conf", "-e", "stderr",
                    env=ENV, cwd=directory)
    stacks = printed_stacks(report.stdout)
    assert set(stacks) == set(PHASES), report.stderr
    for phase, caller in PHASES.items():
        wait = wait_with_stack(report, "Lua", stacks[phase])
        names = functions(wait)
        assert site_of(wait) == stacks[phase][0][1:], phase
        assert names.index(stacks[phase][-1][0]) < names.index(caller) < names.index("main"), phase


def test_idle_nginx_has_no_lua_frames():
    nginx = servers.nginx("location / { content_by_lua_block { ngx.sleep(0.02) ngx.say(1) } }")
    servers.http_load(nginx.port)
    wait = attach(nginx.workers[0], duration="200ms").wait(function="epoll_wait")
    assert not frames(wait, "lua")
    assert "[unreadable Lua frame]" not in functions(wait)


@pytest.mark.slow
def test_build_without_gc64_keeps_the_native_stack():
    report = launch(build("lua_narrow.c"))
    wait = report.wait(function="luaJIT_setmode")
    assert wait["total_ns"] > 150 * MS
    assert not frames(wait, "lua")
    assert notices_with(report, "built without GC64") == 1
