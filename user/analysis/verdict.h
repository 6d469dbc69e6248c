/* SPDX-License-Identifier: MIT */
/* Why one call took longer than the typical one. */
#ifndef XCAP_ANALYSIS_VERDICT_H
#define XCAP_ANALYSIS_VERDICT_H

#include "analysis/breakdown.h"
#include "trace/reader.h"

#define XCAP_SPREAD_MAX 3

struct xcap_part {
	u32 function;
	u64 excess;
};

struct xcap_cause {
	enum xcap_state state;
	u64 excess;

	u32 in;	   /* the innermost function that holds most of the excess */
	u32 under; /* the next one outwards that does, or 0 */
	u64 calls; /* of `in` */
	u64 time;  /* that `in` spent in this state */
	double typical_calls;
	u64 typical_time;
	/* For work: the functions whose own code grew most. 0 past the last. */
	struct xcap_part spread[XCAP_SPREAD_MAX];

	const struct xcap_culprit *culprit; /* in the call's breakdown; NULL for work */
	u64 culprit_excess;
};

struct xcap_verdict {
	/* If not, the call is no slower than the typical one, and all its time counts as excess. */
	bool compared;
	size_t count;
	struct xcap_cause causes[XCAP_STATES]; /* the greatest first; lesser ones if they matter */
};

void xcap_verdict_reach(struct xcap_verdict *verdict, const struct xcap_breakdown *call,
			const struct xcap_breakdown *typical);

/* "work", "preempted", "blocked" or "interrupt"; NULL if the trace has no kernel events. */
const char *xcap_cause_name(const struct xcap_trace *trace, const struct xcap_cause *cause);
/* The thread's or the handler's name, or NULL. */
const char *xcap_cause_by(const struct xcap_trace *trace, const struct xcap_cause *cause);
/* One sentence, with users' text in it as it was recorded. The caller frees it. */
char *xcap_cause_text(const struct xcap_trace *trace, const struct xcap_verdict *verdict,
		      const struct xcap_cause *cause);
/* What the trace's source can't tell about any call, and which could; or NULL. */
const char *xcap_verdict_caveat(const struct xcap_trace *trace);

#endif
