/* SPDX-License-Identifier: MIT */
/* The flight recorder: a history, and the triggers that say when it is worth saving. */
#ifndef XCAP_CAPTURE_FLIGHT_H
#define XCAP_CAPTURE_FLIGHT_H

#include "capture/history.h"

#define XCAP_REASON_MAX 256

/* Fires when a call of `function` has taken longer than `ns`. */
struct xcap_rule {
	char *function;
	u64 ns;
	bool matched; /* some recorded function has that name */
};

struct xcap_flight_options {
	XCAP_ARRAY(struct xcap_rule) rules;
	u64 max_snapshots;
	u64 interval_ns;
};

struct xcap_flight {
	struct xcap_sink sink;
	struct xcap_history history;
	struct xcap_flight_options *options;
	/* Called when the moments after a trigger are in the history too. */
	void (*save)(struct xcap_flight *flight, const char *reason);
	u64 saved;
	u64 passed_over; /* triggers that came too soon, or too often */

	/* The rest is private. */
	struct xcap_visitor visitor;
	struct xcap_replay *replay;
	XCAP_ARRAY(u64) limits; /* by function */
	bool pending;
	u64 triggered_at;
	u64 last_shared; /* the latest trigger that the pending snapshot has to hold */
	u64 weight_since;
	char reason[XCAP_REASON_MAX];
};

void xcap_flight_init(struct xcap_flight *flight, const struct xcap_names *names, u64 capacity,
		      struct xcap_flight_options *options);
/* `time` is from the capture's start. Returns whether a snapshot will hold that moment. */
bool xcap_flight_trigger(struct xcap_flight *flight, u64 time, const char *reason);
/* Tells it that the history is whole up to `time`. UINT64_MAX saves what is pending. */
void xcap_flight_advance(struct xcap_flight *flight, u64 time);
void xcap_flight_free(struct xcap_flight *flight);

#endif
