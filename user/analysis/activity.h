/* SPDX-License-Identifier: MIT */
/* What the kernel did: to each recorded thread, and in each softirq, tasklet and handler. */
#ifndef XCAP_ANALYSIS_ACTIVITY_H
#define XCAP_ANALYSIS_ACTIVITY_H

#include "analysis/walk.h"

/* From its first recorded call to its end. Times are cut to the filter's window. */
struct xcap_thread_activity {
	struct xcap_identity identity;
	u64 total;
	u64 away[XCAP_SUSPENDED];
	u64 switches; /* off its CPU */
	u64 preemptions;
	u64 migrations;
	u64 wakeups;
	u64 latency; /* from wake-ups to running, summed */
	u64 longest_latency;
};

struct xcap_victim {
	struct xcap_who who;
	u64 count;
	u64 time;
};

/* Runs are selected by their beginning. Times leave out what was nested in them. */
struct xcap_handler_activity {
	struct xcap_handler handler;
	u64 count;
	u64 total;
	u64 longest;
	u64 longest_at;
	XCAP_ARRAY(struct xcap_victim) victims; /* the most time first */
	struct xcap_map victim_of;		/* private */
};

struct xcap_activity {
	struct xcap_visitor visitor;
	struct xcap_walk walk;
	XCAP_ARRAY(struct xcap_thread_activity) threads;   /* the most running time first */
	XCAP_ARRAY(struct xcap_handler_activity) handlers; /* the most time first */
	struct xcap_map handler_of;			   /* private */
};

void xcap_activity_build(struct xcap_activity *activity, struct xcap_trace *trace,
			 struct xcap_filter filter);
void xcap_activity_free(struct xcap_activity *activity);

static inline u64 xcap_activity_running(const struct xcap_thread_activity *thread)
{
	return thread->total - thread->away[XCAP_PREEMPTED] - thread->away[XCAP_BLOCKED] -
	       thread->away[XCAP_INTERRUPTED];
}

#endif
