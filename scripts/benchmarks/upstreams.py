"""What timing upstreams costs a proxy, and what sampling goroutines costs offcpu."""
import re
import subprocess

from bench_support import (ROOT, SCRATCH, Settings, built, cpu_ns, print_heading, print_row,
                           read_line, running, spread)
from servers import proxy
from tracers import OURS, empty_hooks, tracing

SPAN_S = 3
# Where a tracepoint is inlined, only the dispatcher's caller tells which it is.
SOCKET_HOOKS = re.compile(r"(trace|traceiter)_(sock_send_length|sk_data_ready|inet_sock_set_state)"
                          r"|bpf_trace_run\d\s+\w+ (sock_def_readable|inet_sk_s\w+)")


def hook_percent(pid: int) -> float:
    """Of a process's CPU time, by perf's samples: other work on the machine does not change it."""
    data = str(SCRATCH / "hooks.data")
    subprocess.run(["perf", "record", "-q", "-g", "-e", "cpu-clock", "-F", "5000", "-p", str(pid),
                    "-o", data, "sleep", str(SPAN_S)], check=True)
    stacks = subprocess.run(["perf", "script", "-F", "ip,sym", "-i", data], check=True, text=True,
                            capture_output=True).stdout.strip().split("\n\n")
    return 100 * sum(bool(SOCKET_HOOKS.search(stack)) for stack in stacks) / len(stacks)


def measure(settings: Settings) -> None:
    print_heading("load", "figure", "%")
    floor = empty_hooks("empty hooks", "sock_send_length", "sk_data_ready", "inet_sock_set_state")
    for manner, keep_alive in (("with keep-alive", True), ("a connection a request", False)):
        for tracer in (OURS, floor):
            with proxy(keep_alive) as server, tracing(tracer, server.pid):
                shares = [hook_percent(server.pid) for _ in range(settings.rounds)]
            print_row([f"nginx proxying, {manner}",
                       f"its CPU time in the socket hooks: {tracer.name}", spread(shares, ".1f")])

    with running([built(str(ROOT / "tests/workloads/go/service.go")), "crowd"]) as crowd:
        read_line(crowd)
        shares = []
        with tracing(OURS, crowd.pid) as trace:
            trace.wait(1)
            for _ in range(settings.rounds):
                before = cpu_ns(trace.pid)
                trace.wait(SPAN_S)
                shares.append(100 * (cpu_ns(trace.pid) - before) / (SPAN_S * 1e9))
    print_row(["100,000 goroutines", "of a CPU that offcpu uses", spread(shares, ".1f")])
