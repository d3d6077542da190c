"""Verdicts that rest on how the threads and processes of a program stand to each other."""
import signal
import socket
import time

import pytest

from harness import PYTHON, WORKLOADS, attach, launch, marked_line, offcpu, scratch, start
from terminal import Watch

pytestmark = pytest.mark.slow


def shape(function):
    return PYTHON, WORKLOADS / "shapes.py", function, scratch()


def settled(*command):
    process = start(*command)
    time.sleep(0.2)
    return process


def blocked(report):
    """The significant waits that hold a thread; a noisy machine adds waits for a CPU."""
    return [finding for finding in report["findings"]
            if finding["class"] != "runqueue" and finding["share"] >= 0.05]


def test_pre_forked_server_with_an_accept_lock_is_idle():
    report = attach(settled(*shape("pre_forked")), duration="500ms")
    assert not blocked(report), report
    assert "accept" in report.finding("lock", among=report["idle"])["reason"]


def test_main_thread_fed_by_an_acceptor_is_idle():
    server = settled(*shape("fed_by_acceptor"))
    watch = Watch(server)
    for _ in range(5):
        socket.create_connection(("127.0.0.1", int(server.ready))).close()
        time.sleep(0.1)
    report = watch.result(signal.SIGINT)
    assert not blocked(report), report


@pytest.mark.parametrize("function", ["napping_main", "pipe_pool", "locked_queue",
                                      "datagram_server"])
def test_server_without_requests_is_idle(function):
    report = attach(settled(*shape(function)), duration="600ms")
    assert not blocked(report), report


def test_worker_that_never_runs_out_of_requests_is_no_housekeeper():
    server = settled(*shape("backlogged_worker"))
    clients = [socket.create_connection(("127.0.0.1", int(server.ready))) for _ in range(4)]
    watch = Watch(server)
    for _ in range(15):
        with clients.pop(0) as oldest:
            oldest.recv(1)
        clients.append(socket.create_connection(("127.0.0.1", int(server.ready))))
    report = watch.result(signal.SIGINT)
    for client in clients:
        client.close()
    assert blocked(report)[0]["site"]["line"] == marked_line("shapes.py", "backlog")


def test_pipe_that_a_fork_shares_is_not_blamed_on_threads():
    finding = attach(settled(*shape("unread_queue")), duration="200ms").finding("pipe")
    assert "fork" in finding["resource"]


@pytest.mark.parametrize("function", ["unclosed_pipe", "unclosed_pipe_in_both",
                                      "unclosed_pipe_in_server"])
def test_parent_that_keeps_the_write_end_waits_for_its_child(function):
    [finding] = blocked(attach(settled(*shape(function)), duration="200ms"))
    assert finding["site"]["line"] == marked_line("shapes.py", "unclosed")
    assert finding["resource"] == "sleep 600"
    assert "sleep" in [child["class"] for child in finding["under"]]
    assert "write end" in finding["advice"]


def test_parent_that_keeps_the_write_end_after_its_child_has_gone():
    [finding] = blocked(attach(settled(*shape("unclosed_pipe_of_ended_child")), duration="200ms"))
    assert "itself" in finding["resource"]
    assert "write end" in finding["advice"]


def test_fork_that_only_inherited_a_self_pipe_keeps_its_own_findings():
    report = attach(settled(*shape("inherited_self_pipe")), duration="200ms")
    assert sorted(finding["class"] for finding in blocked(report)) == ["pipe", "sleep"]


def test_wait_for_the_gil_names_what_holds_it():
    report = attach(settled(*shape("crowded_interpreter")))
    finding = report.finding("lock")
    assert finding["resource"] == "the GIL"
    assert "timer" not in (finding["waker"] or {}).get("name", "")
    assert f"shapes.py:{marked_line('shapes.py', 'compute')}" in finding["detail"]


def test_deadlock_under_a_launcher_is_named():
    shell = settled("sh", "-c", '"$@"; exit', "sh", *shape("lost_wake_up"))
    assert "deadlock" in attach(shell, duration="200ms")["verdict"]["text"]


def test_deadlock_that_begins_in_the_window_is_named():
    process = settled(*shape("hang_on_request"))
    watch = Watch(process)
    process.send()
    time.sleep(1)
    assert "deadlock" in watch.result(signal.SIGINT)["verdict"]["text"]


def test_wait_with_a_timeout_is_no_deadlock():
    report = attach(settled(*shape("long_timeout")), duration="200ms")
    assert "deadlock" not in report["verdict"]["text"]


