/* SPDX-License-Identifier: MIT */
/*
 * A replay turns slices back into calls and waits, and tells a visitor of each.
 * Every analysis and every export is a visitor, so they all agree on the stacks.
 *
 * A thread's events are visited in order of time. Different threads' are not,
 * except that a thread has been brought up to date before any kernel event that
 * names it.
 */
#ifndef XCAP_ANALYSIS_REPLAY_H
#define XCAP_ANALYSIS_REPLAY_H

#include "analysis/tasks.h"
#include "trace/names.h"
#include "trace/summary.h"

/* Deeper calls are left out, and reported. */
#define XCAP_DEPTH_MAX (1U << 22)

#define XCAP_FRAME_SELECTED (1U << 0)  /* by the filter */
#define XCAP_FRAME_INHERITED (1U << 1) /* its entry was not seen here, so it is no call */
#define XCAP_FRAME_CONTINUED (1U << 2) /* it has gone on in its split-off part */
#define XCAP_FRAME_AWAITS_PART (1U << 3)
#define XCAP_FRAME_BRACKET (1U << 4) /* from FastCAP, with no entry of its own yet */
#define XCAP_FRAME_HOSTS (1U << 5)   /* a coroutine's or signal stack lies in its locals */
#define XCAP_FRAME_BY_HAND (1U << 6) /* a bracket that is not of --xcap-fastcap */
#define XCAP_FRAME_PAUSE (1U << 7)   /* its runtime has stopped the thread */
#define XCAP_FRAME_BRACKETS (XCAP_FRAME_BRACKET | XCAP_FRAME_BY_HAND)
#define XCAP_FRAME_PARKED (1U << 8)  /* its exit may never be recorded */
#define XCAP_FRAME_VISITOR (1U << 9) /* this and higher bits are the visitor's */

/* The frame before it in memory is its caller's. Before the first lies one of function 0. */
struct xcap_frame {
	u64 sp;
	u64 entered;
	u64 away[XCAP_AWAY_STATES]; /* the stack's, at that time */
	u64 callees;		    /* the time that they took */
	u64 tag;		    /* the visitor's */
	u32 function;
	u32 site;
	u32 flags;
};

/* A thread's own stack, or a coroutine's. */
struct xcap_stack {
	struct xcap_frame *top;
	struct xcap_frame *base; /* the frame of function 0 */
	struct xcap_frame *last; /* that there is room for */
	u64 away[XCAP_AWAY_STATES];
	u64 id;		/* never reused in a replay */
	u64 tag;	/* the visitor's */
	bool own;	/* it is some thread's own */
	bool truncated; /* it may have frames from before `since` */
	u64 since;
	u64 suspended_at; /* when a thread last left it */

	/* The rest is private. */
	struct xcap_thread *thread; /* NULL while it is suspended */
	struct xcap_thread *owner;  /* whose own it is */
	u64 seen_sp;		    /* of the last event that was taken in full, or 0 */
	u64 low, high;
	bool exact;  /* those bounds are known, not estimated */
	bool recent; /* it has come to the front of its space's list since the last gap */
	u64 fiber;
	u64 guests_from; /* the lowest address of a stack inside one of its frames */
	struct xcap_stack *next, *previous;
};

struct xcap_thread {
	struct xcap_identity identity;
	struct xcap_stack *stack; /* the one that it is on */
	struct xcap_stack *own;
	struct xcap_task *task; /* NULL if the kernel's events can't be matched to it */
	u64 began;
	u64 now;
	u64 tag; /* the visitor's */
	bool selected;

	/* The rest is private. */
	struct xcap_space *space;
	u64 signal_low, signal_high;
	u64 jump_sp;
	struct {
		u64 id;
		u64 sp; /* on the old stack; 0 once that is known to be left */
		bool pending;
		XCAP_ARRAY(struct xcap_wait) waits;
	} fiber;
	struct {
		u64 slice, time, sp;
		u32 run, last_run, position;
	} cursor;
	char announced_name[XCAP_NAME_MAX + 1];
	bool begun, ended, advancing;
};

