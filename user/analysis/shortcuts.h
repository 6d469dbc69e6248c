/* SPDX-License-Identifier: MIT */
/*
 * The inner loop of every reader: plain entries and exits, taken with no further
 * thought. A visitor that must be fast can have a copy with its callbacks inlined.
 */
#ifndef XCAP_ANALYSIS_SHORTCUTS_H
#define XCAP_ANALYSIS_SHORTCUTS_H

#include "analysis/replay_private.h"

/* The top frame needs steps.c if it has one of these, unless the step closes that bracket. */
#define SPECIAL_FRAME (XCAP_FRAME_HOSTS | XCAP_FRAME_BRACKETS | XCAP_FRAME_PARKED)

/* How long after filter.from an entry of this thread is selected. */
static inline u64 selected_span(const struct xcap_replay *replay, const struct xcap_thread *thread)
{
	const struct xcap_filter *filter = &replay->filter;

	return thread->selected && filter->to > filter->from ? filter->to - filter->from : 0;
}

/* Stops at `until`, at the run's end, or before a step that has no shortcut. */
static always_inline void take_shortcuts(struct xcap_replay *replay, struct xcap_thread *thread,
					 u32 end, u64 until, const struct xcap_visitor *calls)
{
	const u32 *codes = replay->slice->codes.at, *delays = replay->slice->delays.at;
	const u64 from = replay->filter.from, span = selected_span(replay, thread);
	const struct quick_step *steps = replay->quick.at;
	struct xcap_visitor *visitor = replay->visitor;
	struct xcap_stack *stack = thread->stack;
	struct xcap_frame *top = stack->top;
	u64 time = thread->cursor.time, sp = thread->cursor.sp;
	u32 position = thread->cursor.position;

	for (; position < end; position++) {
		const struct quick_step *step = &steps[codes[position]];
		u64 now = time + delays[position], next_sp = sp + step->sp_change;

		if (unlikely(now >= until || top->sp - next_sp - step->entry >= step->reach))
			break;
		if (step->entry) {
			if (unlikely(top == stack->last ||
				     (top->flags & (XCAP_FRAME_BY_HAND | XCAP_FRAME_PARKED))))
				break;
			thread->now = now;
			frame_open(stack, ++top, step->function, step->site, next_sp, now,
				   (now - from < span ? XCAP_FRAME_SELECTED : 0) | step->bracket);
			if (calls->enter)
				calls->enter(visitor, thread, stack);
		} else {
			if (unlikely(top == stack->base ||
				     (top->flags & SPECIAL_FRAME) != step->bracket ||
				     ((top->function ^ step->function) & step->match)))
				break;
			thread->now = now;
			frame_close(visitor, calls, thread, stack, now, true);
			top--;
		}
		time = now;
		sp = next_sp;
	}
	thread->cursor.time = time;
	thread->cursor.sp = sp;
	thread->cursor.position = position;
}

#endif
