// SPDX-License-Identifier: MIT
/* Pushing and popping frames. */
#include "analysis/replay_private.h"

#define FIRST_FRAMES 4

struct xcap_stack *stack_new(struct xcap_replay *replay)
{
	struct xcap_stack *stack = xcap_new(struct xcap_stack);

	stack->base = xcap_zalloc(FIRST_FRAMES, sizeof(*stack->base));
	stack->top = stack->base;
	stack->last = stack->base + FIRST_FRAMES - 1;
	stack->id = ++replay->stacks_made;
	stack->guests_from = UINT64_MAX;
	return stack;
}

void stack_free(struct xcap_stack *stack)
{
	free(stack->base);
	free(stack);
}

bool stack_grow(struct xcap_replay *replay, struct xcap_stack *stack)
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

struct xcap_frame *stack_push(struct xcap_replay *replay, struct xcap_thread *thread,
			      struct xcap_stack *stack, u32 site, u64 sp, u32 flags)
{
	const struct xcap_filter *filter = &replay->filter;
	/* An inherited frame was entered at some earlier time, which no window can hold. */
	bool in_window = flags & XCAP_FRAME_INHERITED ? !filter->from : thread->now >= filter->from;

	if (stack->top == stack->last && !stack_grow(replay, stack))
		return NULL;
	if (thread->selected && in_window && thread->now < filter->to)
		flags |= XCAP_FRAME_SELECTED;
	if (parked_site(replay, thread, site))
		flags |= XCAP_FRAME_PARKED;
	frame_open(stack, stack->top + 1, xcap_names_site(replay->names, site)->function, site, sp,
		   thread->now, flags);
	if (replay->visitor->enter)
		replay->visitor->enter(replay->visitor, thread, stack);
	return stack->top;
}

void stack_pop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack,
	       bool complete)
{
	u64 sp = stack->top->sp;
	bool hosts = stack->top->flags & XCAP_FRAME_HOSTS;

	frame_close(replay->visitor, replay->visitor, thread, stack,
		    stack->thread ? thread->now : stack->suspended_at, complete);
	if (!hosts || !stack->thread)
		return;
	space_drop_range(replay, thread, stack->guests_from, sp);
	/* The kernel goes on calling it the signal stack, but plain frames will pass through. */
	if (thread->signal_low >= stack->guests_from && thread->signal_high <= sp)
		thread->signal_low = thread->signal_high = 0;
}

void stack_abandon(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack)
{
	while (stack->top != stack->base)
		stack_pop(replay, thread, stack, false);
}

void stack_push_roots(struct xcap_replay *replay, struct xcap_thread *thread)
{
	const struct xcap_summary *summary = replay->summary;
	size_t low = 0, high = summary ? summary->roots.count : 0, count = high;
	u64 id = thread->identity.id, since = thread->own->since;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct xcap_root *root = &summary->roots.at[middle];

		if ((compare(root->thread, id) ?: compare(root->since, since)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count; low++) {
		const struct xcap_root *root = &summary->roots.at[low];

		if (root->thread != id || root->since != since || root->until < thread->now)
			break;
		stack_push(replay, thread, thread->own, root->site, root->sp, XCAP_FRAME_INHERITED);
	}
}
