"""Making exports, and reading them back as other tools would."""
import functools
import re
import subprocess
from xml.etree import ElementTree

from harness import ROOT, offcpu, scratch

SVG = "{http://www.w3.org/2000/svg}"
# It holds each format's delimiters, an escape code, a separator of lines and invalid UTF-8.
HOSTILE = ("a;b\n(c) [d] </script><script>document.title='run'</script><img src=x>\"'&amp;]]>"
           "`%s\x1b[31m\u2028\udcff 7")
# The same as every output shows it.
HOSTILE_SHOWN = (HOSTILE.replace("\n", "\\n").replace("\x1b", "\\x1b")
                 .replace("\u2028", "\\u2028").replace("\udcff", "\ufffd"))


@functools.lru_cache(maxsize=None)
def made_up(*scenario):
    """A recording from tests/unit/make_recording.c."""
    path = scratch() / "made-up.offcpu"
    subprocess.run([ROOT / "build" / "unit" / "make_recording", path, *scenario], check=True)
    return path


def export(recording, extension, *arguments):
    """The path of a report on a recording, in the format that the extension chooses."""
    path = scratch() / f"report.{extension}"
    done = offcpu("report", "-i", recording, "-o", path, *arguments)
    assert done.returncode == 0, done.stderr
    return path


def folded(path):
    """Microseconds by stack; each stack is a tuple, outermost first."""
    stacks = {}
    for line in path.read_text().splitlines():
        stack, count = re.fullmatch(r"(.*[\])]) (\d+)", line).groups()
        frames = tuple(stack.split(";"))
        stacks[frames] = stacks.get(frames, 0) + int(count)
    return stacks


def flame_boxes(path):
    """For each tree of an SVG or of an HTML report's first graph, its boxes' elements."""
    text = path.read_text()
    if path.suffix == ".html":
        graph = re.search(r'<div class="brief">(.*?</svg>\n)</div>', text, re.DOTALL)[1]
        text = f'<svg xmlns="{SVG[1:-1]}">{graph}</svg>'
    return [tree.findall(SVG + "svg") for tree in ElementTree.fromstring(text).iter(SVG + "svg")
            if tree.get("class") == "tree"]


def label(box):
    return box.find(SVG + "text").text


def leaf_ns(boxes):
    return sum(int(box.get("data-ns")) for box in boxes if "cause" in box.get("class").split())


def pprof(path, *arguments):
    """What `go tool pprof` prints; it must have no complaint."""
    done = subprocess.run(["go", "tool", "pprof", *arguments, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def pprof_ns(path, *arguments):
    """The time in the samples that these arguments choose."""
    top = pprof(path, "-top", "-unit=ns", "-nodefraction=0", *arguments)
    return int(re.search(r"accounting for (\d+)", top)[1])
