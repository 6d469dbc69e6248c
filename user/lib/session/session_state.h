/* SPDX-License-Identifier: MIT */
/* The state that session.c shares with session_flight.c. */
#ifndef XCAP_SESSION_SESSION_STATE_H
#define XCAP_SESSION_SESSION_STATE_H

#include "lib/patch/patcher.h"
#include "lib/session/command.h"
#include "lib/session/follow.h"
#include "lib/session/session_settings.h"
#include "lib/sources/sampler.h"
#include "runtime/base/clock.h"

struct xcap_session {
	struct xcap_session_settings *settings;
	struct xcap_session_callbacks callbacks;
	struct xcap_command command;  /* used if settings->pid is 0 */
	struct xcap_follow follow;    /* used otherwise */
	struct xcap_patcher *patcher; /* NULL if no code is to be patched or parked */
	struct xcap_args *args;	      /* NULL if no values are to be fetched */
	struct xcap_source source;
	struct xcap_sampler sampler;
	struct xcap_collector *collector; /* NULL until the session has started */
	struct xcap_recorder recorder;
	struct xcap_flight_recorder flight; /* used only with XCAP_START_RING */
	int fd;
	int lender; /* the connection to the watcher that has handed the process over, or -1 */
	u64 omissions_fetched_at;
	size_t warnings_given; /* of the patcher's */
	bool patches;	       /* false if another patcher has done so */
	bool awaits_launch;    /* the command is forked, and has yet to call exec */
	bool wants_snapshot;   /* SIGUSR1 has come, and is not yet handled */
	bool left_processes;
	u64 unread_events;
	u64 crashed_at; /* the time of the last crash, or 0 */
};

static inline bool session_is_ring(const struct xcap_session *session)
{
	return session->settings->flags & XCAP_START_RING;
}

static inline bool session_is_unattended(const struct xcap_session *session)
{
	return session->settings->flight.unattended;
}

static inline const struct xcap_registry_view *
session_registry_view(const struct xcap_session *session)
{
	return session->settings->pid ? &session->follow.target.view : NULL;
}

static inline void session_notify(const struct xcap_session *session,
				  enum xcap_session_notice notice)
{
	session->callbacks.notify(session->callbacks.context, notice);
}

static inline u64 session_start_ns(const struct xcap_session *session)
{
	return xcap_collector_setup(session->collector)->start_monotonic_ns;
}

static inline u64 session_now(const struct xcap_session *session)
{
	return xcap_clock_monotonic() - session_start_ns(session);
}

static inline void session_fetch_omissions(const struct xcap_session *session)
{
	xcap_capture_fetch_omissions(&session->source.capture,
				     xcap_registry_owner(session_registry_view(session)));
	if (session->patcher)
		xcap_patcher_fetch_omissions(session->patcher, &session->source.capture.buffer);
}

#endif
