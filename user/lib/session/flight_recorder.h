/* SPDX-License-Identifier: MIT */
/*
 * The flight recorder is a sink that keeps the newest slices, and decides when to save them as a
 * snapshot.
 *
 * A trigger does not save at once. The snapshot is pending until the events shortly after the
 * trigger have arrived too, and further triggers in that time share it.
 *
 * If it is *unattended*, each snapshot is about one call. Each rule then has a pending snapshot of
 * its own, as do crashes and requests, and the longest call that shares one becomes its subject.
 */
#ifndef XCAP_SESSION_FLIGHT_RECORDER_H
#define XCAP_SESSION_FLIGHT_RECORDER_H

#include "lib/session/triggers.h"

struct xcap_flight_settings {
	struct xcap_trigger_rules rules;
	struct xcap_histograms *durations; /* as in struct xcap_triggers */
	bool unattended;
	/* These two limits apply only otherwise. */
	u64 max_snapshots;
	u64 interval_ns; /* the least time from one snapshot's trigger to the next one's */
};

struct xcap_snapshot {
	struct xcap_trigger trigger;
	u64 from;	 /* it leaves out the slices before this, which hold a longer call */
	u64 latest_from; /* with a later `from`, it would lack the start of the trigger's call */
	bool urgent;	 /* it can't wait any longer */
};

struct xcap_flight_recorder {
	struct xcap_sink sink;
	struct xcap_history history;
	struct xcap_flight_settings *settings;
	/*
	 * The caller sets this. It is called when a snapshot is due, to write the history. Unless
	 * that is urgent it may return false, and is then called again later.
	 */
	bool (*save)(struct xcap_flight_recorder *flight, const struct xcap_snapshot *snapshot);
	u64 saved;	      /* how many snapshots have been due */
	u64 ignored_triggers; /* those that the limits did not allow */
	u64 events, lost_events;

	/* The rest is private. */
	struct xcap_triggers triggers;
	XCAP_ARRAY(struct xcap_pending) pending;
	u64 scanned; /* the time of the last scan */
};

/* `capacity` is roughly how many events to keep. `settings` must outlive the flight recorder. */
void xcap_flight_init(struct xcap_flight_recorder *flight, const struct xcap_names *names,
		      u64 capacity, struct xcap_flight_settings *settings);
/* Returns whether a snapshot will hold the trigger's moment. */
bool xcap_flight_trigger(struct xcap_flight_recorder *flight, const struct xcap_trigger *trigger);
/* Tells it that the history is whole up to `time`. UINT64_MAX saves what is pending. */
void xcap_flight_advance(struct xcap_flight_recorder *flight, u64 time);
void xcap_flight_free(struct xcap_flight_recorder *flight);

#endif
