/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_CLOCK_H
#define _XCAP_CLOCK_H

#include <linux/ktime.h>
#include <linux/xcap.h>
#include <asm/tsc.h>

enum xcap_clock xcap_clock_choose(void);
struct xcap_clock_pair xcap_clock_sample(enum xcap_clock clock);

/* Safe in any context, also under the timekeeper's lock. */
static __always_inline u64 xcap_clock_read(enum xcap_clock clock)
{
	return likely(clock == XCAP_CLOCK_TSC) ? rdtsc() : ktime_get_mono_fast_ns();
}

#endif /* _XCAP_CLOCK_H */
