#!/bin/bash
# Runs inside a guest for test_kernels.py: takes a report on each scenario, and prints them as a tar.
set -eu
offcpu=$1 python=$2 accounting=$3 classes=$4 descriptors=$5 services=$6
workloads=$(dirname "$0")
cd "$(mktemp -d)"

report() {
	local name=$1 status=0

	"$offcpu" report --format json -o "$name.json" "${@:2}" >"$name.out" 2>"$name.err" || status=$?
	echo $status >"$name.status"
}

start_service() {
	exec 3< <(exec "$services" "$1")
	service=$!
	read -r -u 3
}

uname -r >release
report sleeps -- "$accounting" migrating
report spinner -- "$accounting" beside-spinner
report network -- "$descriptors" tcp6 epoll
report pipe -- "$descriptors" pipe poll
report child -- "$classes" child_poll_pidfd
report python -- "$python" "$workloads/traps.py" capture_output

start_service deadlock
report deadlock -p $service -d 500ms
kill $service

exec 3< <(exec "$python" "$workloads/upstream/peer.py" tcp 0.1)
tcp_peer=$!
read -r -u 3 _ tcp
exec 3< <(exec "$python" "$workloads/upstream/peer.py" unix 0.2)
unix_peer=$!
read -r -u 3 _ unix
exec 3< <(exec "$python" "$workloads/upstream/client.py" "reconnect=$tcp" "ask=$unix")
read -r -u 3
report upstream -p $! -d 3
kill $! $tcp_peer $unix_peer

echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/limited/service
echo +cpu >/sys/fs/cgroup/limited/cgroup.subtree_control
echo 20000 100000 >/sys/fs/cgroup/limited/cpu.max
start_service compute
echo $service >/sys/fs/cgroup/limited/service/cgroup.procs
report throttled -p $service -d 2
kill $service

tar -c -- *
