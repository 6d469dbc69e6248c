/* SPDX-License-Identifier: MIT */
/* Calls and times for each function, and for each of its callers. */
#ifndef XCAP_ANALYSIS_PROFILE_H
#define XCAP_ANALYSIS_PROFILE_H

#include "analysis/histogram.h"
#include "analysis/walk.h"

struct xcap_caller {
	u32 function; /* 0 if no recorded function made the calls */
	u64 calls;
	u64 total;
};

/* `total`, `away` and the callers' totals count recursion once. */
struct xcap_function_profile {
	struct xcap_histogram durations;	/* of completed calls */
	XCAP_ARRAY(struct xcap_caller) callers; /* the most calls first */
	u64 self;
	u64 total;
	u64 calls;
	u64 callee_calls;
	u64 incomplete;
	u64 away[XCAP_SUSPENDED];
	bool seen;
};

struct xcap_profile {
	struct xcap_function_profile *functions; /* as in the names */
	size_t count;
	bool exact; /* no call can be missing */
	bool too_deep;
};

void xcap_profile_build(struct xcap_profile *profile, struct xcap_trace *trace,
			struct xcap_filter filter);
/* The same, with the caller's own walk, whose visitor it fills in. */
void xcap_profile_walk(struct xcap_profile *profile, struct xcap_walk *walk);
void xcap_profile_free(struct xcap_profile *profile);

static inline u64 xcap_profile_running(const struct xcap_function_profile *function)
{
	return function->total - function->away[XCAP_PREEMPTED] - function->away[XCAP_BLOCKED] -
	       function->away[XCAP_INTERRUPTED];
}

/* How much of the function's self time the probes themselves took. */
u64 xcap_profile_probe_time(const struct xcap_function_profile *function, u64 probe_cost);

#endif
