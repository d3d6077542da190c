"""Folded stacks, SVG, HTML and pprof: their figures, and what they must say."""
import html
import os
import re

import pytest

from exports import (HOSTILE, HOSTILE_SHOWN, SVG, export, flame_boxes, folded, label, leaf_ns,
                     made_up, pprof, pprof_ns)
from harness import MS, PYTHON, SECOND, marked_line, offcpu, report, scratch
from toolchains import build

MAIN = "main (main.c:9)"
# What make_recording's shop spends on each weight, in nanoseconds.
SHOP = {"off-cpu": 11_600 * MS, "on-cpu": 400 * MS, "wall": 12 * SECOND}


@pytest.fixture(scope="module")
def recorded():
    """A real recording of threads that contend for a mutex."""
    path = scratch() / "mutex.offcpu"
    done = offcpu("record", "-o", path, "--", build("classes.c"), "lock_mutex")
    assert done.returncode == 0, done.stderr
    return path


def test_folded_stacks():
    stacks = folded(export(made_up("shop"), "folded"))
    assert {stack: us for stack, us in stacks.items() if us} == {
        ("shop", MAIN, "token (auth.c:5)", "schedule", "[pipe: sleep 1]"): 2_400_000,
        ("shop", MAIN, "audit (log.c:7)", "schedule", "[file: /srv/log] (estimated)"): 1_200_000,
        ("shop", "worker 7", "[lock: lock 3]"): 4_000_000,
        ("[idle]", "shop", "listener", MAIN, "listen (net.c:2)", "schedule",
         "[network: :80] (waiting for a connection)"): 4_000_000,
        ("[asynchronous]", "shop", MAIN, "ask (db.c:4)", "schedule",
         "[network: db:5432]"): 1_000_000,
    }


@pytest.mark.parametrize("extension", ["svg", "html"])
@pytest.mark.parametrize("weight", SHOP)
def test_widths_are_of_wall_time(weight, extension):
    held, *asynchronous = flame_boxes(export(made_up("shop"), extension, "--weight", weight))
    widths = [float(box.get("width")[:-1]) for box in held if "cause" in box.get("class")]
    assert sum(widths) == pytest.approx(100 * SHOP[weight] / SHOP["wall"], abs=0.001)
    assert [leaf_ns(tree) for tree in asynchronous] == ([] if weight == "on-cpu" else [SECOND])


def test_whole_machine_is_drawn_against_its_cpus():
    capacity = 8 * 4 * SECOND
    stacks = folded(export(made_up("machine"), "folded", "--weight", "on-cpu"))
    assert sum(stacks.values()) * 1000 == capacity
    assert stacks[("[idle CPUs]",)] * 1000 == capacity - SHOP["on-cpu"]
    [boxes] = flame_boxes(export(made_up("machine"), "svg", "--weight", "on-cpu"))
    assert [box.get("width") for box in boxes[:2]] == ["100.0000%", "1.2500%"]


def test_whole_machine_names_its_services_in_every_output():
    recording = made_up("machine", HOSTILE)
    result = report("-i", recording)
    busiest = result["machine"]["services"][0]
    assert busiest["name"].startswith("a;b")
    assert busiest["cpu_share"] == pytest.approx(SHOP["on-cpu"] / (8 * 4 * SECOND))
    assert result["findings"][busiest["finding"]]["service"] == busiest["name"]
    text = export(recording, "txt").read_text()
    assert re.search(r"^  a;b\\n.* 1% ", text, re.M) and "\x1b" not in text
    page = export(recording, "html").read_text()
    assert HOSTILE_SHOWN in html.unescape(page.split('id="services"')[1].split("</section>")[0])
    assert re.findall("<script|<img", page) == ["<script"]
    assert HOSTILE_SHOWN.replace(";", ",") in {
        stack[0] for stack in folded(export(recording, "folded"))}


def text_of(recording, extension):
    path = export(recording, extension)
    return pprof(path, "-top") if extension == "pprof" else html.unescape(path.read_text())


@pytest.mark.parametrize("extension", ["folded", "svg", "html", "pprof"])
def test_losses_estimates_and_asynchronous_time_are_stated(extension):
    text = text_of(made_up("shop"), extension)
    assert re.search(r"\b17\b.* lost|[Ll]ost.*\b17\b", text)
    assert re.search(r"\[file: /srv/log\]( at log.c:7)? \(estimated\)", text)
    assert not re.search(r"\[pipe: sleep 1\]( at auth.c:5)? \(estimated\)", text)
    assert re.search(r"\[asynchronous\]|Asynchronous waits held no thread", text)


def test_pprof_labels():
    path = export(made_up("shop"), "pb.gz")
    assert pprof_ns(path) == SHOP["off-cpu"]
    assert pprof_ns(path, "-tagfocus=class=pipe") == 2400 * MS
    assert pprof_ns(path, "-tagfocus=resource=/srv/log") == 1200 * MS
    assert pprof_ns(path, "-tagfocus=thread=worker 7") == 4 * SECOND
    assert pprof_ns(path, "-tagignore=idle=.") == 7600 * MS
    assert pprof_ns(path, "-sample_index=asynchronous") == SECOND


