"""Compiling workloads, and the runtimes that Debian does not ship."""
import fcntl
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, scratch

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "offcpu"
COMPILERS = {".c": "gcc", ".cc": "g++", ".cpp": "g++"}


def _run(command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **options)
    if done.returncode:
        pytest.fail(f"{command} failed:\n{done.stdout}{done.stderr}")


@functools.lru_cache(maxsize=None)
def build(source, *flags, compiler=None):
    """Compiles a C or C++ file under WORKLOADS, once a run for each set of flags."""
    source = WORKLOADS / source
    program = scratch() / source.stem
    _run([compiler or COMPILERS[source.suffix], "-O2", "-g", "-Wall", "-Wextra", "-Werror",
          "-D_GNU_SOURCE", "-pthread", source, "-o", program, *flags])
    return program


@functools.lru_cache(maxsize=None)
def build_go(source, *flags, go="go", cgo=False):
    """Compiles a Go file under WORKLOADS with the toolchain `go`, like `build`."""
    source = WORKLOADS / source
    program = scratch() / source.stem
    env = {**os.environ, "CGO_ENABLED": str(int(cgo)), "CC": "gcc", "GOTOOLCHAIN": "local",
           "GOPROXY": "off", "GOCACHE": str(CACHE / "go-build")}
    env.pop("GOROOT", None)
    _run([go, "build", "-o", program, *flags, source], env=env, cwd=source.parent)
    return program


@functools.lru_cache(maxsize=None)
def conda_prefix(spec):
    """The directory where a conda-forge package such as "python=3.9" is installed, in CACHE."""
    prefix = CACHE / "conda" / re.sub(r"[^\w.]+", "-", spec)
    complete = prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"{spec} comes from conda-forge, and micromamba is not installed")
            shutil.rmtree(prefix, ignore_errors=True)
            _run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                  "--override-channels", "--channel", "conda-forge", *spec.split()])
            complete.touch()
    return prefix


def conda_python(version):
    return conda_prefix(f"python={version}") / "bin" / "python3"