def test_verdict_on_a_future_names_the_job():
    report = attach(settled(*shape("slow_future")), duration="400ms")
    assert f"shapes.py:{marked_line('shapes.py', 'job')}" in report["verdict"]["text"]
    assert [finding["class"] for finding in blocked(report)] == ["sleep", "lock"]


def test_sqlite_busy_handler_is_a_lock():
    report = attach(settled(*shape("locked_database")), duration="300ms")
    assert "SQLite" in report.finding("lock")["resource"]


def test_hung_child_shows_its_own_wait():
    parent = settled(*shape("unread_child"))
    text = offcpu("report", "-p", parent.pid, "-d", "200ms").stdout
    assert "was writing to a full pipe" in " ".join(text.split())


def test_helper_that_lives_on_is_not_started_for_each_call():
    finding = attach(settled(*shape("lasting_helper")), duration="400ms").finding("pipe")
    assert finding["under"] and not finding["advice"]


def test_slowest_stage_of_a_pipeline_ranks_first():
    shell = settled("sh", "-c", 'exec 3>&1; yes | cat | "$@" 2>&3 | wc', "sh", *shape("slow_stage"))
    finding = blocked(attach(shell, duration="500ms"))[0]
    assert finding["site"]["line"] == marked_line("shapes.py", "stage")


def test_pipeline_behind_a_quiet_log_is_idle():
    log = scratch() / "log"
    log.write_text("ready\n")
    report = attach(settled("sh", "-c", 'tail -f "$0" | cat | cat', log), duration="200ms")
    assert not blocked(report), report


def test_threads_woken_only_to_exit_are_idle():
    script = ("from concurrent.futures import ThreadPoolExecutor as Pool; import time\n"
              "with Pool() as pool: pool.submit(int); time.sleep(0.3)")
    report = launch("sh", "-c", '"$@"; sleep 0.5; sleep 0', "sh", PYTHON, "-c", script)
    assert report.finding("lock", "_worker", among=report["idle"])["total_ns"] > 2e8


def test_hung_handler_of_a_threaded_server_is_not_idle():
    finding = attach(settled(*shape("hung_handler")), duration="200ms").finding("lock")
    assert finding["site"]["line"] == marked_line("shapes.py", "hung")


def after_requests(function, answered, unanswered=b""):
    """The report on a server, a second after one client's requests of a byte each."""
    server = settled(*shape(function))
    with socket.create_connection(("127.0.0.1", int(server.ready))) as client:
        for request in answered:
            client.send(bytes([request]))
            assert client.recv(1)
        client.send(unanswered)
        time.sleep(1)
        return attach(server, duration="300ms")


@pytest.mark.parametrize("earlier", [b"", b"..."], ids=["first", "later"])
@pytest.mark.parametrize("function", ["thread_for_each_client", "polled_listener"])
def test_handler_whose_client_has_no_answer_is_not_idle(function, earlier):
    [finding] = blocked(after_requests(function, earlier, b"?"))
    assert finding["site"]["line"] == marked_line("shapes.py", "unanswered")


@pytest.mark.parametrize("function", ["thread_for_each_client", "polled_listener"])
def test_quiet_event_stream_is_idle(function):
    report = after_requests(function, b".s")
    assert not blocked(report), report


def test_loop_that_holds_a_request_does_not_blame_its_idle_worker():
    report = after_requests("held_requests", b"", b"?")
    assert not blocked(report), report


def test_only_worker_is_no_housekeeper():
    assert attach(settled(*shape("joined_sleeper")), duration="200ms").finding("sleep")


def test_wrapper_that_reads_a_servers_output_is_idle():
    report = attach(settled(*shape("wrapper")), duration="200ms")
    assert not blocked(report), report


def test_child_that_runs_the_same_interpreter_is_no_fork():
    finding = attach(settled(*shape("runs_python")), duration="200ms").finding("child")
    assert "fork" not in finding["resource"]


def test_process_pool_without_work_is_idle():
    report = attach(settled(*shape("idle_process_pool")), duration="200ms")
    assert not blocked(report), report


def test_lone_thread_that_waits_out_a_timeout_is_not_idle():
    report = launch(PYTHON, "-c", "import threading; threading.Event().wait(0.2)")
    finding = report.finding("lock")
    assert finding["share"] == pytest.approx(finding["total_ns"] / report.thread()["wall_ns"],
                                             rel=0.01)
