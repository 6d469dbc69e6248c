/* SPDX-License-Identifier: MIT */
/*
 * The collector's part in parking. It leaves out the calls that a filter excludes,
 * from the first one on, and lists their code so that the processes stop making them.
 * It also names what the processes have listed themselves, to keep the budget.
 */
#ifndef XCAP_CAPTURE_PARKING_H
#define XCAP_CAPTURE_PARKING_H

#include "capture/patterns.h"
#include "capture/peers.h"
#include "control/buffer.h"

struct xcap_parking {
	struct xcap_patterns only;
	struct xcap_patterns skip;
	u32 budget_millionths; /* 0 for none */
	/* Once for each process that has parked anything. May be NULL. */
	void (*has_parked)(struct xcap_parking *parking, u32 pid);

	/* What came of it. */
	u32 refusals; /* processes that can't write their code */
	u32 refused_pid;
	int refusal; /* the first one's errno */
	bool list_full;

	/* The rest is private. */
	const struct xcap_buffer *buffer;
	XCAP_ARRAY(u8) site_verdicts;
	XCAP_ARRAY(u8) function_verdicts;
	struct xcap_map posted;
	u32 named; /* how much of the list */
};

static inline bool xcap_parking_filters(const struct xcap_parking *parking)
{
	return parking->only.count || parking->skip.count;
}

static inline bool xcap_parking_wanted(const struct xcap_parking *parking)
{
	return xcap_parking_filters(parking) || parking->budget_millionths;
}

/* Tells the capture's processes. False if they have used up the buffer already. */
bool xcap_parking_begin(struct xcap_parking *parking, const struct xcap_buffer *buffer,
			u64 probe_cost_ns);
/* Whether to leave out that record of a call. */
bool xcap_parking_excludes(struct xcap_parking *parking, struct xcap_peers *peers,
			   const struct xcap_peer *peer, u64 word, u64 ticks, u64 time);
/* Takes an XCAP_RECORD_PARKED. Returns whether peer->parked has gone up. */
bool xcap_parking_take(struct xcap_parking *parking, struct xcap_peers *peers,
		       struct xcap_peer *peer, const struct xcap_record *record, u64 time);
void xcap_parking_free(struct xcap_parking *parking);

#endif
