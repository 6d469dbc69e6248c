/* SPDX-License-Identifier: MIT */
/*
 * A sink that keeps the newest slices in memory. Those that it drops are replayed
 * first, so that the stacks at the start of what is left still have their roots.
 */
#ifndef XCAP_CAPTURE_HISTORY_H
#define XCAP_CAPTURE_HISTORY_H

#include "capture/recorder.h"

struct xcap_history {
	struct xcap_sink sink;
	const struct xcap_names *names;
	u64 capacity; /* in events, as a ring of the buffer's size would hold */
	u64 weight;   /* of what is kept, likewise */
	u64 dropped;  /* events */
	struct xcap_kept_slice *oldest, *newest;
	struct xcap_replay *before; /* NULL until a slice is dropped */
};

void xcap_history_init(struct xcap_history *history, const struct xcap_names *names, u64 capacity);
/* Writes what it holds, and goes on holding it. The caller frees the recorder. */
int xcap_history_write(const struct xcap_history *history, struct xcap_recorder *recorder, int fd,
		       const struct xcap_setup *setup, struct xcap_outcome outcome);
void xcap_history_free(struct xcap_history *history);

/* What a slice counts for against the capacity. */
u64 xcap_slice_weight(const struct xcap_slice *slice);

#endif
