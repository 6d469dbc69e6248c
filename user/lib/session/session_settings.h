/* SPDX-License-Identifier: MIT */
/* What a session is to do, and the callbacks through which it reports. */
#ifndef XCAP_SESSION_SESSION_SETTINGS_H
#define XCAP_SESSION_SESSION_SETTINGS_H

#include "lib/args/args.h"
#include "lib/collect/parking_settings.h"
#include "lib/session/flight_recorder.h"
#include "lib/sources/source.h"

/* The session marks the patterns and the trigger rules in here that match a function. */
struct xcap_session_settings {
	char **command;	 /* the command to run, if `pid` is 0 */
	u32 pid;	 /* the running process to record */
	u64 duration_ns; /* with `pid`: the longest time to record; 0 for no limit */
	bool patch;	 /* give probes to the code that has none */
	const struct xcap_source_type *source; /* NULL for the best one that works */
	u32 flags;    /* XCAP_START_*; XCAP_START_RING makes it a flight recorder */
	bool borrows; /* take the process over from `xcapctl watch`, if that has it */
	bool refuses_unknown_triggers; /* rather than warning of them */
	u32 buffer_mib;		       /* 0 for a size that suits the other settings */
	u64 count_below_ns;	       /* as for the collector */
	struct xcap_debug_dirs debug_dirs;
	struct xcap_parking_settings parking;
	struct xcap_args_settings args;
	struct xcap_flight_settings flight;
};

/* Things that a user should hear of at once, though the recording goes on. */
enum xcap_session_notice {
	XCAP_NOTICE_PARKING_TOO_LATE,	 /* the buffer filled before parking could begin */
	XCAP_NOTICE_SIGNAL_WITHOUT_RING, /* SIGUSR1 came, but this is no flight recorder */
	XCAP_NOTICE_SIGNAL_OVER_LIMIT,	 /* SIGUSR1 came, but the limits allow no snapshot now */
	XCAP_NOTICE_FOREIGN_WORKER,	 /* a descendant can't learn of the capture */
	XCAP_NOTICE_NO_SAMPLES, /* perf's CPU clock is not available to a flight recorder */
};

struct xcap_session_callbacks {
	void *context;
	void (*notify)(void *context, enum xcap_session_notice notice);
	/* A sentence on something that could not be patched or restored. */
	void (*warn)(void *context, const char *text);
	/*
	 * A snapshot is due, which xcap_session_write_snapshot() can write. Its reason may be
	 * empty. Returns as the flight recorder's `save` does.
	 */
	bool (*save_snapshot)(void *context, const struct xcap_snapshot *snapshot);
	/* Called after each round of collecting. Returns whether to go on. May be NULL. */
	bool (*tick)(void *context);
	/* Runs in the command's process, just before exec. May be NULL. */
	void (*before_exec)(char **argv);
};

#endif
