/* SPDX-License-Identifier: MIT */
/* A slice's events one by one, as they are, in order of time across all threads. */
#ifndef XCAP_ANALYSIS_MERGE_H
#define XCAP_ANALYSIS_MERGE_H

#include "trace/slice.h"

struct xcap_merged {
	u64 time;
	const struct xcap_system_event *system; /* or else the rest */
	const struct xcap_identity *thread;
	const struct xcap_step *step;
	u64 sp;
};

struct xcap_merge_cursor {
	u64 time; /* of its next step */
	u64 sp;
	u32 run;
	u32 position;
};

struct xcap_merge {
	const struct xcap_slice *slice;
	size_t system_taken;
	XCAP_ARRAY(struct xcap_merge_cursor) heap;
};

void xcap_merge_init(struct xcap_merge *merge, const struct xcap_slice *slice);
bool xcap_merge_next(struct xcap_merge *merge, struct xcap_merged *event);
void xcap_merge_free(struct xcap_merge *merge);

#endif
