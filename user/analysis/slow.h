/* SPDX-License-Identifier: MIT */
/* The slowest calls of some functions, broken down, in memory that a trace's length has no say in. */
#ifndef XCAP_ANALYSIS_SLOW_H
#define XCAP_ANALYSIS_SLOW_H

#include "analysis/examine.h"
#include "analysis/verdict.h"

#define XCAP_SLOW_CALLS_MAX 10000
#define XCAP_NEARBY_MAX 3

/* For each subject, one of its functions, its durations, and its examined calls. */
struct xcap_slow {
	size_t count;
	u32 functions[XCAP_SUBJECTS_MAX];
	struct xcap_outliers outliers[XCAP_SUBJECTS_MAX];
	struct xcap_findings findings[XCAP_SUBJECTS_MAX];
	bool too_deep;
};

struct xcap_slow_query {
	struct xcap_filter filter;
	size_t calls; /* for each subject */
	/* Marks the functions that are the one subject. If NULL, ... */
	const bool *functions;
	size_t subjects; /* ... at most so many are chosen: those whose worst calls stand out most */
};

void xcap_slow_build(struct xcap_slow *slow, struct xcap_trace *trace,
		     const struct xcap_slow_query *query);
void xcap_slow_free(struct xcap_slow *slow);

/* The comments nearest to the call, in order of time. Returns how many. */
size_t xcap_slow_nearby(const struct xcap_summary *summary, const struct xcap_pick *call,
			const struct xcap_comment *nearby[XCAP_NEARBY_MAX]);

#endif
