// SPDX-License-Identifier: MIT
/*
 * Which stack a thread is on. A context from makecontext() comes with its bounds
 * and a fiber with its id; any other stack is discovered when the stack pointer
 * turns up far from all known ones, and its bounds are an estimate.
 */
#include <search.h>

#include "analysis/replay_private.h"

/* How far below its frames a stack of unknown size is taken to reach. */
#define REACH_BYTES (1ULL << 20)
/* Between the announcement of a fiber and the switch, only the switch's own frames are entered. */
#define SWITCH_FRAME_BYTES 1024
/* The top of a context on the same memory varies with the number of its arguments. */
#define CONTEXT_ARGUMENT_BYTES 64
/* Stacks overlap only where one lies in a frame of another. */
#define NESTED_STACKS_MAX 16

struct xcap_space *space_join(struct xcap_replay *replay, u32 process)
{
	struct xcap_space *space = xcap_map_find(&replay->spaces, process);

	if (!space) {
		space = xcap_new(struct xcap_space);
		space->process = process;
		xcap_map_put(&replay->spaces, process, space);
	}
	space->threads++;
	return space;
}

static int by_top(const void *left, const void *right)
{
	const struct xcap_stack *a = left, *b = right;

	return compare(a->high, b->high) ?: compare(a->id, b->id);
}

struct ceiling {
	u64 address;
	struct xcap_stack *found;
};

/* tfind() has no search for the next higher key, but passes it on the way down. */
static int towards_ceiling(const void *key, const void *node)
{
	struct ceiling *ceiling = (struct ceiling *)key;
	const struct xcap_stack *stack = node;

	if (stack->high < ceiling->address)
		return 1;
	ceiling->found = (struct xcap_stack *)stack;
	return -1;
}

static struct xcap_stack *first_at_or_above(const struct xcap_space *space, u64 address)
{
	struct ceiling ceiling = { address };

	tfind(&ceiling, &space->by_address, towards_ceiling);
	return ceiling.found;
}

static struct xcap_stack *find_by_address(const struct xcap_space *space, u64 sp)
{
	struct xcap_stack *stack = first_at_or_above(space, sp);

	for (int i = 0; stack && stack->low > sp; i++) {
		if (i == NESTED_STACKS_MAX || stack->high - sp > REACH_BYTES * 8)
			return NULL;
		stack = first_at_or_above(space, stack->high + 1);
	}
	return stack;
}

struct xcap_stack *space_add_stack(struct xcap_replay *replay, struct xcap_thread *thread, u64 low,
				   u64 high, u64 fiber)
{
	struct xcap_stack *stack = stack_new(replay);
	struct xcap_space *space = thread->space;

	stack->low = low;
	stack->high = high;
	stack->since = thread->now;
	stack->suspended_at = thread->now;
	stack->next = space->stacks;
	if (stack->next)
		stack->next->previous = stack;
	space->stacks = stack;
	if (fiber && !xcap_map_find(&space->fibers, fiber)) {
		stack->fiber = fiber;
		xcap_map_put(&space->fibers, fiber, stack);
	} else {
		tsearch(stack, &space->by_address, by_top);
	}
	return stack;
}

static void forget_fiber(struct xcap_space *space, struct xcap_stack *stack)
{
	if (stack->fiber)
		xcap_map_put(&space->fibers, stack->fiber, NULL);
	stack->fiber = 0;
}

static void drop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack)
{
	struct xcap_space *space = thread->space;

	stack_abandon(replay, thread, stack);
	forget_fiber(space, stack);
	tdelete(stack, &space->by_address, by_top);
	if (stack->next)
		stack->next->previous = stack->previous;
	*(stack->previous ? &stack->previous->next : &space->stacks) = stack->next;
	stack_free(stack);
}

void space_drop_range(struct xcap_replay *replay, struct xcap_thread *thread, u64 low, u64 high)
{
	struct xcap_stack *stack;

	while ((stack = first_at_or_above(thread->space, low)) && stack->high <= high) {
		if (!stack->thread)
			drop(replay, thread, stack);
		else if (stack->high == UINT64_MAX)
			break;
		else
			low = stack->high + 1;
	}
}

