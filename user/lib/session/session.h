/* SPDX-License-Identifier: MIT */
/*
 * A session is one recording from start to end, of a command or of a running process. It prints
 * nothing: it reports through return values, callbacks and its result. The calls come in this
 * order:
 *
 *	xcap_session_new()	checks the process, if one is given
 *	xcap_session_start()	starts the capture, with the best source that works
 *	xcap_session_open()	writes the beginning of the trace
 *	xcap_session_launch()	lets the command run, or patches the process
 *	xcap_session_run()	collects events until the recording ends
 *	xcap_session_finish()	writes the rest of the trace
 *	xcap_session_free()	may follow any of them
 *
 * A session blocks the signals that it waits for, and reaps the caller's children. So a process can
 * have only one at a time.
 *
 * The modules of this folder, lowest first:
 *
 *   subscription      which control pages a running process watches
 *   target            a running process that is to be recorded
 *   handover          borrowing it from `xcapctl watch`
 *   follow            waiting for the end of such a recording
 *   trigger_rule      what --trigger asks for, and its limit
 *   trigger_names     checking those names, and keeping their functions from being parked
 *   triggers          finding the calls that exceed a limit
 *   crashes           which ends of a process are crashes
 *   agent_env         the environment that makes a command start with the agent
 *   processes         listing those that have the agent or libxcap
 *   command           running a command, and forwarding signals to it
 *   command_line      describing it in the trace
 *   source_choice     choosing the source and the size of the buffer
 *   flight_recorder   keeping the newest events, and deciding when to save them
 *   session_settings  what a session is to do, and whom it tells
 *   session_state     what the next two share
 *   session_flight    connecting a session to its flight recorder
 *   session           this interface
 */
#ifndef XCAP_SESSION_SESSION_H
#define XCAP_SESSION_SESSION_H

#include "lib/session/session_settings.h"

struct xcap_session;

/* What the pointers lead to lasts until the session is freed. */
struct xcap_session_result {
	int exit_status;     /* the command's, as a shell would give it; 0 for a running process */
	u32 pid;	     /* of the command or the process */
	u32 uid;	     /* its user */
	bool exited;	     /* that has ended */
	bool left_processes; /* processes that the command started are still running */
	const struct xcap_setup *setup;
	u64 end;		 /* the time up to which events have been collected */
	u64 events, lost_events; /* of a flight recorder, so far */
	const char *source;
	const struct xcap_names *names;
	const struct xcap_summary *summary;
	u64 trace_size;	      /* in bytes */
	u64 unread_events;    /* those that the ring overwrote before they could be read */
	u64 ignored_triggers; /* those that saved no snapshot, because of the limits */
	struct xcap_parking_result parking;
	const struct xcap_args *args; /* or NULL */
};

/*
 * Returns NULL, and fills in `error`, if the process can't be recorded. `settings` must outlive the
 * session. Call this before blocking signals, as the command inherits the present mask.
 */
struct xcap_session *xcap_session_new(struct xcap_session_settings *settings,
				      const struct xcap_session_callbacks *callbacks,
				      struct xcap_error *error);
/* Returns 0 or -errno, which `error` then explains. */
int xcap_session_start(struct xcap_session *session, struct xcap_error *error);
/*
 * Sends the trace to `fd`, which the caller closes after xcap_session_finish(). `rewindable` says
 * that it is a new regular file. A flight recorder takes -1, and then writes only snapshots.
 * Returns 0, or the -errno of a failed write.
 */
int xcap_session_open(struct xcap_session *session, int fd, bool rewindable);
/*
 * Returns 0 or -errno. For a process, `error` explains that. For a command it is that of the failed
 * exec, and the result's exit status is 126 or 127.
 */
int xcap_session_launch(struct xcap_session *session, struct xcap_error *error);
/*
 * Returns 0 once the command has exited, or for a running process once it has exited, the duration
 * is over or a signal has ended the recording. If a write fails, it returns that -errno at once.
 * Either way the capture is stopped.
 */
int xcap_session_run(struct xcap_session *session);
/* After xcap_session_run() has failed: waits for the command to exit, if there is one. */
void xcap_session_wait(struct xcap_session *session);
/* After xcap_session_run() has succeeded. Returns 0, or the -errno of a failed write. */
int xcap_session_finish(struct xcap_session *session);
/*
 * Writes what the flight recorder holds, from the time `from` on, as a trace. The caller may be a
 * fork. Returns 0 or -errno.
 */
int xcap_session_write_snapshot(struct xcap_session *session, u64 from, int fd);
/* Valid after xcap_session_launch(), and complete after xcap_session_finish(). */
struct xcap_session_result xcap_session_result(const struct xcap_session *session);
/*
 * Ends the capture, restores parked and patched code, and cancels a command that was never
 * launched.
 */
void xcap_session_free(struct xcap_session *session);

#endif
