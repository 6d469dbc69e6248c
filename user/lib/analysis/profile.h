/* SPDX-License-Identifier: MIT */
/* Calls and times for each function, and for each of its callers. */
#ifndef XCAP_ANALYSIS_PROFILE_H
#define XCAP_ANALYSIS_PROFILE_H

#include "lib/analysis/histogram.h"
#include "lib/analysis/kernel_time.h"
#include "lib/analysis/walk.h"

struct xcap_caller {
	u32 function; /* 0 if no recorded function made the calls */
	u64 calls;
	u64 total;
};

/* `total`, `away`, `kernel` and the callers' totals count recursion once. */
struct xcap_function_profile {
	struct xcap_histogram durations;	/* of completed calls; empty if it is untimed */
	XCAP_ARRAY(struct xcap_caller) callers; /* the most calls first */
	u64 self;
	u64 total;
	u64 calls;
	u64 callee_calls; /* the calls that it made */
	u64 incomplete;	  /* the calls whose exit was not seen */
	u64 away[XCAP_WAIT_STATES];
	struct xcap_kernel_work kernel;
	bool seen; /* the filter selected at least one of its frames */
	/* A span has no self time and no states. Its callers are the functions that began it. */
	bool is_span;
	u64 queued; /* the part of its total in which no thread was inside it */
};

struct xcap_profile {
	struct xcap_function_profile *functions; /* numbered as in the trace's names */
	size_t count;
	bool exact;	  /* no call can be missing or mistimed, and no caller was guessed */
	bool lacks_start; /* see xcap_walk_lacks_start() */
	bool too_deep;
	u32 doubts;
	struct xcap_span_counts spans;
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

/* Returns the part of the running time that is known to have been in the kernel. */
static inline u64 xcap_profile_system(const struct xcap_function_profile *function)
{
	return min(xcap_kernel_work_ns(&function->kernel), xcap_profile_running(function));
}

/* Estimates how much of the function's self time the probes themselves took. */
u64 xcap_profile_probe_time(const struct xcap_function_profile *function, u64 probe_cost);
/* Whether that is over a quarter, so that the function looks much slower than it is. */
bool xcap_profile_is_probe_bound(const struct xcap_function_profile *function, u64 probe_cost);

#endif
