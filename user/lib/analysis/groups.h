/* SPDX-License-Identifier: MIT */
/* Groups the calls of some functions by one of their values. A call is timed as `slow` times it. */
#ifndef XCAP_ANALYSIS_GROUPS_H
#define XCAP_ANALYSIS_GROUPS_H

#include "lib/analysis/histogram.h"
#include "lib/analysis/walk.h"

#define XCAP_GROUPS_OF_CALLS_MAX 100000

struct xcap_group {
	struct xcap_value value;
	u64 calls;
	u64 total;
	struct xcap_histogram durations; /* of the completed ones */
};

struct xcap_groups {
	XCAP_ARRAY(struct xcap_group) all; /* in the order of their first calls' ends */
	u64 calls_without;		   /* those that have no value of that name */
	u64 calls_left_out;		   /* those for whose value there was no room */
	bool has_recursion; /* some calls lie inside others, so their time is in the totals again */
};

/* `functions` has an element for each function of the trace, and marks those that are wanted. */
void xcap_groups_build(struct xcap_groups *groups, struct xcap_trace *trace,
		       struct xcap_filter filter, const bool *functions, u32 name);
void xcap_groups_free(struct xcap_groups *groups);

#endif
