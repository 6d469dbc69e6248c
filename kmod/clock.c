// SPDX-License-Identifier: GPL-2.0
/* The one clock that a capture's writers, in the kernel and outside it, all read. */

#include <linux/limits.h>
#include <asm/cpufeature.h>

#include "clock.h"
#include "compat.h"

#define XCAP_CLOCK_SAMPLES 5

/* A module can't ask which clock source is in use, but it can see what that reads. */
static bool xcap_clock_tsc_keeps_time(void)
{
	struct system_time_snapshot now = {};
	u64 before = rdtsc_ordered();

	ktime_get_snapshot_id(CLOCK_REALTIME, &now);
	return before <= now.cycles && now.cycles <= rdtsc_ordered();
}

enum xcap_clock xcap_clock_choose(void)
{
	if (check_tsc_unstable())
		return XCAP_CLOCK_MONOTONIC;
	/* A virtual CPU seldom declares its TSC constant, even where the kernel relies on it. */
	if (boot_cpu_has(X86_FEATURE_CONSTANT_TSC) || xcap_clock_tsc_keeps_time())
		return XCAP_CLOCK_TSC;
	return XCAP_CLOCK_MONOTONIC;
}

/* Reads @clock and CLOCK_MONOTONIC at as nearly the same moment as can be had. */
struct xcap_clock_pair xcap_clock_sample(enum xcap_clock clock)
{
	struct xcap_clock_pair pair = {};
	u64 narrowest = U64_MAX;
	int i;

	if (clock == XCAP_CLOCK_MONOTONIC) {
		pair.monotonic_ns = ktime_get_ns();
		pair.ticks = pair.monotonic_ns;
		return pair;
	}

	/* An interrupt or the hypervisor can spoil any one sample. */
	for (i = 0; i < XCAP_CLOCK_SAMPLES; i++) {
		u64 before = rdtsc_ordered();
		u64 ns = ktime_get_ns();
		u64 width = rdtsc_ordered() - before;

		if (width <= narrowest) {
			narrowest = width;
			pair.ticks = before + width / 2;
			pair.monotonic_ns = ns;
		}
	}
	return pair;
}
