/* SPDX-License-Identifier: MIT */
/* What the page's timeline draws: a track for each thread, coroutine and CPU. */
#ifndef XCAP_EXPORT_TIMELINE_H
#define XCAP_EXPORT_TIMELINE_H

#include "analysis/slow.h"
#include "export/bars.h"

/* Of threads and coroutines. One with a slow call gets its track even so. */
#define XCAP_TRACKS_MAX 1000

/* Before it lies a lane for each state. That of XCAP_RUNNING has the track's whole life. */
#define XCAP_LANE_NESTED XCAP_STATES
#define XCAP_LANES (XCAP_LANE_NESTED + 1)

enum xcap_track_kind {
	XCAP_TRACK_THREAD,
	XCAP_TRACK_COROUTINE,
	XCAP_TRACK_CPU,
};

/* A call's `what` is its function. That of a wait, or of a CPU's interrupt work, is a label. */
struct xcap_track {
	enum xcap_track_kind kind;
	struct xcap_identity thread; /* for a coroutine, the first that it was seen on */
	u32 cpu;
	struct xcap_lane *lanes[XCAP_LANES];
	u64 too_deep; /* private: calls that the next bar is to count as hidden in it */
};

/* Where a slow call is drawn. */
struct xcap_spot {
	const struct xcap_examined *call;
	size_t subject;
	u64 calls; /* itself and all in it */
	enum xcap_detail detail;
	size_t track;
	size_t depth;
	bool found;
};

struct xcap_timeline {
	struct xcap_visitor visitor;
	struct xcap_walk walk;
	struct xcap_bars bars;
	XCAP_ARRAY(struct xcap_track) tracks;
	XCAP_ARRAY(struct xcap_spot) spots; /* in the order of the findings */
	XCAP_ARRAY(char *) labels;	    /* the first is empty */
	u64 tracks_left_out;
	bool too_deep; /* calls past XCAP_BAR_DEPTHS are merged into their callers */

	/* The rest is private. */
	struct xcap_map thread_tracks, cpu_tracks, label_of, slow_starts, slow_stacks;
};

/* `budget` bars are for all that is no slow call; those get some more. */
void xcap_timeline_build(struct xcap_timeline *timeline, struct xcap_trace *trace,
			 struct xcap_filter filter, const struct xcap_slow *slow, size_t budget);
void xcap_timeline_free(struct xcap_timeline *timeline);

#endif
