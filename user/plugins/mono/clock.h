/* SPDX-License-Identifier: MIT */
/* Reading a clock, in nanoseconds. */
#ifndef XCAP_MONO_CLOCK_H
#define XCAP_MONO_CLOCK_H

#include <time.h>

#include "util/base.h"

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

#endif
