// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "capture/flight.h"
#include "util/units.h"

/* How much of what follows a trigger is kept: this long, or this share of the history. */
#define AFTERMATH_NS (100 * NSEC_PER_MSEC)
#define AFTERMATH_DIVISOR 8

bool xcap_flight_trigger(struct xcap_flight *flight, u64 time, const char *reason)
{
	if (flight->pending && time < flight->triggered_at + AFTERMATH_NS) {
		flight->last_shared = max(flight->last_shared, time);
		return true;
	}
	if (flight->pending || flight->saved >= flight->options->max_snapshots ||
	    (flight->saved && time < flight->triggered_at + flight->options->interval_ns)) {
		flight->passed_over++;
		return false;
	}
	flight->pending = true;
	flight->triggered_at = time;
	flight->last_shared = time;
	flight->weight_since = 0;
	snprintf(flight->reason, sizeof(flight->reason), "%s", reason);
	return true;
}

void xcap_flight_advance(struct xcap_flight *flight, u64 time)
{
	if (!flight->pending || time < flight->last_shared ||
	    (time < flight->triggered_at + AFTERMATH_NS &&
	     flight->weight_since < flight->history.capacity / AFTERMATH_DIVISOR))
		return;
	flight->pending = false;
	flight->saved++;
	flight->save(flight, flight->reason);
}

/* When the collector is behind, one slice can hold triggers that lie far apart. */
static void trigger_in_history(struct xcap_flight *flight, u64 time, const char *reason)
{
	xcap_flight_advance(flight, time);
	xcap_flight_trigger(flight, time, reason);
}

static void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack, const struct xcap_call *call)
{
	struct xcap_flight *flight = container_of(visitor, struct xcap_flight, visitor);
	u32 function = stack->top->function;
	char reason[XCAP_REASON_MAX];

	if (likely(call->total <= flight->limits.at[function]) || !call->complete)
		return;
	snprintf(reason, sizeof(reason), "%.200s took %s",
		 xcap_function_name(flight->history.names, function), duration_text(call->total));
	trigger_in_history(flight, call->end, reason);
}

static void set_new_limits(struct xcap_flight *flight)
{
	const struct xcap_names *names = flight->history.names;

	while (flight->limits.count < names->functions.count) {
		const char *name = xcap_function_name(names, flight->limits.count);
		u64 limit = UINT64_MAX;

		xcap_array_for_each(rule, &flight->options->rules) {
			if (!xcap_name_matches(name, rule->function))
				continue;
			rule->matched = true;
			limit = min(limit, rule->ns);
		}
		*xcap_array_add(&flight->limits) = limit;
	}
}

static void add(struct xcap_sink *sink, const struct xcap_slice *slice)
{
	struct xcap_flight *flight = container_of(sink, struct xcap_flight, sink);

	flight->history.sink.add(&flight->history.sink, slice);
	/* A signal comes ahead of the events that led up to it, and those are no aftermath. */
	if (slice->begin >= flight->triggered_at)
		flight->weight_since += xcap_slice_weight(slice);
	if (flight->replay) {
		set_new_limits(flight);
		xcap_replay_slice(flight->replay, slice);
	}
	xcap_array_for_each(event, &slice->system) {
		if (event->kind == XCAP_SYSTEM_TRIGGER)
			trigger_in_history(flight, event->time, xcap_system_text(slice, event));
	}
	xcap_flight_advance(flight, slice->end);
}

static void forget(struct xcap_sink *sink, u64 time)
{
	struct xcap_flight *flight = container_of(sink, struct xcap_flight, sink);

	/* Better a snapshot that ends early than one that has lost its trigger. */
	if (flight->triggered_at < time)
		xcap_flight_advance(flight, UINT64_MAX);
	flight->history.sink.forget(&flight->history.sink, time);
}

void xcap_flight_init(struct xcap_flight *flight, const struct xcap_names *names, u64 capacity,
		      struct xcap_flight_options *options)
{
	*flight = (struct xcap_flight){ .sink = { add, forget },
					.options = options,
					.visitor.leave = leave };
	xcap_history_init(&flight->history, names, capacity);
	if (options->rules.count)
		flight->replay = xcap_replay_new(names, NULL, XCAP_FILTER_ALL, &flight->visitor);
}

void xcap_flight_free(struct xcap_flight *flight)
{
	xcap_history_free(&flight->history);
	xcap_replay_free(flight->replay);
	xcap_array_free(&flight->limits);
}