void space_abandon_suspended(struct xcap_replay *replay, struct xcap_thread *thread)
{
	thread->space->truncated = true;
	for (struct xcap_stack *stack = thread->space->stacks; stack; stack = stack->next) {
		if (stack->thread)
			continue;
		stack_abandon(replay, thread, stack);
		stack->truncated = true;
	}
}

void space_leave(struct xcap_replay *replay, struct xcap_thread *thread)
{
	struct xcap_space *space = thread->space;

	stack_abandon(replay, thread, thread->stack);
	if (thread->stack != thread->own)
		drop(replay, thread, thread->stack);
	thread->stack = thread->own;
	stack_abandon(replay, thread, thread->own);
	forget_fiber(space, thread->own);
	if (--space->threads)
		return;
	while (space->stacks)
		drop(replay, thread, space->stacks);
	xcap_map_free(&space->fibers);
	xcap_map_put(&replay->spaces, space->process, NULL);
	free(space);
}

void space_switch(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *to)
{
	struct xcap_stack *from = thread->stack;

	if (to == from)
		return;
	from->thread = NULL;
	from->suspended_at = thread->now;
	/* Two threads' clocks may disagree by a little; a stack's own time must not run back. */
	thread->now = max(thread->now, to->suspended_at);
	to->away[XCAP_SUSPENDED] += thread->now - to->suspended_at;
	to->thread = thread;
	thread->stack = to;
	if (replay->visitor->switch_stack)
		replay->visitor->switch_stack(replay->visitor, thread, from);
	/* One with known bounds may only be waiting in code that has no probes. */
	if (!from->own && !from->exact && from->top == from->base)
		drop(replay, thread, from);
}

/* A coroutine that has moved is still its last thread's, if that one has recorded nothing since. */
static struct xcap_stack *release(struct xcap_replay *replay, const struct xcap_thread *thread,
				  struct xcap_stack *stack)
{
	struct xcap_thread *holder = stack->thread;

	if (!holder || holder == thread)
		return stack;
	if (stack->own)
		return NULL;
	if (!stack->exact && stack->top == stack->base)
		return NULL;
	holder->fiber.pending = false;
	space_switch(replay, holder, holder->own);
	return stack;
}

/* Lets the thread that holds a stack get as far as this one, since it may leave the stack. */
static bool catch_up(struct xcap_replay *replay, const struct xcap_thread *thread,
		     const struct xcap_stack *stack)
{
	if (!stack || !stack->thread || stack->thread->advancing || stack->thread == thread)
		return false;
	advance_thread(replay, stack->thread, thread->now + 1);
	return true;
}

static bool fits(const struct xcap_stack *stack, u64 sp)
{
	return stack->top != stack->base && stack->top->sp - sp <= NEAR_BYTES;
}

static bool contains(const struct xcap_stack *stack, u64 sp)
{
	if (sp >= stack->low && sp <= stack->high)
		return true;
	return !stack->exact && stack->top != stack->base && sp <= stack->base[1].sp + NEAR_BYTES &&
	       sp + REACH_BYTES >= stack->top->sp;
}

static struct xcap_stack *discover(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp,
				   u64 fiber)
{
	struct xcap_stack *stack =
		space_add_stack(replay, thread, sp - min(sp, REACH_BYTES), sp + NEAR_BYTES, fiber);

	stack->truncated = thread->space->truncated;
	return stack;
}

/* Returns NULL if `sp` is on no known stack. */
static struct xcap_stack *choose(const struct xcap_thread *thread, struct xcap_stack *listed,
				 u64 sp, bool announced)
{
	struct xcap_stack *current = thread->stack, *own = thread->own;

	if (listed && listed->exact && (announced || listed == current))
		return listed;
	if (fits(current, sp) && contains(current, sp))
		return current;
	if (listed && fits(listed, sp))
		return listed;
	if (fits(own, sp))
		return own;
	/* Bounds alone are weak evidence: the memory may have been freed and reused since. */
	if (contains(current, sp) && (current == own || !listed || !listed->exact))
		return current;
	if (listed && listed->exact)
		return listed;
	return contains(own, sp) ? own : listed;
}

