/* SPDX-License-Identifier: MIT */
/* Connects a session to its flight recorder: triggers from outside the events, and snapshots. */
#ifndef XCAP_SESSION_SESSION_FLIGHT_H
#define XCAP_SESSION_SESSION_FLIGHT_H

#include "lib/session/session_state.h"

/* Makes the flight recorder the collector's sink. Returns 0, or the -errno of a failed write. */
int session_flight_open(struct xcap_session *session, bool rewindable);
/* A process has ended with that wait status. `context` is the session. */
void session_flight_take_end(void *context, u32 pid, int status);
/* Handles SIGUSR1 and the crashes of the command's processes, also where there is no ring. */
void session_flight_take_signals(struct xcap_session *session);
/* Call it after each round of collecting, to save the snapshots that are due. */
void session_flight_advance(struct xcap_session *session);
/* Saves what is pending, and writes the trace. Returns 0, or the -errno of a failed write. */
int session_flight_finish(struct xcap_session *session, struct xcap_outcome outcome);

#endif