def test_pprof_names_the_guilty_line(recorded):
    path, line = export(recorded, "pprof"), marked_line("classes.c", "lock_mutex")
    site = report("-i", recorded).finding("lock")["site"]
    assert re.search(rf"\[lock: .*\] at classes.c:{line}\b", pprof(path, "-top"))
    assert re.search(rf"\ds +{line}:.*mark: lock_mutex|ms +{line}:.*mark: lock_mutex",
                     pprof(path, f"-list=^{site['function']}$"))


@pytest.mark.parametrize("live", [False, True])
def test_pprof_is_not_written_to_a_terminal(live):
    source = ["--", "true"] if live else ["-i", made_up("shop")]
    ours, theirs = os.openpty()
    with open(ours), open(theirs):
        done = offcpu("report", "--format", "pprof", *source, stdout=theirs)
    assert done.returncode == 2
    assert "terminal" in done.stderr and "-o" in done.stderr


def test_unknown_weight():
    done = offcpu("report", "-i", made_up("shop"), "--format", "svg", "--weight", "heavy")
    assert done.returncode == 2
    assert "heavy" in done.stderr and "on-cpu" in done.stderr


@pytest.mark.parametrize("weight, keys", [
    ("off-cpu", ["runqueue_ns", "blocked_ns"]),
    ("on-cpu", ["on_cpu_ns"]),
    ("wall", ["on_cpu_ns", "runqueue_ns", "blocked_ns"]),
])
def test_formats_agree_on_totals(recorded, weight, keys):
    total = sum(thread[key] for thread in report("-i", recorded)["threads"] for key in keys)
    assert total > 0

    def path(extension):
        return export(recorded, extension, "--weight", weight)

    exported = pprof_ns(path("pprof"))
    # Scaling samples to the exact time rounds each to a nanosecond.
    assert exported == pytest.approx(total, abs=1000)
    assert sum(folded(path("folded")).values()) == exported // 1000
    assert leaf_ns(flame_boxes(path("svg"))[0]) == exported
    assert leaf_ns(flame_boxes(path("html"))[0]) == exported


@pytest.mark.slow
def test_many_stacks_keep_their_time():
    recording = made_up("stacks", "5000")
    total = report("-i", recording)["threads"][0]["blocked_ns"]
    stacks = folded(export(recording, "folded"))
    assert (len(stacks), sum(stacks.values())) == (5000, total // 1000)
    assert pprof_ns(export(recording, "pprof")) == total
    path = export(recording, "svg")
    [boxes] = flame_boxes(path)
    assert int(boxes[1].get("data-ns")) == total
    assert len(boxes) <= 15_000 and "are not drawn" in path.read_text()


def test_an_absurdly_deep_stack_keeps_its_leaf():
    [(stack, us)] = folded(export(made_up("deep", "200000"), "folded")).items()
    assert (stack[1], stack[-1], us) == ("[stack cut]", "[lock: lock 3]", 1_000_000)


def test_hostile_names_in_folded_stacks():
    name = HOSTILE_SHOWN.replace(";", ",")
    stacks = folded(export(made_up("hostile", HOSTILE), "folded"))
    assert sorted((len(stack), us) for stack, us in stacks.items()) == [
        (1, 0), (6, 750_000), (7, 250_000)]
    assert max(stacks, key=stacks.get)[:3] == (name, f"{name} 7", MAIN)


@pytest.mark.parametrize("extension", ["svg", "html"])
def test_hostile_names_in_markup(extension):
    path = export(made_up("hostile", HOSTILE), extension)
    [boxes] = flame_boxes(path)
    assert {HOSTILE_SHOWN, f"[pipe: {HOSTILE_SHOWN}]"} <= {label(box) for box in boxes}
    assert {child.tag for box in boxes for child in box} == {
        SVG + "title", SVG + "rect", SVG + "text"}
    assert re.findall("<script|<img|\x1b", path.read_text()) == ["<script"]


def test_hostile_names_in_pprof():
    path = export(made_up("hostile", HOSTILE), "pprof")
    raw = pprof(path, "-raw")
    assert f"resource:[{HOSTILE_SHOWN}]" in raw and "\x1b" not in raw
    assert pprof_ns(path) == SECOND


def test_hostile_names_in_text_and_json():
    recording = made_up("hostile", HOSTILE)
    text = export(recording, "txt").read_text()
    assert "a;b\\n(c) [d]" in text and not re.search("[\x1b\u2028]", text)
    assert report("-i", recording).finding("pipe")["resource"].startswith("a;b")


def test_hostile_name_of_a_live_process():
    """The kernel names a process after its file."""
    program, path = scratch() / "a;\n) [b] (\udcff 7", scratch() / "live.folded"
    program.symlink_to("/bin/sleep")
    done = offcpu("report", "-o", path, "--", program, "0.2")
    assert done.returncode == 0, done.stderr
    stacks = folded(path)
    heaviest = max(stacks, key=stacks.get)
    assert heaviest[0] == "a,\\n) [b] (\ufffd 7"
    assert stacks[heaviest] > 150_000


def test_formats_agree_on_the_number_of_threads():
    recording = scratch() / "run.offcpu"
    program = "import subprocess\nfor _ in range(5): subprocess.run(['sleep', '0.05'])"
    assert offcpu("record", "-o", recording, "--", PYTHON, "-c", program).returncode == 0
    for extension in "txt", "html", "svg":
        assert "1 thread and 5 in children" in export(recording, extension).read_text()
