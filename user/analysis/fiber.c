// SPDX-License-Identifier: MIT
/*
 * Switches that xcap_fiber_switch() announces. The switch itself leaves no record,
 * so it stays pending until an event turns up that is not on the old stack. The id
 * says where to look first; the stack pointer has the last word, since programs
 * use an id again for a new fiber.
 */
#include "analysis/replay_private.h"

/* A signal's frame, with AVX-512 state. A neighbouring stack of one page begins further down. */
#define SIGNAL_FRAME_BYTES 3712
/* By how much the stack pointers of two calls from one frame may differ. */
#define ARGUMENT_BYTES 64
/* The frames of a switch that was built without probes. */
#define SWITCH_FRAME_BYTES 1024

static bool is_top(const struct xcap_stack *stack, u64 sp)
{
	return !stack_is_empty(stack) && stack->top->sp == sp;
}

/* Whether a suspended stack goes on with this event, just where it stopped. */
static bool goes_on(const struct xcap_stack *stack, u64 sp, const struct xcap_site *exit)
{
	if (exit)
		return is_top(stack, sp);
	return !stack_is_empty(stack) && sp < stack->top->sp && stack_reaches(stack, sp) &&
	       (!stack->seen_sp || sp <= stack->seen_sp + SWITCH_FRAME_BYTES);
}

/* Whether the event is one of those between xcap_fiber_switch() and the switch itself. */
static bool before_switch(const struct xcap_thread *thread, const struct xcap_stack *target, u64 sp,
			  const struct xcap_site *exit)
{
	const struct xcap_stack *old = thread->stack;
	u64 lowest = stack_is_empty(old) ? thread->fiber.sp : min(thread->fiber.sp, old->top->sp);

	if (!thread->fiber.sp || target == old)
		return false;
	/* Fibers that are copied in and out share their addresses. */
	if (target && goes_on(target, sp, exit))
		return exit && is_top(old, sp) && old->top->function == exit->function &&
		       target->top->function != exit->function;
	if (exit)
		return is_top(old, sp);
	return sp <= thread->fiber.sp + ARGUMENT_BYTES && sp + SIGNAL_FRAME_BYTES >= lowest;
}

static struct xcap_stack *find_by_id(const struct xcap_thread *thread)
{
	return thread->fiber.id ? xcap_map_find(&thread->space->fibers, thread->fiber.id) :
				  thread->own;
}

static bool is_target(const struct xcap_thread *thread, const struct xcap_stack *stack, u64 sp,
		      const struct xcap_site *exit)
{
	if (stack->own && stack != thread->own)
		return goes_on(stack, sp, exit);
	return stack_contains(stack, sp) && stack_reaches(stack, sp);
}

/* A program may have its own name for a stack that is already known, such as a thread's. */
static struct xcap_stack *find_unnamed(struct xcap_replay *replay, struct xcap_thread *thread,
				       u64 sp, const struct xcap_site *exit)
{
	struct xcap_stack *stack = space_find(replay, thread, sp), *own = thread->own;

	if (stack && !stack->fiber &&
	    (stack->exact || goes_on(stack, sp, exit) ||
	     (!stack_is_empty(stack) && stack->base[1].sp == sp)))
		return stack;
	return (own != thread->stack || !thread->fiber.sp) && goes_on(own, sp, exit) ? own : NULL;
}

void fiber_announce(struct xcap_thread *thread, u64 id, u64 sp)
{
	thread->fiber.id = id;
	thread->fiber.sp = sp;
	thread->fiber.pending = true;
	thread->stack->seen_sp = sp;
}

void fiber_follow(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp,
		  const struct xcap_site *exit)
{
	struct xcap_stack *target = find_by_id(thread);
	u64 id = thread->fiber.id;

	if (space_catch_up(replay, thread, target))
		target = find_by_id(thread);
	if (before_switch(thread, target, sp, exit)) {
		if (exit)
			thread->fiber.sp = max(thread->fiber.sp, sp);
		return;
	}
	thread->fiber.pending = false;
	if (!target || !is_target(thread, target, sp, exit))
		target = find_unnamed(replay, thread, sp, exit);
	target = target ? space_take(replay, thread, target) : NULL;
	if (id && (!target || target->fiber != id))
		space_free_id(thread->space, id);
	if (!target)
		target = space_discover(replay, thread, sp, id);
	else if (id && target->fiber != id)
		space_give_id(thread->space, target, id);
	space_switch(replay, thread, target);
}
