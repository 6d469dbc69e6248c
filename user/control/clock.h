/* SPDX-License-Identifier: MIT */
/* The clock that a capture's records are on. */
#ifndef XCAP_CONTROL_CLOCK_H
#define XCAP_CONTROL_CLOCK_H

#include <linux/xcap.h>

#include "util/base.h"

/* Spares later readings a system call. `vdso` is the auxiliary vector's AT_SYSINFO_EHDR. */
void xcap_clock_use_vdso(const void *vdso);
u64 xcap_clock_monotonic(void);

/* The TSC if the kernel trusts it, else the monotonic clock. */
enum xcap_clock xcap_clock_choose(void);
struct xcap_clock_pair xcap_clock_sample(enum xcap_clock clock);

static inline u64 xcap_clock_ticks(enum xcap_clock clock)
{
	return clock == XCAP_CLOCK_TSC ? __builtin_ia32_rdtsc() : xcap_clock_monotonic();
}

#endif
