// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "lib/collect/exit_status.h"
#include "lib/session/crashes.h"
#include "lib/session/session_flight.h"

/* Omissions are fetched for each snapshot, and also this often, before newer ones replace them. */
#define OMISSIONS_NS NSEC_PER_SEC
/* A process's crash may be heard of twice: from its parent, and from the collector. */
#define SAME_CRASH_NS (200 * NSEC_PER_MSEC)
/* An unattended recorder keeps this share of the events that its buffer holds. */
#define UNATTENDED_HISTORY_DIVISOR 4

/*
 * A flight recorder writes its trace only at the end. Until then the file holds just a header, so
 * that after a kill it reads as a trace that was cut short.
 */
static int write_placeholder(struct xcap_session *session)
{
	struct xcap_trace_writer writer;

	xcap_trace_writer_init(&writer, session->fd, xcap_collector_setup(session->collector),
			       xcap_collector_names(session->collector));
	xcap_trace_writer_free(&writer);
	/* The final trace begins with the same bytes, and can simply be written over them. */
	lseek(session->fd, 0, SEEK_SET);
	return xcap_trace_writer_error(&writer);
}

static bool save_snapshot(struct xcap_flight_recorder *flight, const struct xcap_snapshot *snapshot)
{
	struct xcap_session *session = container_of(flight, struct xcap_session, flight);

	session_fetch_omissions(session);
	xcap_collector_read_omissions(session->collector);
	return session->callbacks.save_snapshot(session->callbacks.context, snapshot);
}

int session_flight_open(struct xcap_session *session, bool rewindable)
{
	struct xcap_setup *setup = xcap_collector_setup(session->collector);
	u64 slots = xcap_buffer_slots(&session->source.capture.buffer);

	setup->flags = (setup->flags & ~XCAP_START_DRAIN) | XCAP_START_RING;
	xcap_flight_init(&session->flight, xcap_collector_names(session->collector),
			 session_is_unattended(session) ? slots / UNATTENDED_HISTORY_DIVISOR :
							  slots,
			 &session->settings->flight);
	session->flight.save = save_snapshot;
	xcap_collector_set_sink(session->collector, &session->flight.sink);
	return rewindable ? write_placeholder(session) : 0;
}

/* A crash that ends the recording matters most, so it is saved whatever the limits. */
void session_flight_take_end(void *context, u32 pid, int status)
{
	struct xcap_session *session = context;
	struct xcap_flight_recorder *flight = &session->flight;
	struct xcap_snapshot snapshot = { .urgent = true };

	if (!xcap_crash_trigger(&snapshot.trigger, &flight->triggers, pid, status,
				session_now(session)))
		return;
	if (session_is_unattended(session) && session->crashed_at &&
	    snapshot.trigger.time < session->crashed_at + SAME_CRASH_NS)
		return;
	session->crashed_at = snapshot.trigger.time;
	if (session_is_unattended(session) ||
	    !(session->command.exited || session->follow.exited)) {
		xcap_flight_trigger(flight, &snapshot.trigger);
		return;
	}
	xcap_flight_advance(flight, UINT64_MAX);
	flight->save(flight, &snapshot);
}

static bool trigger_for_signal(struct xcap_session *session)
{
	u64 time = session_now(session);

	return xcap_flight_trigger(&session->flight,
				   &(struct xcap_trigger){ XCAP_TRIGGER_ASKED, .begin = time,
							   .time = time, .reason = "SIGUSR1" });
}

void session_flight_take_signals(struct xcap_session *session)
{
	if (session->wants_snapshot && !session_is_ring(session))
		session_notify(session, XCAP_NOTICE_SIGNAL_WITHOUT_RING);
	else if (session->wants_snapshot && !trigger_for_signal(session))
		session_notify(session, XCAP_NOTICE_SIGNAL_OVER_LIMIT);
	session->wants_snapshot = false;

	if (session->command.crash && session_is_ring(session))
		session_flight_take_end(session, session->command.crashed_pid,
					session->command.crash);
	session->command.crash = 0;
}

void session_flight_advance(struct xcap_session *session)
{
	u64 end = xcap_collector_outcome(session->collector).end;

	if (end - session->omissions_fetched_at >= OMISSIONS_NS) {
		session->omissions_fetched_at = end;
		session_fetch_omissions(session);
	}
	xcap_flight_advance(&session->flight, end);
}

int session_flight_finish(struct xcap_session *session, struct xcap_outcome outcome)
{
	const struct xcap_target *target = &session->follow.target;
	int status = session->follow.exited ? xcap_exit_status(target->exit_fd, target->owner.pid) :
					      XCAP_STATUS_UNKNOWN;

	session_flight_take_signals(session);
	if (status != XCAP_STATUS_UNKNOWN)
		session_flight_take_end(session, target->owner.pid, status);
	xcap_flight_advance(&session->flight, UINT64_MAX);
	session->unread_events = outcome.overwritten;
	if (session->fd < 0)
		return 0;
	return xcap_history_write(&session->flight.history, 0, &session->recorder, session->fd,
				  xcap_collector_setup(session->collector), outcome);
}
