// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "lib/session/flight_recorder.h"

/*
 * A snapshot goes on for this long after its trigger, or until that fills this share of the
 * history. An unattended one is shorter, so that stalls which follow closely get one each.
 */
#define POST_TRIGGER_NS (100 * NSEC_PER_MSEC)
#define UNATTENDED_POST_TRIGGER_NS (10 * NSEC_PER_MSEC)
#define POST_TRIGGER_DIVISOR 8
#define PEAKS_MAX 32

struct peak {
	u64 duration;
	u64 end;
};

struct xcap_pending {
	bool waits;
	struct xcap_snapshot snapshot;
	u64 first_time;	  /* of the first trigger that shares it */
	u64 last_time;	  /* of the last */
	u64 weight_since; /* of the slices since the first */
	/* The earlier triggers' calls that no longer one has followed, so the longest is first. */
	XCAP_ARRAY(struct peak) peaks;
};

#define flight_of(pointer, member) container_of(pointer, struct xcap_flight_recorder, member)

static u64 post_trigger_ns(const struct xcap_flight_recorder *flight)
{
	return flight->settings->unattended ? UNATTENDED_POST_TRIGGER_NS : POST_TRIGGER_NS;
}

static void begin_pending(struct xcap_pending *pending, const struct xcap_trigger *trigger)
{
	pending->waits = true;
	pending->snapshot = (struct xcap_snapshot){ *trigger };
	pending->first_time = trigger->time;
	pending->last_time = trigger->time;
	pending->weight_since = 0;
}

static bool trigger_within_limits(struct xcap_flight_recorder *flight,
				  const struct xcap_trigger *trigger)
{
	struct xcap_pending *pending = flight->pending.at;

	if (pending->waits && trigger->time < pending->first_time + POST_TRIGGER_NS) {
		pending->last_time = max(pending->last_time, trigger->time);
		return true;
	}
	if (pending->waits || flight->saved >= flight->settings->max_snapshots ||
	    (flight->saved &&
	     trigger->time < pending->first_time + flight->settings->interval_ns)) {
		flight->ignored_triggers++;
		return false;
	}
	begin_pending(pending, trigger);
	return true;
}

/* Returns when the last call ended that was longer than this one, or 0. */
static u64 add_peak(struct xcap_pending *pending, const struct xcap_trigger *trigger)
{
	const struct peak peak = { xcap_trigger_duration(trigger), trigger->time };
	u64 end;

	while (pending->peaks.count && xcap_array_last(&pending->peaks)->duration <= peak.duration)
		pending->peaks.count--;
	end = pending->peaks.count ? xcap_array_last(&pending->peaks)->end : 0;
	if (pending->peaks.count == PEAKS_MAX)
		xcap_array_remove(&pending->peaks, 0, 1);
	*xcap_array_add(&pending->peaks) = peak;
	return end;
}

static void trigger_unattended(struct xcap_flight_recorder *flight,
			       const struct xcap_trigger *trigger)
{
	bool is_call = xcap_trigger_is_call(trigger);
	size_t others = flight->settings->rules.count + (trigger->cause == XCAP_TRIGGER_ASKED);
	struct xcap_pending *pending = &flight->pending.at[is_call ? trigger->rule : others];
	u64 longer_end = is_call ? add_peak(pending, trigger) : 0;

	if (!pending->waits)
		begin_pending(pending, trigger);
	else if (xcap_trigger_duration(trigger) <=
		 xcap_trigger_duration(&pending->snapshot.trigger))
		return;
	pending->snapshot.trigger = *trigger;
	pending->last_time = max(pending->last_time, trigger->time);
	pending->snapshot.latest_from = xcap_history_slice_at(&flight->history, trigger->begin);
	pending->snapshot.from = min(longer_end, pending->snapshot.latest_from);
}

bool xcap_flight_trigger(struct xcap_flight_recorder *flight, const struct xcap_trigger *trigger)
{
	if (!flight->settings->unattended)
		return trigger_within_limits(flight, trigger);
	trigger_unattended(flight, trigger);
	return true;
}

/* Such a call will take the pending one's place, and would be cut short if that were saved now. */
static bool longer_call_is_open(const struct xcap_flight_recorder *flight,
				const struct xcap_trigger *trigger)
{
	return flight->settings->unattended && trigger->cause == XCAP_TRIGGER_SLOW &&
	       flight->triggers.oldest_open.at[trigger->rule] <
		       flight->scanned - min(xcap_trigger_duration(trigger), flight->scanned);
}

