/* SPDX-License-Identifier: MIT */
/* Replays a trace again, to break down the calls that the first pass picked. */
#ifndef XCAP_ANALYSIS_EXAMINE_H
#define XCAP_ANALYSIS_EXAMINE_H

#include "analysis/breakdown.h"
#include "analysis/outliers.h"

struct xcap_examined {
	struct xcap_pick pick;
	u64 index; /* among all of the function's calls, in order of time */
	struct xcap_identity thread;
	struct xcap_breakdown breakdown;
};

struct xcap_findings {
	XCAP_ARRAY(struct xcap_examined) slowest;
	struct xcap_breakdown typical; /* the sum of the typical calls */
};

/* Takes what xcap_outliers_find() took, and fills in one zeroed `findings` for each subject. */
void xcap_examine(struct xcap_findings *findings, const struct xcap_outliers *subjects,
		  size_t count, const u8 *subject_of, struct xcap_walk walk);
void xcap_findings_free(struct xcap_findings *findings);

#endif