void space_follow(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp, bool announced)
{
	struct xcap_stack *listed = find_by_address(thread->space, sp), *stack;

	if (listed && (listed->exact || !contains(thread->stack, sp)) &&
	    catch_up(replay, thread, listed))
		listed = find_by_address(thread->space, sp);
	stack = choose(thread, listed, sp, announced);
	/* An estimate is no reason to take a stack from another thread. */
	if (stack && !stack->exact && stack->thread && stack->thread != thread && !fits(stack, sp))
		stack = NULL;
	stack = stack ? release(replay, thread, stack) : NULL;
	space_switch(replay, thread, stack ?: discover(replay, thread, sp, 0));
}

void space_start_coroutine(struct xcap_replay *replay, struct xcap_thread *thread, u64 top,
			   u64 size)
{
	struct xcap_stack *host = thread->stack, *stack;
	u64 low = top - min(top, size);

	catch_up(replay, thread, find_by_address(thread->space, top));
	space_drop_range(replay, thread, low, top + CONTEXT_ARGUMENT_BYTES);
	if (thread->jump_sp <= low && host->top != host->base && top < host->base[1].sp) {
		struct xcap_frame *frame = host->top;

		while (frame->sp <= top)
			frame--;
		frame->flags |= XCAP_FRAME_HOSTS;
		host->guests_from = min(host->guests_from, low);
	}
	stack = space_add_stack(replay, thread, low, top, 0);
	stack->exact = true;
	space_switch(replay, thread, stack);
}

static struct xcap_stack *find_fiber(const struct xcap_thread *thread)
{
	return thread->fiber.id ? xcap_map_find(&thread->space->fibers, thread->fiber.id) :
				  thread->own;
}

/* Whether the event is one of those between xcap_fiber_switch() and the switch itself. */
static bool before_switch(const struct xcap_thread *thread, const struct xcap_stack *target, u64 sp,
			  bool is_exit)
{
	const struct xcap_stack *old = thread->stack;

	/* Fibers that are copied in and out share their addresses, and then only the id counts. */
	if (target && target != old && fits(target, sp))
		return false;
	if (is_exit)
		return old->top != old->base && old->top->sp == sp;
	return sp == thread->fiber.sp ||
	       (old->top != old->base && old->top->sp - sp - 1 < SWITCH_FRAME_BYTES);
}

/* A program may have its own name for a stack that is already known, such as a thread's. */
static struct xcap_stack *name_stack(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp)
{
	struct xcap_stack *stack = find_by_address(thread->space, sp);

	if (!stack || stack->thread || !(stack->exact || fits(stack, sp)))
		stack = thread->own != thread->stack && fits(thread->own, sp) ? thread->own : NULL;
	if (!stack || stack->fiber)
		return discover(replay, thread, sp, thread->fiber.id);
	stack->fiber = thread->fiber.id;
	xcap_map_put(&thread->space->fibers, stack->fiber, stack);
	return stack;
}

void space_follow_fiber(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp,
			bool is_exit)
{
	struct xcap_stack *target = find_fiber(thread);

	if (catch_up(replay, thread, target))
		target = find_fiber(thread);
	if (before_switch(thread, target, sp, is_exit)) {
		thread->fiber.sp = sp;
		return;
	}
	thread->fiber.pending = false;
	if (target && !contains(target, sp)) {
		/* The id has been reused for a fiber with another stack. */
		if (target == thread->own && !thread->fiber.id)
			return;
		forget_fiber(thread->space, target);
		target = NULL;
	}
	target = target ? release(replay, thread, target) : name_stack(replay, thread, sp);
	if (target)
		space_switch(replay, thread, target);
}