static void save_if_due(struct xcap_flight_recorder *flight, struct xcap_pending *pending, u64 time)
{
	u64 capacity = flight->history.capacity;

	if (!pending->waits || time < pending->last_time)
		return;
	pending->snapshot.urgent = time == UINT64_MAX || pending->weight_since >= capacity / 2;
	if (time < pending->first_time + post_trigger_ns(flight) &&
	    pending->weight_since < capacity / POST_TRIGGER_DIVISOR)
		return;
	if (!pending->snapshot.urgent && longer_call_is_open(flight, &pending->snapshot.trigger))
		return;
	pending->waits = !flight->save(flight, &pending->snapshot);
	flight->saved += !pending->waits;
}

static void save_what_is_due(struct xcap_flight_recorder *flight, u64 time)
{
	xcap_array_for_each(pending, &flight->pending)
		save_if_due(flight, pending, time);
}

/* When the collector is behind, one slice can hold triggers that lie far apart. */
static void trigger_in_history(struct xcap_triggers *triggers, const struct xcap_trigger *trigger)
{
	struct xcap_flight_recorder *flight = flight_of(triggers, triggers);

	if (!flight->settings->unattended)
		save_what_is_due(flight, trigger->time);
	xcap_flight_trigger(flight, trigger);
}

/* Returns when the earliest call began that a snapshot is about, or may yet be about. */
static u64 needed_from(const struct xcap_flight_recorder *flight)
{
	u64 from = UINT64_MAX;

	xcap_array_for_each(begin, &flight->triggers.oldest_open)
		from = min(from, *begin);
	xcap_array_for_each(pending, &flight->pending) {
		if (pending->waits)
			from = min(from, pending->snapshot.trigger.begin);
	}
	return from;
}

static void scan(struct xcap_flight_recorder *flight, u64 time)
{
	xcap_triggers_scan(&flight->triggers, time);
	flight->scanned = time;
	xcap_history_trim(&flight->history, needed_from(flight));
}

void xcap_flight_advance(struct xcap_flight_recorder *flight, u64 time)
{
	if (time > flight->scanned && time != UINT64_MAX)
		scan(flight, time);
	save_what_is_due(flight, time);
}

static void take_request(struct xcap_flight_recorder *flight, const struct xcap_slice *slice,
			 const struct xcap_system_event *event)
{
	struct xcap_trigger trigger = { XCAP_TRIGGER_ASKED, .pid = event->other,
					.begin = event->time, .time = event->time };

	snprintf(trigger.reason, sizeof(trigger.reason), "%s", xcap_system_text(slice, event));
	trigger_in_history(&flight->triggers, &trigger);
}

static void add(struct xcap_sink *sink, const struct xcap_slice *slice)
{
	struct xcap_flight_recorder *flight = flight_of(sink, sink);

	flight->events += xcap_tallies_sum(slice->tallies);
	flight->lost_events += slice->lost + slice->kernel_lost;
	/* A signal's trigger arrives before the slices that led up to it, which must not count. */
	xcap_array_for_each(pending, &flight->pending) {
		if (slice->begin >= pending->first_time)
			pending->weight_since += xcap_slice_weight(slice);
	}
	flight->scanned = slice->begin;
	xcap_triggers_prepare(&flight->triggers);
	flight->history.sink.add(&flight->history.sink, slice);
	xcap_array_for_each(event, &slice->system) {
		if (event->kind == XCAP_SYSTEM_TRIGGER)
			take_request(flight, slice, event);
	}
	scan(flight, slice->end);
	save_what_is_due(flight, slice->end);
}

static void forget(struct xcap_sink *sink, u64 time)
{
	struct xcap_flight_recorder *flight = flight_of(sink, sink);

	/* Save now if the trigger is about to be dropped, even though the snapshot ends early. */
	xcap_array_for_each(pending, &flight->pending) {
		if (pending->first_time < time)
			save_if_due(flight, pending, UINT64_MAX);
	}
	flight->history.sink.forget(&flight->history.sink, time);
}

void xcap_flight_init(struct xcap_flight_recorder *flight, const struct xcap_names *names,
		      u64 capacity, struct xcap_flight_settings *settings)
{
	*flight = (struct xcap_flight_recorder){
		.sink = { add, forget },
		.settings = settings,
		.triggers = { .rules = &settings->rules,
			      .history = &flight->history,
			      .durations = settings->durations,
			      .finds_hangs = settings->unattended,
			      .fire = trigger_in_history },
	};
	xcap_triggers_init(&flight->triggers);
	xcap_history_init(&flight->history, names, capacity, &flight->triggers.visitor);
	xcap_array_extend(&flight->pending, settings->unattended ? settings->rules.count + 2 : 1);
}

void xcap_flight_free(struct xcap_flight_recorder *flight)
{
	xcap_history_free(&flight->history);
	xcap_triggers_free(&flight->triggers);
	xcap_array_for_each(pending, &flight->pending)
		xcap_array_free(&pending->peaks);
	xcap_array_free(&flight->pending);
}
