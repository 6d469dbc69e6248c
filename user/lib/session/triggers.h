/* SPDX-License-Identifier: MIT */
/*
 * A visitor that times the watched calls and spans, and finds those that exceed their rule's limit.
 *
 * This is done in the collector and not in the probes. Only a replay knows how long a call lasts
 * across a tail call or a switch of fibers, and it serves programs that have an older libxcap.
 */
#ifndef XCAP_SESSION_TRIGGERS_H
#define XCAP_SESSION_TRIGGERS_H

#include "lib/collect/history.h"
#include "lib/session/trigger_rule.h"

#define XCAP_REASON_MAX 256
#define XCAP_CUT_CALLS 16

enum xcap_trigger_cause {
	XCAP_TRIGGER_SLOW,
	XCAP_TRIGGER_HANG,
	XCAP_TRIGGER_CRASH,
	XCAP_TRIGGER_ASKED, /* by xcap_trigger() or a signal */
};

struct xcap_trigger {
	enum xcap_trigger_cause cause;
	u32 rule;     /* its index; 0 if no call is concerned */
	u32 function; /* or 0 */
	u32 pid;
	u64 begin; /* of the call; both times are from the capture's start */
	u64 time;
	char reason[XCAP_REASON_MAX];
};

struct xcap_histograms {
	struct xcap_histogram *at;
	size_t count;
	size_t capacity;
};

struct xcap_triggers {
	struct xcap_visitor visitor;
	/* The caller sets these. */
	struct xcap_trigger_rules *rules;
	struct xcap_history *history;	   /* whose visitor this is */
	struct xcap_histograms *durations; /* if not NULL, gets every call, by function */
	bool finds_hangs;
	void (*fire)(struct xcap_triggers *triggers, const struct xcap_trigger *trigger);

	/* By rule, as of the last scan: when its oldest open call began, unless that hangs. */
	XCAP_ARRAY(u64) oldest_open;

	/* The rest is private. */
	XCAP_ARRAY(u32) first_link; /* by function; 0 if it is not watched */
	XCAP_ARRAY(struct xcap_rule_link) links;
	struct xcap_map namesakes; /* how many watched functions have each name, by its hash */
	u64 now;
	struct xcap_trigger cut[XCAP_CUT_CALLS]; /* the latest calls whose thread ended in them */
	u32 cut_count;
};

void xcap_triggers_init(struct xcap_triggers *triggers);
/* Call it before each slice is replayed. It matches the rules against the new functions. */
void xcap_triggers_prepare(struct xcap_triggers *triggers);
/* Looks at the calls that are open at `now`, between two slices. One that hangs fires once. */
void xcap_triggers_scan(struct xcap_triggers *triggers, u64 now);
/* Returns the watched call in which that process has just ended, or NULL. */
const struct xcap_trigger *xcap_triggers_cut_call(const struct xcap_triggers *triggers, u32 pid);
void xcap_triggers_free(struct xcap_triggers *triggers);

static inline bool xcap_trigger_is_call(const struct xcap_trigger *trigger)
{
	return trigger->cause == XCAP_TRIGGER_SLOW || trigger->cause == XCAP_TRIGGER_HANG;
}

static inline u64 xcap_trigger_duration(const struct xcap_trigger *trigger)
{
	return trigger->time - trigger->begin;
}

#endif