/* A frame as it is left. Time that its stack lay suspended is no part of `total`. */
struct xcap_call {
	u64 end;
	u64 total;
	bool complete; /* its exit was seen */
};

struct xcap_replay;

/* Frames have their times only for a visitor that has `enter` or `leave`. */
struct xcap_visitor {
	/* The frame is thread->stack->top. */
	void (*enter)(struct xcap_visitor *visitor, struct xcap_thread *thread,
		      struct xcap_stack *stack);
	/* The frame is still stack->top. The stack is not the thread's if it was suspended. */
	void (*leave)(struct xcap_visitor *visitor, struct xcap_thread *thread,
		      struct xcap_stack *stack, const struct xcap_call *call);
	/* When it ends. It fell on thread->stack->top. */
	void (*wait)(struct xcap_visitor *visitor, struct xcap_thread *thread,
		     const struct xcap_wait *wait);
	/* When a softirq, tasklet or handler ends, on any task. */
	void (*interrupt)(struct xcap_visitor *visitor, const struct xcap_task *task,
			  const struct xcap_interrupt *interrupt, u64 end);
	/* Before it takes effect. */
	void (*system)(struct xcap_visitor *visitor, const struct xcap_slice *slice,
		       const struct xcap_system_event *event);
	void (*begin_thread)(struct xcap_visitor *visitor, struct xcap_thread *thread);
	/* At thread->now, before its frames are closed. `exited` unless it was cut off. */
	void (*end_thread)(struct xcap_visitor *visitor, struct xcap_thread *thread, bool exited);
	/* After thread->stack has changed, at thread->now. */
	void (*switch_stack)(struct xcap_visitor *visitor, struct xcap_thread *thread,
			     struct xcap_stack *from);
	/* An exit has shown a frame that was entered before stack->since. */
	void (*root)(struct xcap_visitor *visitor, const struct xcap_root *root);
	/* An inner loop with `enter` and `leave` inlined; see shortcuts.h. */
	void (*take_shortcuts)(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			       u64 until);
};

/* Selects calls by entry time, half-open. A pid or tid of 0 is any. */
struct xcap_filter {
	u64 from;
	u64 to;
	u32 pid;
	u32 tid;
};

#define XCAP_FILTER_ALL ((struct xcap_filter){ .to = UINT64_MAX })

/* `summary` supplies the roots that were found when the trace was written. It may be NULL. */
struct xcap_replay *xcap_replay_new(const struct xcap_names *names,
				    const struct xcap_summary *summary, struct xcap_filter filter,
				    struct xcap_visitor *visitor);
void xcap_replay_slice(struct xcap_replay *replay, const struct xcap_slice *slice);
/* Ends every thread, at `time` or at its last event. The replay can then be used again. */
void xcap_replay_finish(struct xcap_replay *replay, u64 time);
/* Events are missing from here: ends every thread, and takes later ones as begun midway. */
void xcap_replay_break(struct xcap_replay *replay);
void xcap_replay_free(struct xcap_replay *replay);

/* Whether a call that the filter selected is still open. */
bool xcap_replay_has_selected(const struct xcap_replay *replay);
bool xcap_replay_too_deep(const struct xcap_replay *replay);
/* Whoever the kernel's events have named so far, or NULL. */
const struct xcap_task *xcap_replay_task(const struct xcap_replay *replay, u32 tid);

/* The state between two slices, so that a reader can begin there. */
void xcap_replay_save(const struct xcap_replay *replay, struct xcap_bytes *out);
/* Into a replay that has no threads. */
void xcap_replay_restore(struct xcap_replay *replay, struct xcap_input *input);

static inline size_t xcap_stack_depth(const struct xcap_stack *stack)
{
	return stack->top - stack->base;
}

/* How long the top frame has been in one of the states, callees included. */
static inline u64 xcap_stack_away(const struct xcap_stack *stack, enum xcap_state state)
{
	return stack->away[state] - stack->top->away[state];
}

/* The outermost first. */
#define xcap_for_each_frame(frame, stack) \
	for (struct xcap_frame * (frame) = (stack)->base + 1; (frame) <= (stack)->top; (frame)++)

#endif
