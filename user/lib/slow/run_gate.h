/* SPDX-License-Identifier: MIT */
/*
 * `xcapctl diff --gate`: whether one figure of one function has grown, judged from several runs on
 * each side. A call is timed as `slow` times it.
 *
 * The calls of one run share that run's luck with the machine, so each run counts as one
 * observation, however many calls it has.
 */
#ifndef XCAP_SLOW_RUN_GATE_H
#define XCAP_SLOW_RUN_GATE_H

#include "lib/analysis/machine_speed.h"
#include "lib/util/error.h"

/* A difference is significant if chance would give it no more often than this. */
#define XCAP_SIGNIFICANCE 0.05
/* The same for the second test, which is stricter so that it adds few false failures. */
#define XCAP_ADJUSTED_SIGNIFICANCE 0.02

enum xcap_figure {
	XCAP_FIGURE_QUANTILE,
	XCAP_FIGURE_MEAN,
	XCAP_FIGURE_CALLS,
};

struct xcap_run_gate {
	char *function;
	enum xcap_figure figure;
	u32 quantile;  /* in millionths, like the next; a whole million is the maximum */
	u64 threshold; /* by how much the figure may grow */
	struct xcap_runs runs[XCAP_SIDES];
	u64 unfinished[XCAP_SIDES]; /* the calls that a time leaves out, as they have no end */
};

enum xcap_run_outcome {
	XCAP_RUNS_WITHIN,	 /* the threshold */
	XCAP_RUNS_INSIGNIFICANT, /* over it, but the runs vary too much to tell */
	XCAP_RUNS_OVER,
	XCAP_RUNS_OVER_ADJUSTED, /* over, once the machine's speed is allowed for */
};

struct xcap_run_comparison {
	double figures[XCAP_SIDES];
	double chance;
};

struct xcap_run_verdict {
	enum xcap_run_outcome outcome;
	struct xcap_run_comparison measured;
	struct xcap_run_comparison adjusted; /* with each run's figure divided by its slowness */
	size_t references; /* the functions that show that slowness; 0 if nothing was adjusted */
	bool is_tested;	   /* there are enough runs for any difference to be significant */
};

/* Adds a run. Returns 0, or -errno if the trace does not give that function's figure exactly. */
int xcap_run_gate_add(struct xcap_run_gate *gate, enum xcap_side side, struct xcap_trace *trace,
		      u32 function, struct xcap_filter filter, struct xcap_error *error);
struct xcap_run_verdict xcap_run_gate_judge(const struct xcap_run_gate *gate,
					    const struct xcap_speed_table *speeds);

#endif
