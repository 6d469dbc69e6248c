/* SPDX-License-Identifier: MIT */
/*
 * A sink that keeps the newest slices in memory, and writes them as a trace.
 *
 * The slices are held in segments, each of which begins with a checkpoint of the stacks. So what is
 * left always has its roots, and a call that began long ago still has its time of entry.
 *
 * A trace should also have typical calls to compare a slow one with. The caller counts those, in up
 * to XCAP_HISTORY_CLASSES classes. When a segment falls due while the later ones have too few calls
 * of one of its classes, it is kept as an *excerpt*.
 */
#ifndef XCAP_COLLECT_HISTORY_H
#define XCAP_COLLECT_HISTORY_H

#include "lib/collect/recorder.h"

#define XCAP_HISTORY_CLASSES 16

struct xcap_typical_counts {
	u32 of[XCAP_HISTORY_CLASSES];
};

/* By function. */
struct xcap_entry_counts {
	u64 *at;
	size_t count;
	size_t capacity;
};

struct xcap_segments {
	struct xcap_segment *at;
	size_t count;
	size_t capacity;
};

struct xcap_history {
	struct xcap_sink sink;
	const struct xcap_names *names;
	u64 capacity;		    /* the most weight to keep; see xcap_slice_weight() */
	struct xcap_replay *replay; /* has seen every slice; NULL if there is no visitor */
	/* The visitor adds to these, for the slice that is being replayed. */
	struct xcap_typical_counts typical;
	/*
	 * And it counts here all the calls and spans that begin, so that a snapshot can number
	 * them.
	 */
	struct xcap_entry_counts entries;

	/* The rest is private. */
	bool has_gap; /* some events were overwritten before they were read */
	struct xcap_segments segments, excerpts;
	size_t dropped; /* how many slices of the first segment no longer count */
	u64 weight;	/* of those that do */
	u64 events;	/* in all slices so far */
};

/* `visitor` must ask for whole calls. Without one, no memory is given back, which suits a dump. */
void xcap_history_init(struct xcap_history *history, const struct xcap_names *names, u64 capacity,
		       struct xcap_visitor *visitor);
/* Drops what exceeds the capacity. To keep what came after `needed`, it may grow to twice that. */
void xcap_history_trim(struct xcap_history *history, u64 needed);
/* Returns the beginning of the slice that holds `time`, or 0 if all begin later. */
u64 xcap_history_slice_at(const struct xcap_history *history, u64 time);
/*
 * Writes the slices that begin at `from` or later as a trace, and keeps them. It initializes
 * `recorder`, which the caller frees after reading its summary. Returns 0 or -errno.
 */
int xcap_history_write(const struct xcap_history *history, u64 from, struct xcap_recorder *recorder,
		       int fd, const struct xcap_setup *setup, struct xcap_outcome outcome);
void xcap_history_free(struct xcap_history *history);

/* Roughly the memory that a slice takes, counted in events. */
u64 xcap_slice_weight(const struct xcap_slice *slice);

#endif
