/* SPDX-License-Identifier: MIT */
/* The decoder's inner loop, which has to be much faster than the probes. */
#ifndef XCAP_COLLECT_KNOWN_CALLS_H
#define XCAP_COLLECT_KNOWN_CALLS_H

#include "lib/collect/decoder_state.h"

/* The loop's arithmetic is too narrow for a clock that is slower than 500 MHz. */
#define XCAP_KNOWN_SLOPE_MAX (2ULL << XCAP_SLOPE_SHIFT)

/* What stays the same for a stretch of calls: the clock's rate, and the process's mappings. */
struct xcap_stretch {
	u64 until; /* in ticks */
	u64 slope;
	size_t epoch;
	u32 context;
};

/*
 * Takes calls for as long as their steps are known and their times are in order, and returns how
 * many records it took. Each has become one event, past the end of the slice's codes and delays,
 * which must have room for `count` more. records[-1] is the call that was decoded last.
 */
size_t xcap_known_calls_take(const struct xcap_decoding *work, const struct xcap_stretch *stretch,
			     const struct xcap_record *records, size_t count);

#endif
