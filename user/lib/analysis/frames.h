/* SPDX-License-Identifier: MIT */
/*
 * The threads, stacks and frames that a replay rebuilds from a trace, as a visitor sees them. Their
 * private fields are declared here only so that the inner loop can be inlined.
 */
#ifndef XCAP_ANALYSIS_FRAMES_H
#define XCAP_ANALYSIS_FRAMES_H

#include "lib/analysis/tasks.h"
#include "lib/format/value.h"

/* Deeper calls are left out, and reported. */
#define XCAP_DEPTH_MAX (1U << 22)

/*
 * The flags of a frame. Checkpoints store them, so their values are part of the trace format.
 *
 * A "part" is a piece of a function that the compiler has split off, such as f.part.0. A "bracket"
 * is a frame that FastCAP opens in the caller, around a call to a function that may have no probes.
 */
#define XCAP_FRAME_SELECTED (1U << 0)  /* the filter selects it */
#define XCAP_FRAME_INHERITED (1U << 1) /* its entry was not seen, so it is not counted as a call */
#define XCAP_FRAME_CONTINUED (1U << 2) /* it is now running in its part */
#define XCAP_FRAME_AWAITS_PART (1U << 3) /* it has jumped to its part, whose entry is to come */
#define XCAP_FRAME_BRACKET (1U << 4)	 /* a bracket whose callee has recorded no entry so far */
#define XCAP_FRAME_HOLDS_STACK (1U << 5) /* a coroutine's or signal stack lies among its locals */
#define XCAP_FRAME_BY_HAND (1U << 6)	 /* a bracket from XCAP_FASTCAP(), not --xcap-fastcap */
#define XCAP_FRAME_PAUSE (1U << 7)	 /* the time for which a runtime has stopped the thread */
#define XCAP_FRAME_BRACKETS (XCAP_FRAME_BRACKET | XCAP_FRAME_BY_HAND)
#define XCAP_FRAME_PARKED (1U << 8) /* its function is parked, so its exit may never come */
#define XCAP_FRAME_VALUES (1U << 9) /* it has arguments or a result */
/* See tail_calls.h for these two. */
#define XCAP_FRAME_TAIL_CALLER (1U << 10)
#define XCAP_FRAME_TAIL_CALLEE (1U << 11)
#define XCAP_FRAME_VISITOR (1U << 12) /* this and higher bits are for the visitor's own use */

/* An open call. A stack's frames are an array, so frame[-1] is always the caller's. */
struct xcap_frame {
	u64 sp;
	u64 entered;
	u64 away[XCAP_AWAY_STATES]; /* the stack's counters when the frame was entered */
	u64 callees;		    /* the total time of the calls that it has made */
	u64 tag;		    /* for the visitor's own use */
	u32 function;
	u32 site;
	u32 flags;
	u32 context; /* for the visitor's own use, like `tag` */
};

/* A thread's own stack, or a coroutine's. */
struct xcap_stack {
	struct xcap_frame *top;	    /* the innermost frame, or `base` if there is none */
	struct xcap_frame *base;    /* a placeholder of function 0, the caller of the outermost */
	struct xcap_frame *last;    /* the last frame that there is room for */
	u64 away[XCAP_AWAY_STATES]; /* all the time that it has spent in each state so far */
	u64 id;			    /* never reused in a replay */
	u64 tag;		    /* for the visitor's own use */
	bool own;		    /* it is the stack that some thread started on */
	bool truncated;	  /* it may have unknown frames that were entered before `since` */
	u64 since;	  /* from this time on, none of its events is missing */
	u64 suspended_at; /* when a thread last left it */

	/* The rest is private. */
	struct xcap_thread *thread; /* the one that is on it; NULL while it is suspended */
	struct xcap_thread *owner;  /* if `own`, the thread that started on it */
	u64 seen_sp;		    /* of its last event that took no shortcut, or 0 */
	u64 low, high;
	u64 skipped_low, skipped_high; /* the frames that were closed with no jump on record */
	bool exact;		       /* those bounds are known, not estimated */
	bool announced;		       /* a record has announced a switch to it */
	bool guessed;		       /* it may really be part of the stack above it */
	bool recent; /* it has moved to the front of its space's list since the last gap */
	u64 fiber;   /* the id that the program has given it, or 0 */
	u64 inner_stacks_from; /* the lowest address of a stack inside one of its frames */
	struct xcap_stack *next, *previous;
};

/* Private; see cursor.h. */
struct xcap_step_cursor {
	u64 slice, time, sp;
	u32 run, last_run, position;
};

/* A recorded thread. Each kernel task that the trace names, recorded or not, is an xcap_task. */
struct xcap_thread {
	struct xcap_identity identity;
	struct xcap_stack *stack; /* the one that it is on */
	struct xcap_stack *own;
	struct xcap_task *task; /* NULL if the kernel's events can't be matched to it */
	u64 began;
	u64 now;       /* the time up to which it has been replayed */
	u64 tag;       /* for the visitor's own use */
	bool selected; /* the filter selects its pid and tid */

	/* The rest is private. */
	struct xcap_space *space;
	u64 signal_low, signal_high; /* the bounds of its alternate signal stack */
	u64 jump_sp;		     /* the target of its last jump */
	struct span_stay *stays;     /* the spans that it is inside */
	struct {
		u64 id;
		u64 sp; /* on the old stack; 0 once the thread is known to have left that */
		bool pending;
		XCAP_ARRAY(struct xcap_wait) waits; /* those that came while it was pending */
	} fiber; /* a switch that has been announced; see fiber.c */
	struct xcap_step_cursor cursor;
	char announced_name[XCAP_NAME_MAX + 1]; /* the name that its last run gave */
	bool begun, ended;
	bool advancing; /* advance_thread() is at work on it */
};

/* A frame that is being closed. Time for which its stack was suspended is not part of `total`. */
struct xcap_call {
	u64 end;
	u64 total;
	bool complete;			  /* its exit was seen */
	const struct xcap_values *values; /* NULL if none were recorded */
};

/* The time from the entry of the frame that is being closed, with any that it spent suspended. */
static inline u64 xcap_call_wall_time(const struct xcap_stack *stack, const struct xcap_call *call)
{
	return call->end - stack->top->entered;
}

static inline size_t xcap_stack_depth(const struct xcap_stack *stack)
{
	return stack->top - stack->base;
}

/* Returns how long the innermost frame has been in that state, its callees included. */
static inline u64 xcap_stack_away(const struct xcap_stack *stack, enum xcap_state state)
{
	return stack->away[state] - stack->top->away[state];
}

/* Visits the outermost frame first. */
#define xcap_for_each_frame(frame, stack) \
	for (struct xcap_frame * (frame) = (stack)->base + 1; (frame) <= (stack)->top; (frame)++)

static inline bool xcap_stack_is_empty(const struct xcap_stack *stack)
{
	return stack->top == stack->base;
}

#endif
