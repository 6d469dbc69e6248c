/* SPDX-License-Identifier: MIT */
/* Pairs the functions of two runs, which may be of different builds. */
#ifndef XCAP_ANALYSIS_DIFF_H
#define XCAP_ANALYSIS_DIFF_H

#include "lib/analysis/profile.h"

enum xcap_side {
	XCAP_OLD,
	XCAP_NEW,
	XCAP_SIDES
};

/* One function, as it is in each of the two traces. */
struct xcap_pair {
	const char *name;
	u32 function[XCAP_SIDES]; /* 0 on a side that lacks it */
	u64 time[XCAP_SIDES];	  /* running or total; see `by_running` */
	bool untimed;		  /* on either side, so its times can't be compared */
};

struct xcap_diff {
	struct xcap_trace *traces[XCAP_SIDES];
	struct xcap_profile profiles[XCAP_SIDES];
	bool by_running; /* or else times are totals, as a side has no kernel events */
	u64 largest;	 /* the greatest time of any function, on either side */
	XCAP_ARRAY(struct xcap_pair) pairs; /* the greatest change first, up or down */
};

void xcap_diff_build(struct xcap_diff *diff, struct xcap_trace *before, struct xcap_trace *after,
		     struct xcap_filter filter);
void xcap_diff_free(struct xcap_diff *diff);

/* Returns the size of the change, whichever its direction, or 0 if it is not known. */
static inline u64 xcap_pair_change(const struct xcap_pair *pair)
{
	if (pair->untimed)
		return 0;
	return max(pair->time[XCAP_OLD], pair->time[XCAP_NEW]) -
	       min(pair->time[XCAP_OLD], pair->time[XCAP_NEW]);
}

#endif
