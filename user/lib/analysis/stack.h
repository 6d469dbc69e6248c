/* SPDX-License-Identifier: MIT */
/* Opens and closes frames, at thread->now, and tells the visitor. */
#ifndef XCAP_ANALYSIS_STACK_H
#define XCAP_ANALYSIS_STACK_H

#include "lib/analysis/replay_state.h"

/* Grows the stack if it is full and may be larger. Returns whether it has. */
bool stack_make_room(struct xcap_replay *replay, struct xcap_stack *stack);
/* Opens a frame that was entered then. Returns NULL, and does nothing, past XCAP_DEPTH_MAX. */
struct xcap_frame *stack_push_at(struct xcap_replay *replay, struct xcap_thread *thread,
				 struct xcap_stack *stack, u32 site, u64 sp, u32 flags,
				 u64 entered);
/* Opens the frames that later exits showed to have been open when the thread's events began. */
void stack_push_roots(struct xcap_replay *replay, struct xcap_thread *thread);
/* Closes the innermost frame, and its tail callers. It is `complete` if its exit was seen. */
void stack_pop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack,
	       bool complete);
/* Closes all frames, as incomplete. */
void stack_abandon(struct xcap_replay *replay, struct xcap_thread *thread,
		   struct xcap_stack *stack);
/* Abandons a coroutine's stack, and frees it. */
void stack_drop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack);
/* Drops the suspended stacks whose tops lie from `low` to `high`, as that memory is reused. */
void stack_drop_range(struct xcap_replay *replay, struct xcap_thread *thread, u64 low, u64 high);
/* Marks the frames that may get no exit, from the top to `outermost`; see parked.h. */
void stack_mark_parked(const struct xcap_replay *replay, const struct xcap_thread *thread,
		       struct xcap_stack *stack, const struct xcap_frame *outermost);

/* The same for one that is entered now. */
static inline struct xcap_frame *stack_push(struct xcap_replay *replay, struct xcap_thread *thread,
					    struct xcap_stack *stack, u32 site, u64 sp, u32 flags)
{
	return stack_push_at(replay, thread, stack, site, sp, flags, thread->now);
}

/* The core of stack_push(), which the inner loop shares. */
static always_inline void frame_open(struct xcap_stack *stack, struct xcap_frame *frame,
				     u32 function, u32 site, u64 sp, u64 now, u32 flags)
{
	frame->sp = sp;
	frame->entered = now;
	memcpy(frame->away, stack->away, sizeof(frame->away));
	frame->callees = 0;
	frame->function = function;
	frame->site = site;
	frame->flags = flags;
	stack->top = frame;
}

/*
 * The core of stack_pop(). `calls` has the visitor's callbacks, and may be a constant copy of it,
 * which lets the compiler inline them.
 */
static always_inline void frame_close(struct xcap_visitor *visitor,
				      const struct xcap_visitor *calls, struct xcap_thread *thread,
				      struct xcap_stack *stack, u64 now, bool complete,
				      const struct xcap_values *values)
{
	struct xcap_frame *frame = stack->top;
	struct xcap_call call = {
		.end = now,
		.total = now - frame->entered - xcap_stack_away(stack, XCAP_SUSPENDED),
		.complete = complete,
		.values = values,
	};

	if (calls->leave)
		calls->leave(visitor, thread, stack, &call);
	frame[-1].callees += call.total;
	stack->top = frame - 1;
}

#endif
