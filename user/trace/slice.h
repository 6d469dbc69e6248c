/* SPDX-License-Identifier: MIT */
/*
 * A slice holds all that happened in a stretch of time, in every thread and in
 * the kernel. Times are nanoseconds from the capture's start.
 *
 * A program repeats itself, so a slice lists each different step once, and a
 * thread's run is then only a step's number and a delay for each event.
 */
#ifndef XCAP_TRACE_SLICE_H
#define XCAP_TRACE_SLICE_H

#include <linux/xcap.h>

#include "util/bytes.h"

#define XCAP_SLICE_EVENTS_MAX (1U << 23)
#define XCAP_SLICE_RUNS_MAX (1U << 21)
#define XCAP_CPUS_MAX 8192
/* Some 146 years, so that no sum of times overflows. */
#define XCAP_TIME_MAX (1ULL << 62)

/* The records of the same names in <linux/xcap.h> say what `value` and `size` hold. */
enum xcap_step_kind {
	XCAP_STEP_ENTER, /* value: a site */
	XCAP_STEP_EXIT,
	XCAP_STEP_JUMP,
	XCAP_STEP_NEW_STACK,
	XCAP_STEP_FIBER,
	XCAP_STEP_FORK,
	XCAP_STEP_FORKED,
	XCAP_STEP_STACK,
	XCAP_STEP_SIGNAL_STACK,
	XCAP_STEP_GAP,
	XCAP_STEP_END,	  /* the thread has exited, or called exec */
	XCAP_STEP_VANISH, /* its process ended while it stood where it did */
	XCAP_STEP_KINDS,
	XCAP_STEP_UNKNOWN =
		XCAP_STEP_KINDS, /* a later xcap's; only its delay and sp_change count */
};

struct xcap_step {
	u64 sp_change; /* from the run's previous step */
	u64 value;
	u32 size;
	u32 kind;
};

/* The same for all of a thread's runs, but for the name. */
struct xcap_identity {
	u64 id;	     /* never reused in a trace, as a tid may be */
	u32 process; /* the address space; likewise */
	u32 pid;
	u32 tid;
	u32 flags; /* XCAP_THREAD_MIDWAY, XCAP_THREAD_FOREIGN */
	char name[XCAP_NAME_MAX + 1];
};

/* Consecutive events of one thread. A thread's runs are in order of time. */
struct xcap_run {
	struct xcap_identity thread;
	u64 time; /* what the first delay counts from; the first sp_change counts from 0 */
	u32 first;
	u32 count;
};

enum xcap_system_kind {
	XCAP_SYSTEM_SWITCH,	   /* other: the next thread; value: enum xcap_switch_reason */
	XCAP_SYSTEM_WAKEUP,	   /* other: the thread woken; value: 1 if an interrupt woke it */
	XCAP_SYSTEM_MIGRATE,	   /* other: the thread moved; value: its new CPU */
	XCAP_SYSTEM_SOFTIRQ_BEGIN, /* other: the vector */
	XCAP_SYSTEM_SOFTIRQ_END,
	XCAP_SYSTEM_TASKLET_BEGIN, /* other: a handler in the names */
	XCAP_SYSTEM_TASKLET_END,
	XCAP_SYSTEM_IRQ_BEGIN, /* other: a handler in the names; value: the irq */
	XCAP_SYSTEM_IRQ_END,
	XCAP_SYSTEM_NAME,    /* other: the thread's process; text */
	XCAP_SYSTEM_GAP,     /* value: how many of this CPU's events were lost */
	XCAP_SYSTEM_COMMENT, /* other: the thread's process, or 0; value; text */
	XCAP_SYSTEM_TRIGGER, /* likewise */
	XCAP_SYSTEM_PAUSE,   /* of `tid`, by its runtime. other: a site; value: ns since it asked */
	XCAP_SYSTEM_RESUME,
	XCAP_SYSTEM_PARKED, /* other: a process's id in the trace; value: the turn it has reached */
	XCAP_SYSTEM_COUNTER, /* as a comment; value: signed; text: its name */
	XCAP_SYSTEM_KINDS,
};

/* An event that is no step of a recorded thread. */
struct xcap_system_event {
	u64 time;
	u64 value;
	u32 tid; /* the thread on the CPU, or XCAP_TID_IDLE or XCAP_TID_HIDDEN */
	u32 other;
	u32 text; /* an offset into the slice's text */
	u16 cpu;
	u16 kind;
};

enum xcap_tally {
	XCAP_TALLY_ENTER,
	XCAP_TALLY_EXIT,
	XCAP_TALLY_SWITCH,
	XCAP_TALLY_WAKEUP,
	XCAP_TALLY_MIGRATE,
	XCAP_TALLY_SOFTIRQ,
	XCAP_TALLY_TASKLET,
	XCAP_TALLY_IRQ,
	XCAP_TALLY_COMMENT,
	XCAP_TALLY_TRIGGER,
	XCAP_TALLY_COUNTER,
	XCAP_TALLIES,
};

struct xcap_slice {
	/* An event that was slow to reach the collector may lie before `begin`. */
	u64 begin;
	u64 end;
	u64 lost; /* by programs, since the slice before */
	u64 kernel_lost;
	u64 tallies[XCAP_TALLIES];
	bool has_unknown; /* it was read with kinds of events that a later xcap has added */

	XCAP_ARRAY(struct xcap_step) steps;
	XCAP_ARRAY(struct xcap_run) runs;
	XCAP_ARRAY(u32) codes; /* for each event, an index into steps */
	XCAP_ARRAY(u32) delays;
	XCAP_ARRAY(struct xcap_system_event) system; /* in order of time */
	struct xcap_bytes text;			     /* strings, each with its NUL */
};

void xcap_slice_clear(struct xcap_slice *slice);
void xcap_slice_copy(struct xcap_slice *to, const struct xcap_slice *from);
void xcap_slice_free(struct xcap_slice *slice);
/* Appends it, and tallies it. `text` may be NULL. */
void xcap_slice_add_system(struct xcap_slice *slice, const struct xcap_system_event *event,
			   const char *text);
void xcap_slice_sort_system(struct xcap_slice *slice);
u64 xcap_tallies_sum(const u64 *tallies);

void xcap_slice_encode(const struct xcap_slice *slice, struct xcap_bytes *out);
/* Unless the input is then bad, every index in the slice is in range. */
void xcap_slice_decode(struct xcap_slice *slice, struct xcap_input *input);

void xcap_identity_encode(const struct xcap_identity *thread, struct xcap_bytes *out);
void xcap_identity_decode(struct xcap_identity *thread, struct xcap_input *input);

static inline bool xcap_system_has_text(u32 kind)
{
	return kind == XCAP_SYSTEM_NAME || kind == XCAP_SYSTEM_COMMENT ||
	       kind == XCAP_SYSTEM_TRIGGER || kind == XCAP_SYSTEM_COUNTER;
}

static inline const char *xcap_system_text(const struct xcap_slice *slice,
					   const struct xcap_system_event *event)
{
	return xcap_system_has_text(event->kind) ? (const char *)slice->text.at + event->text : "";
}

#endif
