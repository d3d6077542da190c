"""What is installed from a fresh copy of the tracked files works away from them."""
import re
import shutil
import subprocess

import pytest

import harness
from harness import OFFCPU, PATIENCE, ROOT, attach, launch, marked_line, offcpu, scratch, start
from toolchains import build

slow = pytest.mark.slow
COMMANDS = ["top", "report", "record", "diff", "doctor"]
MANUAL = ROOT / "packaging" / "offcpu.1"


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def products():
    """A directory of all that can be installed. The copy that they were built in has gone."""
    if not (ROOT / ".git").exists():
        pytest.skip("only git knows which files a fresh clone has")
    copy, products = scratch(), scratch()
    tracked = run("git", "-c", f"safe.directory={ROOT}", "ls-files", "-z", cwd=ROOT).stdout
    run("xargs", "-0", "cp", "--parents", "-t", copy, input=tracked, cwd=ROOT)
    run("make", "static", "deb", cwd=copy)
    for name in "staged here", "removed":
        run("make", "install", f"DESTDIR={products / name}", "PREFIX=/opt/tools", cwd=copy)
    run("make", "uninstall", f"DESTDIR={products / 'removed'}", "PREFIX=/opt/tools", cwd=copy)
    shutil.copy(copy / "build" / "offcpu-static", products)
    shutil.copy(next(copy.glob("build/offcpu_*.deb")), products / "offcpu.deb")
    shutil.rmtree(copy)
    return products


@pytest.fixture
def assert_diagnoses(monkeypatch):
    def check(tool, **options):
        target = start(build("services.c"), "deadlock")
        monkeypatch.setattr(harness, "OFFCPU", tool)
        stuck = attach(target, duration="200ms", cwd="/", **options).finding("lock", "lock_both")
        assert stuck["site"]["line"] == marked_line("services.c", "deadlock")
        assert "<html" in offcpu("report", "-p", target.pid, "-d", "50ms", "--format", "html",
                                 cwd="/", **options).stdout

    return check


@slow
def test_make_install(products, assert_diagnoses):
    prefix = products / "staged here" / "opt" / "tools"
    assert files_under(prefix) >= {
        "bin/offcpu", "share/man/man1/offcpu.1", "share/bash-completion/completions/offcpu",
        "share/zsh/site-functions/_offcpu", "share/doc/offcpu/limits.md"}
    assert_diagnoses(prefix / "bin" / "offcpu")
    assert not files_under(products / "removed")


@slow
def test_static_binary_needs_no_other_file(products, assert_diagnoses):
    root = scratch()
    shutil.copy(products / "offcpu-static", root)
    enter = (f"cd {root} && mkdir -p proc sys && mount --rbind /proc proc && "
             'mount --rbind /sys sys && exec chroot . "$@"')
    assert_diagnoses("/offcpu-static", under=["unshare", "--mount", "sh", "-c", enter, "sh"])


@slow
def test_static_binary_runs_a_command_as_the_caller(products, monkeypatch):
    monkeypatch.setattr(harness, "OFFCPU", products / "offcpu-static")
    report = launch("sh", "-c", "echo $USER; id -u", env={"SUDO_UID": "65534", "SUDO_GID": "65534"})
    assert report.stdout.split() == ["nobody", "65534"]


@slow
def test_debian_package(products, assert_diagnoses):
    package, root = products / "offcpu.deb", scratch()
    depends = run("dpkg-deb", "--field", package, "Depends").stdout.strip()
    assert "libbpf1" in depends
    run("dpkg-checkbuilddeps", "-I", "-d", depends, "/dev/null")
    run("dpkg-deb", "--extract", package, root)
    assert files_under(root / "usr" / "share") >= {
        "man/man1/offcpu.1.gz", "zsh/vendor-completions/_offcpu", "doc/offcpu/copyright"}
    assert_diagnoses(root / "usr" / "bin" / "offcpu")


def options_of(command):
    return set(re.findall(r"^  ... (--[a-z-]+)", offcpu(command, "--help").stdout, re.M))


def test_manual_has_every_command_and_option():
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", MANUAL)
    assert page.stderr == ""
    assert re.findall(r"^  (\w+)  ", offcpu("--help").stdout, re.M) == COMMANDS
    assert all(f"offcpu {command} " in page.stdout for command in COMMANDS)
    assert set(re.findall(r"--[a-z][a-z-]+", page.stdout)) == {"--version"}.union(
        *map(options_of, COMMANDS))


def bash_offers(*words):
    script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _offcpu; '
              'printf "%s\\n" "${COMPREPLY[@]}"')
    return set(run("bash", "-c", script, ROOT / "packaging" / "offcpu.bash", OFFCPU,
                   *words).stdout.split())


def zsh_offers(*words):
    """Presses Tab in an interactive zsh, and reads the words that it then shows."""
    functions = scratch()
    shutil.copy(ROOT / "packaging" / "offcpu.zsh", functions / "_offcpu")
    (functions / ".zshrc").write_text(f"""
        fpath=({functions} $fpath); autoload compinit; compinit -uD
        stty rows 200 columns 200; LISTMAX=1000; PS1='> '; unsetopt list_ambiguous
        offer() {{ zle complete-word; zle -R; print; print OFFERED; exit }}
        zle -N offer; bindkey '^I' offer; print STARTED""")
    script = """zmodload zsh/zpty; zpty shell "ZDOTDIR=$1 TERM=xterm zsh -di"
        zpty -r shell text '*STARTED*> *'; zpty -wn shell "$2"$'\\t'
        zpty -r shell text '*OFFERED*'; print -r -- $text"""
    shown = run("zsh", "-fc", script, "zsh", functions, " ".join([str(OFFCPU), *words]),
                timeout=PATIENCE).stdout
    return set(re.sub(r"\x1b\[[\d;?]*\w|.\x08", "", shown).replace("=", " ").split())


@pytest.mark.parametrize("offers", [bash_offers, pytest.param(zsh_offers, marks=slow)])
def test_completion(offers):
    assert offers("") >= set(COMMANDS)
    for command in "report", "diff":
        assert {word for word in offers(command, "--") if re.match(r"--\w", word)} == options_of(
            command)
    formats = re.search(r"one of (.*)", offcpu("report", "--format", "?").stderr).group(1)
    assert offers("report", "--format", "") >= set(formats.split(", "))
    assert "sleep" in offers("report", "--", "sl")


def test_bash_completion_runs_no_process_name():
    directory = scratch()
    start("sh", "-c", "printf '$(>trap)' >/proc/$$/comm; echo ready; read line")
    start("sh", "-c", "printf plain-name >/proc/$$/comm; echo ready; read line")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert "plain-name" in bash_offers("report", "-n", "")
    assert not files_under(directory)
