/* SPDX-License-Identifier: MIT */
/* The clocks, past any clock_gettime() of the program's own. */
#ifndef XCAP_PLUGINS_HEAP_NOW_H
#define XCAP_PLUGINS_HEAP_NOW_H

#include <time.h>

#include "control/sys.h"

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec time = { 0 };

	xcap_sys(SYS_clock_gettime, clock, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

static inline u64 now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

#endif
