/* SPDX-License-Identifier: MIT */
/* Gives a time to the records whose probes did not read the clock. */
#ifndef XCAP_COLLECT_UNTIMED_H
#define XCAP_COLLECT_UNTIMED_H

#include "runtime/buffer/chunk.h"

/* The readings of the clock around the records that have been copied from a chunk. */
struct xcap_untimed_bounds {
	u32 before;  /* the low half */
	u64 after;   /* 0 if there is none */
	bool is_far; /* `after` may have another high half than the records */
};

/* The records must be of one chunk. This moves `before` on, for that chunk's next records. */
void xcap_untimed_fill_in(struct xcap_record *records, size_t count,
			  struct xcap_untimed_bounds *bounds);
/*
 * Returns the ticks of an untimed record that has been left with the time 0, or 0 if they are not
 * known. `time_high` is that of the last base.
 */
u64 xcap_untimed_look_ahead(const struct xcap_record *record, const struct xcap_record *end,
			    u64 time_high, const struct xcap_untimed_bounds *bounds);

#endif
