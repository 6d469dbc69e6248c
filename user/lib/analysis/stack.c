// SPDX-License-Identifier: MIT
#include "lib/analysis/call_values.h"
#include "lib/analysis/exit_search.h"
#include "lib/analysis/space.h"
#include "lib/analysis/stack.h"

static bool site_is_parked(const struct xcap_replay *replay, const struct xcap_thread *thread,
			   u32 number)
{
	const struct xcap_site *site = xcap_names_site(replay->names, number);

	/* A bracket's probes, and an inlined function's, lie in another function's code. */
	if (!xcap_parked_turn(replay->names, site->function) || site->probe == XCAP_PROBE_FASTCAP ||
	    (site->flags & XCAP_SITE_INLINED))
		return false;
	return xcap_function_is_parked_at(replay->names, site->function,
					  xcap_map_get(&replay->parked, thread->identity.process));
}

/*
 * A process says that a function is parked before it is, and the patcher takes milliseconds over
 * that. So a frame of such a function may yet get its exit, and have callees until then.
 */
void stack_mark_parked(const struct xcap_replay *replay, const struct xcap_thread *thread,
		       struct xcap_stack *stack, const struct xcap_frame *outermost)
{
	struct exit_search search = exit_search_begin(replay, thread, stack);

	for (struct xcap_frame *frame = stack->top; frame >= outermost; frame--) {
		if (site_is_parked(replay, thread, frame->site) &&
		    !exit_search_finds(&search, frame))
			frame->flags |= XCAP_FRAME_PARKED;
	}
}

static bool stack_grow(struct xcap_replay *replay, struct xcap_stack *stack)
{
	size_t depth = xcap_stack_depth(stack), room = 2 * (depth + 1);

	if (room > XCAP_DEPTH_MAX) {
		replay->too_deep = true;
		return false;
	}
	stack->base = xcap_realloc(stack->base, room, sizeof(*stack->base));
	stack->top = stack->base + depth;
	stack->last = stack->base + room - 1;
	return true;
}

bool stack_make_room(struct xcap_replay *replay, struct xcap_stack *stack)
{
	return stack->top == stack->last && 2 * (xcap_stack_depth(stack) + 1) <= XCAP_DEPTH_MAX &&
	       stack_grow(replay, stack);
}

struct xcap_frame *stack_push_at(struct xcap_replay *replay, struct xcap_thread *thread,
				 struct xcap_stack *stack, u32 site, u64 sp, u32 flags, u64 entered)
{
	const struct xcap_filter *filter = &replay->filter;
	/* An inherited frame was entered at an unknown time, so only an open start selects it. */
	bool in_window = flags & XCAP_FRAME_INHERITED ? !filter->from : entered >= filter->from;

	if (stack->top == stack->last && !stack_grow(replay, stack))
		return NULL;
	if (thread->selected && in_window && entered < filter->to)
		flags |= XCAP_FRAME_SELECTED;
	frame_open(stack, stack->top + 1, xcap_names_site(replay->names, site)->function, site, sp,
		   entered, flags);
	stack_mark_parked(replay, thread, stack, stack->top);
	/* Nothing is known of the time before now, so it is kept out of the call's total. */
	stack->top->away[XCAP_SUSPENDED] -= thread->now - entered;
	if (replay->visitor->enter)
		replay->visitor->enter(replay->visitor, thread, stack);
	return stack->top;
}

static void pop_one(struct xcap_replay *replay, struct xcap_thread *thread,
		    struct xcap_stack *stack, bool complete)
{
	u64 sp = stack->top->sp;
	bool holds_stack = stack->top->flags & XCAP_FRAME_HOLDS_STACK;
	struct xcap_values values = { 0 };

	if (stack->top->flags & XCAP_FRAME_VALUES)
		values = call_values_remove(replay, stack->top);
	frame_close(replay->visitor, replay->visitor, thread, stack,
		    stack->thread ? thread->now : stack->suspended_at, complete,
		    values.count ? &values : NULL);
	if (values.at)
		xcap_values_free(&values);
	if (!holds_stack || !stack->thread)
		return;
	/* The stacks among the frame's locals end with it. */
	stack_drop_range(replay, thread, stack->inner_stacks_from, sp);
	/* The kernel still calls this memory the signal stack, but ordinary frames will use it. */
	if (thread->signal_low >= stack->inner_stacks_from && thread->signal_high <= sp)
		thread->signal_low = thread->signal_high = 0;
}

void stack_pop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack,
	       bool complete)
{
	bool ends_caller;

	do {
		ends_caller = stack->top->flags & XCAP_FRAME_TAIL_CALLEE;
		pop_one(replay, thread, stack, complete);
	} while (ends_caller && !xcap_stack_is_empty(stack));
}

void stack_abandon(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack)
{
	while (!xcap_stack_is_empty(stack))
		stack_pop(replay, thread, stack, false);
}

void stack_drop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack)
{
	stack_abandon(replay, thread, stack);
	space_remove_stack(thread->space, stack);
}

void stack_drop_range(struct xcap_replay *replay, struct xcap_thread *thread, u64 low, u64 high)
{
	struct xcap_stack *stack;

	while ((stack = space_first_at_or_above(thread->space, low)) && stack->high <= high) {
		if (!stack->thread)
			stack_drop(replay, thread, stack);
		else if (stack->high == UINT64_MAX)
			break;
		else
			low = stack->high + 1;
	}
}

void stack_push_roots(struct xcap_replay *replay, struct xcap_thread *thread)
{
	const struct xcap_summary *summary = replay->summary;
	size_t count = summary ? summary->roots.count : 0, low;
	u64 id = thread->identity.id, since = thread->own->since;

	/* The roots are sorted by thread and by `since`. Search for the first that has ours. */
	low = xcap_bisect(i, count,
			  (compare(summary->roots.at[i].thread, id) ?:
				   compare(summary->roots.at[i].since, since)) >= 0);
	for (; low < count; low++) {
		const struct xcap_root *root = &summary->roots.at[low];

		if (root->thread != id || root->since != since || root->until < thread->now)
			break;
		stack_push(replay, thread, thread->own, root->site, root->sp, XCAP_FRAME_INHERITED);
	}
}
