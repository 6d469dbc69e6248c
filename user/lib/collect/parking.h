/* SPDX-License-Identifier: MIT */
/*
 * The collector's part in parking. When it first sees a call that a filter excludes, it adds the
 * function to the capture's park list, so that the processes switch its probes off. Until they
 * have, it drops those calls itself. It also finds the names of the functions that the processes
 * have added to the list to stay within the budget. If some functions are pinned, the processes add
 * only wishes, and the collector lists the functions that may be parked.
 */
#ifndef XCAP_COLLECT_PARKING_H
#define XCAP_COLLECT_PARKING_H

#include "lib/collect/producers.h"
#include "lib/collect/parking_settings.h"
#include "runtime/buffer/buffer.h"

struct xcap_parking {
	struct xcap_parking_settings *settings;
	/* Called once for each process that parks anything. May be NULL. */
	void (*has_parked)(void *context, u32 pid);
	void *context;
	struct xcap_parking_result result;
	bool only_reads; /* it is for a dump, which adds nothing to the list */

	/* The rest is private. */
	const struct xcap_buffer *buffer;
	XCAP_ARRAY(u8) site_verdicts;
	XCAP_ARRAY(u8) function_verdicts;
	struct xcap_map posted; /* the code that the collector has added to the list */
	u32 named;		/* how many entries of the list have been read and named */
	u32 listed;		/* how many there were at xcap_parking_count_list() */
	u32 granted;		/* how many have been searched for wishes */
};

/* Publishes the budget and creates the park list. Returns false if the buffer has no room left. */
bool xcap_parking_begin(struct xcap_parking *parking, const struct xcap_buffer *buffer,
			u64 probe_cost_ns);
/* Call these two before and after the notes are read, so that each wish's module is known. */
void xcap_parking_count_list(struct xcap_parking *parking);
void xcap_parking_grant_wishes(struct xcap_parking *parking, struct xcap_binaries *binaries);
/* For a call that is kept anyway. It matches the patterns, so that none is reported as unused. */
void xcap_parking_match(struct xcap_parking *parking, struct xcap_producers *producers,
			const struct xcap_producer *producer, u64 word, u64 ticks);
/* Whether a filter excludes the call with that `word`, at `time`. `ticks` chooses its module. */
bool xcap_parking_excludes(struct xcap_parking *parking, struct xcap_producers *producers,
			   const struct xcap_producer *producer, u64 word, u64 ticks, u64 time);
/*
 * Handles an XCAP_RECORD_PARKED, in which a process says how much of the list it has applied.
 * Returns whether producer->parked has gone up.
 */
bool xcap_parking_take(struct xcap_parking *parking, struct xcap_producers *producers,
		       struct xcap_producer *producer, const struct xcap_record *record, u64 time);
void xcap_parking_free(struct xcap_parking *parking);

#endif
