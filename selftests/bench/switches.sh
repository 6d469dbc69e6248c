#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# Usage, in the guest: switches.sh PROGRAM ROUNDS SOURCE...
# Prints "VARIANT NANOSECONDS" for each round and each way of recording switches.
set -eu

program=$1
rounds=$2
event=/sys/kernel/tracing/events/sched/sched_switch/enable
shift 2

# measure VARIANT COMMAND...
measure() {
	printf '%s ' "$1"
	shift
	# An event that is dropped costs less than one that is recorded.
	if ! "$@" 2>/tmp/errors || grep -q lost /tmp/errors; then
		cat /tmp/errors >&2
		exit 1
	fi
}

[ -e $event ] || mount -t tracefs none /sys/kernel/tracing
insmod "$XCAP_KO"
for _ in $(seq "$rounds"); do
	measure nothing "$program"

	echo 1 >$event
	measure ftrace "$program"
	echo 0 >$event

	xcapctl start 32 --cache wb 2>/dev/null
	measure start "$program"
	xcapctl stop 2>/dev/null

	for source; do
		# The collector keeps off the CPU that the program takes for itself.
		measure "$source" taskset 1 xcapctl record --source "$source" --buffer 64 \
			-o /tmp/trace.bin -- "$program"
	done
done
