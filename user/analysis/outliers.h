/* SPDX-License-Identifier: MIT */
/* Finds a function's slowest calls, and a few typical ones to hold them against. */
#ifndef XCAP_ANALYSIS_OUTLIERS_H
#define XCAP_ANALYSIS_OUTLIERS_H

#include "analysis/histogram.h"
#include "analysis/walk.h"

#define XCAP_SUBJECTS_MAX 16

struct xcap_pick {
	u64 rank;    /* the highest are kept */
	u64 ordinal; /* in the order of the replay, which is the same in every pass */
	u64 stack;
	u64 start;
	u64 end;
	u64 duration;
	bool complete;
};

struct xcap_picks {
	XCAP_ARRAY(struct xcap_pick) kept; /* the highest rank first */
	size_t wanted;
	u64 bar; /* the least rank that may still be among them */
};

/* The calls of one function, or of several that go by one name. */
struct xcap_outliers {
	u64 entries;			 /* whatever the filter */
	u64 calls;			 /* that the filter selects, as are all below */
	struct xcap_histogram durations; /* of the completed ones */
	struct xcap_picks slowest;
	struct xcap_picks typical;
};

/*
 * `subject_of` gives for each function its place in `subjects` plus one, or 0. The subjects
 * begin zeroed. Returns whether calls were too deep to be seen.
 */
bool xcap_outliers_find(struct xcap_outliers *subjects, size_t count, const u8 *subject_of,
			size_t wanted, struct xcap_walk walk);
void xcap_outliers_free(struct xcap_outliers *outliers);

#endif
