/* SPDX-License-Identifier: MIT */
/* Feeds a trace file to a replay, reading only as much of it as the filter needs. */
#ifndef XCAP_ANALYSIS_WALK_H
#define XCAP_ANALYSIS_WALK_H

#include "lib/analysis/replay.h"
#include "lib/format/reader.h"

struct xcap_walk {
	struct xcap_trace *trace;
	struct xcap_filter filter;
	struct xcap_visitor *visitor;
	/* Read from the start even if the filter begins later, as numbering the calls requires. */
	bool from_start;
	/* Read a snapshot's excerpts of earlier times, and not its own slices. */
	bool excerpts;
	/* If set, is called before each slice. */
	void (*before_slice)(struct xcap_walk *walk, const struct xcap_slice *slice);
	/* If set, is called after each slice with its offset in the file. Returns false to stop. */
	bool (*after_slice)(struct xcap_walk *walk, const struct xcap_slice *slice, u64 offset);

	struct xcap_replay *replay;    /* while it runs */
	bool too_deep;		       /* afterwards: calls past XCAP_DEPTH_MAX were left out */
	u32 doubts;		       /* afterwards: see xcap_replay_doubts() */
	struct xcap_span_counts spans; /* afterwards, if the visitor follows spans */
};

/* When this returns, the visitor has seen every frame closed and every thread ended. */
void xcap_walk_run(struct xcap_walk *walk);
/* Whether a finished walk has seen every call that had probes, and with its right time. */
bool xcap_walk_is_exact(const struct xcap_walk *walk);
/* Whether a ring has dropped the start of the time that the walk's filter selects. */
bool xcap_walk_lacks_start(const struct xcap_walk *walk);

#endif
