/* SPDX-License-Identifier: MIT */
/*
 * The sums for each pair of caller and callee, and each function's durations. Their tables miss the
 * cache, so calls are queued as they end, and a second thread adds them up a batch at a time.
 */
#ifndef XCAP_ANALYSIS_EDGES_H
#define XCAP_ANALYSIS_EDGES_H

#include "analysis/histogram.h"
#include "util/errand.h"

#define XCAP_EDGE_KEY(callee, caller) (((u64)(callee) + 1) << 32 | (caller))
#define XCAP_EDGE_CALLEE(key) (((key) >> 32) - 1)
#define XCAP_EDGE_CALLER(key) ((u32)(key))

/* In place of a duration. */
#define XCAP_ENDED_INCOMPLETE (UINT64_MAX - 1)
#define XCAP_ENDED_NO_CALL UINT64_MAX

struct xcap_ended_frame {
	u64 key;
	u64 duration;
	u64 total;
	u64 self;
};

struct xcap_edge {
	u64 key; /* 0 if it is empty */
	u64 calls;
	u64 total;
	u64 self;
};

struct xcap_edges {
	struct xcap_ended_frame *next, *end; /* of the batch that is being filled */

	/* The rest is the second thread's until xcap_edges_finish(), so on another cache line. */
	char padding[64];
	struct xcap_errand adder;
	struct xcap_ended_frame *batches;
	const struct xcap_ended_frame *sent, *sent_end;
	struct xcap_edge *table;
	size_t mask, count;
	struct xcap_histogram *durations; /* of completed calls, by function */
};

void xcap_edges_init(struct xcap_edges *edges, size_t functions);
void xcap_edges_send(struct xcap_edges *edges);
/* After this, `table` and `durations` are whole. */
void xcap_edges_finish(struct xcap_edges *edges);
/* But not the histograms themselves, which the caller has taken. */
void xcap_edges_free(struct xcap_edges *edges);

static inline void xcap_edges_add(struct xcap_edges *edges, struct xcap_ended_frame frame)
{
	struct xcap_ended_frame *place = edges->next++;

	*place = frame;
	if (unlikely(place + 1 == edges->end))
		xcap_edges_send(edges);
}

#endif
