# SPDX-License-Identifier: MIT
# shellcheck shell=dash
#
# The guest's first process, continued: runs the job, leaves the results with the host, powers off.
set -eu

cd /run/vm
# shellcheck source=/dev/null
. ./settings

# The kernel takes a second to go from tsc-early to tsc.
tries=100
while read -r source </sys/devices/system/clocksource/clocksource0/current_clocksource &&
	[ "$source" != "${clock:?}" ]; do
	tries=$((tries - 1))
	if [ "$tries" = 0 ]; then
		echo "the clock source is $source, not $clock"
		exit 1
	fi
	sleep 0.05
done

# Through pipes, so that a write doesn't wait for the host, and `>/dev/stderr` truncates nothing.
mkfifo -m 666 stdout stderr
cat stdout >>results/stdout &
stdout_pid=$!
cat stderr >>results/stderr &
stderr_pid=$!

status=0
(exec setsid /bin/sh /run/vm/job </dev/null >stdout 2>stderr) || status=$?

# What the job left running would hold the pipes open. Stopped, it can't fork away from us.
kill -STOP -1 2>/dev/null || true
for process in /proc/[0-9]*; do
	case ${process#/proc/} in
	1) ;;
	"$stdout_pid" | "$stderr_pid") kill -CONT "${process#/proc/}" ;;
	*) kill -KILL "${process#/proc/}" ;;
	esac 2>/dev/null || true
done
wait "$stdout_pid" "$stderr_pid" || true

sync
dmesg >results/dmesg
cat /proc/sys/kernel/tainted >results/tainted
echo "$status" >results/status
poweroff -f
