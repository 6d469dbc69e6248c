// SPDX-License-Identifier: GPL-2.0
/* The one clock that a capture's writers, in the kernel and outside it, all read. */

#include <linux/limits.h>
#include <asm/cpufeature.h>

#include "clock.h"

#define XCAP_CLOCK_SAMPLES 5

enum xcap_clock xcap_clock_choose(void)
{
	if (boot_cpu_has(X86_FEATURE_CONSTANT_TSC) && !check_tsc_unstable())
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
