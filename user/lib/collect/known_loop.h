/* SPDX-License-Identifier: MIT */
/* What the decoder's two inner loops share: that of known_calls.c, and that of known_values.c. */
#ifndef XCAP_COLLECT_KNOWN_LOOP_H
#define XCAP_COLLECT_KNOWN_LOOP_H

#include "lib/collect/decoder_state.h"

/* A loop covers at most this many ticks, so that their nanoseconds fit in 31 bits. */
#define KNOWN_SPAN_MAX ((1U << 30) - 1)

/* Within one base, both the time and the stack pointer can be worked on in 32 bits. */
struct known_clock {
	u32 first; /* the time of the record before the loop's first */
	u32 span;  /* the ticks from there to where the loop must stop */
	double ns_per_tick;
};

/* What the loop has taken. */
struct known_taken {
	const struct xcap_record *last; /* call */
	size_t records, entries, values;
};

/*
 * This is in floating point because gcc vectorizes a 32-by-32-bit product poorly. The mask keeps the
 * conversion defined for a record that is out of order, whose result is not used.
 */
static always_inline u32 known_ns_of(struct known_clock clock, u32 since)
{
	return (s32)((s32)(since & KNOWN_SPAN_MAX) * clock.ns_per_tick);
}

static always_inline u32 known_ns_at(struct known_clock clock, const struct xcap_record *record)
{
	return known_ns_of(clock, record->time - clock.first);
}

/*
 * Returns a negative number if a time is earlier than its predecessor, or past the span. Such
 * numbers can be combined with OR, which is cheaper to vectorize than comparisons are.
 */
static always_inline s32 known_disorder(struct known_clock clock, u32 since_before, u32 since)
{
	return (s32)(since | (since - since_before) | (clock.span - 1 - since));
}

#endif
