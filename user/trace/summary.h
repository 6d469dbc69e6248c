/* SPDX-License-Identifier: MIT */
/* What a trace says of itself: how it was set up, at its start, and how it went, at its end. */
#ifndef XCAP_TRACE_SUMMARY_H
#define XCAP_TRACE_SUMMARY_H

#include "trace/slice.h"

#define XCAP_SOURCE_NAME_MAX 15
#define XCAP_COMMAND_MAX 255

/* A summary is read whole, and must stay small however long the capture ran. */
#define XCAP_COMMENTS_MAX 100000
#define XCAP_ROOTS_MAX 200000
#define XCAP_OPEN_STACKS_MAX 65536
#define XCAP_OPEN_FRAMES_MAX (1U << 23)

#define XCAP_NEEDS_PARKING (1ULL << 0)
/* The bits of a setup's `needs` that this reader can meet. */
#define XCAP_NEEDS_KNOWN XCAP_NEEDS_PARKING

struct xcap_setup {
	char source[XCAP_SOURCE_NAME_MAX + 1];
	char command[XCAP_COMMAND_MAX + 1]; /* empty unless `record` ran one */
	u32 flags;			    /* XCAP_START_* */
	u32 sees;			    /* XCAP_SEES_* */
	u32 clock;
	u32 buffer_mib;
	u64 start_monotonic_ns;
	u64 start_realtime_ns;
	u64 probe_cost_ns; /* of a call's two probes */
	u64 needs;	   /* a bit for each addition without which a reader would count wrongly */
};

enum xcap_end_reason {
	XCAP_END_UNKNOWN,
	XCAP_END_STOP,
	XCAP_END_EXIT,
	XCAP_END_FULL,
	XCAP_END_TRIGGER,
	XCAP_END_RUNNING,
	XCAP_END_REASONS,
};

struct xcap_comment {
	u64 time;
	u64 value;
	char *text;
	u32 tid;
	u32 pid; /* 0 if unknown */
	bool trigger;
};

/* Where a thread or a coroutine stood when its process or the capture ended. */
struct xcap_open_stack {
	struct xcap_identity thread;
	XCAP_ARRAY(u32) sites; /* the outermost first */
	bool truncated;
	bool suspended;
};

/* A frame that was entered before `since`, when its thread's record begins, and left later. */
struct xcap_root {
	u64 thread;
	u64 since;
	u64 until;
	u64 sp;
	u32 site;
};

struct xcap_summary {
	u64 begin; /* above 0 if a ring has dropped what came before */
	u64 end;
	enum xcap_end_reason end_reason;
	u64 lost;
	u64 kernel_lost;
	u64 overwritten;
	u64 names_lost;
	u64 threads;
	u64 tallies[XCAP_TALLIES];
	XCAP_ARRAY(struct xcap_comment) comments;
	XCAP_ARRAY(struct xcap_open_stack) open_stacks;
	u64 open_stacks_left_out;
	XCAP_ARRAY(struct xcap_root) roots; /* by thread, then by `since`, then outermost first */
};

void xcap_setup_encode(const struct xcap_setup *setup, struct xcap_bytes *out);
void xcap_setup_decode(struct xcap_setup *setup, struct xcap_input *input);

void xcap_summary_encode(const struct xcap_summary *summary, struct xcap_bytes *out);
void xcap_summary_decode(struct xcap_summary *summary, struct xcap_input *input);
void xcap_summary_free(struct xcap_summary *summary);

/* NULL for XCAP_END_UNKNOWN. */
const char *xcap_end_reason_name(enum xcap_end_reason reason);

#endif
