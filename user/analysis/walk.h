/* SPDX-License-Identifier: MIT */
/* Replays as much of a trace as a filter needs. */
#ifndef XCAP_ANALYSIS_WALK_H
#define XCAP_ANALYSIS_WALK_H

#include "analysis/replay.h"
#include "trace/reader.h"

struct xcap_walk {
	struct xcap_trace *trace;
	struct xcap_filter filter;
	struct xcap_visitor *visitor;
	/* Read from the start even if the filter begins later, as counting all calls takes. */
	bool from_start;
	/* If set, called after each slice, with how far into the file it was. False stops. */
	bool (*after_slice)(struct xcap_walk *walk, const struct xcap_slice *slice, u64 offset);

	struct xcap_replay *replay; /* while it runs */
	bool too_deep;		    /* afterwards: calls past XCAP_DEPTH_MAX were left out */
};

/* Every thread is ended and every frame left by the time that it returns. */
void xcap_walk_run(struct xcap_walk *walk);

#endif
