/* SPDX-License-Identifier: MIT */
/* Decides whether the new trace of a diff is too much slower than the old, as a check for CI. */
#ifndef XCAP_ANALYSIS_GATE_H
#define XCAP_ANALYSIS_GATE_H

#include "lib/analysis/diff.h"

/* The default `min_share`, 1%. */
#define XCAP_GATE_MIN_SHARE 10000

/* Both are in millionths. */
struct xcap_gate {
	u64 threshold; /* by how much a function's time may grow */
	u64 min_share; /* functions below this share of the longest one's time are ignored */
};

enum xcap_gate_result {
	XCAP_GATE_PASSED,
	XCAP_GATE_SLOWER, /* at least one function is over the threshold */
	/* None is, but that proves nothing: */
	XCAP_GATE_NOTHING_IN_COMMON,
	XCAP_GATE_CALLS_MISSING, /* see xcap_gate_accepts() */
	XCAP_GATE_ALL_SKIPPED,	 /* see xcap_gate_skips() */
};

/* Whether one side has all its calls, so that its sums can be judged. */
bool xcap_gate_accepts(const struct xcap_profile *profile);
/* Whether a function that both traces have can't be judged, as either lacks some of its time. */
bool xcap_gate_skips(const struct xcap_diff *diff, const struct xcap_pair *pair);

/* A function that is new, renamed or skipped is never over. Its time counts in its callers'. */
bool xcap_gate_is_over(const struct xcap_gate *gate, const struct xcap_diff *diff,
		       const struct xcap_pair *pair);
enum xcap_gate_result xcap_gate_check(const struct xcap_gate *gate, const struct xcap_diff *diff);

#endif
