#!/bin/bash
# guest_core.sh OFFCPU PYTHON PROGRAMS
# Runs inside a guest for test_kernels.py: takes a report on each scenario, and prints them as a tar.
set -eu
offcpu=$1 python=$2 programs=$3
workloads=$(dirname "$0")
groups=/sys/fs/cgroup
under=() started=()
cd "$(mktemp -d)"

# run NAME COMMAND ARGUMENT...: leaves the report in NAME.json.
run() {
	local name=$1 status=0

	"${under[@]}" "$offcpu" "$2" --format json "${@:3}" >"$name.out" 2>"$name.err" || status=$?
	echo $status >"$name.status"
}

report() {
	run "$1" report -o "$1.json" "${@:2}"
}

# start COMMAND...: returns when it is ready, with its pid in $pid and what it said in $ready.
start() {
	local output

	exec {output}< <(exec "$@")
	pid=$!
	started+=("$pid")
	read -r -u "$output" _ ready
}

in_background() {
	"$@" &
	started+=($!)
}

stop_all() {
	kill -KILL "${started[@]}"
	wait "${started[@]}" 2>/dev/null || true
	started=()
}

commands() {
	report sleeps -- "$programs/accounting" migrating
	report spinner -- "$programs/accounting" beside-spinner
	report network -- "$programs/descriptors" tcp6 epoll
	report pipe -- "$programs/descriptors" pipe poll
	report child -- "$programs/classes" child_poll_pidfd
	report python -- "$python" "$workloads/traps.py" capture_output
}

stall_loop() {
	local server

	exec {server}<>"/dev/tcp/127.0.0.1/$1"
	while printf s >&"$server" && read -r -n 1 -u "$server"; do
		read -r -t 0.05 -u "$server" || true
	done 2>/dev/null
}

# Loading the hooks takes seconds here, so these programs share each run.
several_programs() {
	local targets

	start perl "$workloads/naps.pl"
	start luajit "$workloads/naps.lua"
	start "$programs/waits" syscall
	echo "$ready" >go-callers
	start "$programs/services" deadlock
	start "$programs/services" healthy
	kill -STOP "$pid"
	start "$programs/event_loop" epoll
	targets=${started[*]}
	in_background stall_loop "$ready"
	run several record -o recording -p "$targets" -d 3
	cp several.out several.json
	report replayed -i recording
	rm recording

	start "$programs/services" system-calls
	"$offcpu" report -p "$targets $pid" -d 3 --hz 500 --stack-rate 20000 --weight wall \
		--format folded -o stressed.folded
	stop_all
}

upstream() {
	local tcp

	start "$python" "$workloads/upstream/peer.py" tcp 0.1
	tcp=$ready
	start "$python" "$workloads/upstream/peer.py" unix 0.2
	start "$python" "$workloads/upstream/client.py" "reconnect=$tcp" "ask=$ready"
	report upstream -p "$pid" -d 3
	stop_all
}

throttled() {
	echo +cpu >$groups/cgroup.subtree_control
	mkdir -p $groups/limited/service
	echo +cpu >$groups/limited/cgroup.subtree_control
	echo 20000 100000 >$groups/limited/cpu.max
	start "$programs/services" compute
	echo "$pid" >$groups/limited/service/cgroup.procs
	report throttled -p "$pid" -d 2
	stop_all
}

# A third of the time in the unit.
come_and_go() {
	local never

	exec {never}<> <(:)
	while echo "$1" >"$2/cgroup.procs"; do
		read -r -t 0.5 -u "$never" || echo "$1" >$groups/cgroup.procs
		read -r -t 1 -u "$never" || true
	done
}

unit() {
	local directory=$groups/system.slice/shop.service/workers

	mkdir -p $directory
	start "$programs/services" deadlock
	start "$programs/services" one-slow-worker
	echo "$pid" >visitor
	in_background come_and_go "$pid" $directory
	report unit --cgroup shop -d 4
	stop_all
}

# offcpu in a pid namespace, on a group of version 1.
container() {
	local first

	mkdir /run/v1
	mount -t cgroup -o none,name=test cgroup /run/v1
	mkdir /run/v1/pod
	start unshare --pid --fork --kill-child --mount-proc "$programs/services" one-slow-worker
	first=$(pgrep -P "$pid")
	echo "$first" >/run/v1/pod/cgroup.procs
	under=(nsenter --target "$first" --pid --mount --root --wd=.)
	report container --cgroup /pod -d 1
	under=()
	stop_all
}

machine() {
	mkdir -p $groups/system.slice/{busy,slow}.service
	for _ in 1 2; do
		start "$programs/services" compute
		echo "$pid" >$groups/system.slice/busy.service/cgroup.procs
	done
	start "$programs/services" one-slow-worker
	echo "$pid" >$groups/system.slice/slow.service/cgroup.procs
	start "$programs/services" healthy
	# A subscriber to the kernel's news of routes, of which there is none.
	# shellcheck disable=SC2016
	start perl -e 'socket S, 16, 3, 0; vec($set, fileno S, 1) = 1; $| = 1; print "ready\n";
		select $set, undef, undef, undef'
	pgrep -P 2 >kernel-threads
	report machine --all -d 3
	stop_all
}

sleeping_spinlocks() {
	[[ $(uname -r) == *-rt-* ]] || return 0
	start "$programs/services" kernel-contention
	report spinlocks -p "$pid" -d 2
	stop_all
}

offline_cpu() {
	echo 0 >/sys/devices/system/cpu/cpu1/online
	report offline -- sh -c 'taskset -c 2 sleep 0.1; true'
}

uname -r >release
grep -o ' finish_task_switch.*\| __tracepoint_sched_exit_tp$' /proc/kallsyms >hooks
commands
several_programs
upstream
throttled
unit
container
machine
sleeping_spinlocks
offline_cpu
tar -c -- *
