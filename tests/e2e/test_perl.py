"""Perl's frames, compared with what its own `caller` sees."""
import re
import subprocess

import pytest

import servers
from harness import MS, ROOT, WORKLOADS, attach, frames, functions, launch, marked_line, start
from languages import (language_stack, notices_with, open_scenes, printed_stacks, site_of,
                       slow_after_first, wait_with_stack)
from toolchains import conda_prefix

PERL = "/usr/bin/perl"
SCRIPT = "perl_stacks.pl"
STACKS = [f"-I{WORKLOADS}/perl/lib/perl5", WORKLOADS / SCRIPT]
# The scenes in which `caller` gives a wrong line, and in which frame. The right one is marked.
MISPLACED = {"branch": 1, "method branch": 1, "condition": 0, "calling condition": 1,
             "lone tie": 1, "same callee": 1}


def conda_perl(version):
    return conda_prefix(f"perl={version}") / "bin" / "perl"


@pytest.fixture(params=slow_after_first(["debian", "5.26", "5.30", "5.32", "5.44"]))
def perl(request):
    return PERL if request.param == "debian" else conda_perl(request.param)


def correct(stacks):
    for scene, index in MISPLACED.items():
        stacks[scene][index][2] = marked_line(SCRIPT, scene.replace(" ", "-"))
    # `caller` has no frame for a sort's block, and lends a thread the line that started it.
    block = stacks["sort block"]
    block[:1] = [["(sort block)", *block[0][1:]], [*block[0][:2], marked_line(SCRIPT, "sort")]]
    del stacks.get("thread", [])[1:]


def check_stacks(report, stacks):
    correct(stacks)
    waits = {scene: wait_with_stack(report, "Perl", stack) for scene, stack in stacks.items()}
    for scene, wait in waits.items():
        own = [frame for frame in stacks[scene] if frame[1].endswith(SCRIPT)]
        assert site_of(wait) == own[0][1:], scene
        doubted = [frame["line"] for frame in frames(wait, "perl") if frame.get("approximate")]
        assert doubted == ([stacks[scene][1][2]] if scene == "same callee" else []), scene
    order = [name for name in functions(waits["callbacks"])
             if name in ("main::callbacks", "main::__ANON__", "Perl_pp_entersub", "perl_run")]
    assert order == [*["main::callbacks", "main::__ANON__", "Perl_pp_entersub"] * 3,
                     "main::callbacks", "main::__ANON__", "perl_run"]


def test_waits_that_end(perl):
    report = launch(perl, *STACKS, "ending")
    check_stacks(report, printed_stacks(report.stdout))


def test_open_waits(perl):
    check_stacks(*open_scenes(perl, *STACKS))


def test_first_wait_of_a_short_script():
    report = launch(PERL, "-e", "sub nap {\nselect undef, undef, undef, 0.3 }\nnap()")
    assert language_stack(report.wait("sleep"), "perl") == [["main::nap", "-e", 2],
                                                            ["(top level)", "-e", 3]]


def test_freed_code_does_not_lend_its_names():
    script = r"""select undef, undef, undef, 0.1;
        for my $n (10 .. 39) {
            eval qq(#line $n "/srv/made$n.pl"\nsub f$n { select undef, undef, undef, 0.005 });
            &{"f$n"}();
            delete $::{"f$n"};
        }"""
    report = launch(PERL, "-e", script)
    made = {tuple(frame) for wait in report.waits for frame in language_stack(wait, "perl")[:1]
            if frame[1].startswith("/srv/")}
    assert made == {(f"main::f{n}", f"/srv/made{n}.pl", n) for n in range(10, 40)}


def test_site_is_outside_libraries():
    url = f"http://127.0.0.1:{servers.slow_backend().port}/"
    report = attach(start(PERL, WORKLOADS / "lwp_client.pl", url), duration="300ms")
    wait = report.finding("network", "LWP::UserAgent::request")
    assert site_of(wait) == [str(WORKLOADS / "lwp_client.pl"), marked_line("lwp_client.pl", "get")]


@pytest.mark.slow
def test_unknown_version_keeps_the_native_stack():
    report = launch(conda_perl("5.22"), "-e", "select undef, undef, undef, 0.2")
    wait = report.wait(function="Perl_pp_sselect")
    assert wait["total_ns"] > 150 * MS
    assert not frames(wait, "perl")
    assert notices_with(report, "Perl 5.22 that offcpu cannot read") == 1


def test_layout_is_that_of_the_headers(perl):
    include = subprocess.check_output([perl, "-e", 'print grep -d, map "$_/CORE", @INC'], text=True)
    measured = subprocess.check_output([ROOT / "scripts" / "perl-layouts", include], text=True)
    row = re.search(r"\t\{.*\},", measured, re.DOTALL)[0]
    assert row in (ROOT / "src" / "runtimes" / "perl_layouts.h").read_text()
