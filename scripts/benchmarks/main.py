"""Measures offcpu beside other tracers, and prints the results as Markdown tables."""
import argparse
import platform
import re
import signal
import subprocess
from pathlib import Path
from typing import Callable

import handover
import latency
import scale
import servers
import upstreams
from bench_support import CPUS, ROOT, Settings


def script(name: str) -> Callable[[Settings], None]:
    def run(_: Settings) -> None:
        subprocess.run([ROOT / "scripts" / name], check=True)
    return run


SECTIONS: dict[str, Callable[[Settings], None]] = {
    "handover": handover.measure,
    "servers": servers.measure,
    "upstreams": upstreams.measure,
    "latency": latency.measure,
    "memory": scale.memory,
    "scale": scale.growth,
    "sampling": scale.sampling,
    "top": script("bench-top"),
    "recording": script("bench-recording"),
    "exports": script("bench-exports"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION",
                        help=f"of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--rounds", type=int, default=7, help="pairs for each figure (7)")
    parser.add_argument("--minutes", type=float, default=10, help="for the memory section (10)")
    parser.add_argument("--only", default="", metavar="REGEX",
                        help="only the cells whose 'row/tool' matches")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"there is no section {name!r}")
    if len(CPUS) < 2:
        parser.error("it needs two CPUs")

    # So that the servers and loads are ended too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else 'unknown CPU'}, {len(CPUS)} CPUs, Linux {platform.release()}. "
          "Medians, with the quartiles in brackets.")
    for name in arguments.sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        SECTIONS[name](Settings(arguments.rounds, arguments.minutes, arguments.only))


main()
