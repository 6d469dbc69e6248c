// SPDX-License-Identifier: MIT
/*
 * Which stack a thread is on. A context from makecontext() comes with its bounds
 * and a fiber with its id (fiber.c); any other stack is discovered when the stack
 * pointer turns up far from all known ones, and its bounds are an estimate.
 */
#include <search.h>

#include "analysis/replay_private.h"

/* How far below its frames a stack of unknown size is taken to reach. */
#define REACH_BYTES (1ULL << 20)
/* The top of a context on the same memory varies with the number of its arguments. */
#define CONTEXT_ARGUMENT_BYTES 256
/* Stacks overlap only where one lies in a frame of another. */
#define NESTED_STACKS_MAX 16
/* A thread that catches up may need another to, and each of them takes room on our own stack. */
#define CATCHING_UP_MAX 256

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

static void enlist(struct xcap_space *space, struct xcap_stack *stack)
{
	stack->recent = true;
	stack->previous = NULL;
	stack->next = space->stacks;
	if (stack->next)
		stack->next->previous = stack;
	space->stacks = stack;
}

static void delist(struct xcap_space *space, struct xcap_stack *stack)
{
	if (stack->next)
		stack->next->previous = stack->previous;
	*(stack->previous ? &stack->previous->next : &space->stacks) = stack->next;
}

static void forget_fiber(struct xcap_space *space, struct xcap_stack *stack)
{
	if (stack->fiber)
		xcap_map_put(&space->fibers, stack->fiber, NULL);
	stack->fiber = 0;
}

void space_give_id(struct xcap_space *space, struct xcap_stack *stack, u64 fiber)
{
	forget_fiber(space, stack);
	stack->fiber = fiber;
	xcap_map_put(&space->fibers, fiber, stack);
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
	enlist(space, stack);
	if (fiber && !xcap_map_find(&space->fibers, fiber))
		space_give_id(space, stack, fiber);
	else
		tsearch(stack, &space->by_address, by_top);
	return stack;
}

void space_free_id(struct xcap_space *space, u64 fiber)
{
	struct xcap_stack *stack = xcap_map_find(&space->fibers, fiber);

	if (!stack)
		return;
	forget_fiber(space, stack);
	if (!stack->own)
		tsearch(stack, &space->by_address, by_top);
}

static void drop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack)
{
	struct xcap_space *space = thread->space;

	stack_abandon(replay, thread, stack);
	forget_fiber(space, stack);
	tdelete(stack, &space->by_address, by_top);
	delist(space, stack);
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
	/* The others have had no frame since the gap before. */
	for (struct xcap_stack *stack = thread->space->stacks; stack && stack->recent;
	     stack = stack->next) {
		stack->recent = false;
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
	if (!from->own && !from->recent) {
		delist(thread->space, from);
		enlist(thread->space, from);
	}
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

/* A thread's own stack that goes on in another thread is a fiber like any other from then on. */
static void disown(struct xcap_replay *replay, struct xcap_stack *stack)
{
	struct xcap_thread *owner = stack->owner;

	owner->own = stack_new(replay);
	owner->own->own = true;
	owner->own->owner = owner;
	owner->own->low = stack->low;
	owner->own->high = stack->high;
	owner->own->since = owner->now;
	owner->own->suspended_at = owner->now;
	stack->own = false;
	stack->owner = NULL;
	enlist(owner->space, stack);
}

struct xcap_stack *space_take(struct xcap_replay *replay, const struct xcap_thread *thread,
			      struct xcap_stack *stack)
{
	struct xcap_thread *holder = stack->thread;

	if (stack == thread->own || holder == thread)
		return stack;
	if (!stack->exact && stack_is_empty(stack) && (holder || stack->own))
		return NULL;
	if (stack->own)
		disown(replay, stack);
	/* A coroutine that has moved is still its last thread's, if that has recorded nothing since. */
	if (holder) {
		holder->fiber.sp = 0;
		space_switch(replay, holder, holder->own);
	}
	return stack;
}

bool space_catch_up(struct xcap_replay *replay, const struct xcap_thread *thread,
		    const struct xcap_stack *stack)
{
	static __thread u32 nesting;
	struct xcap_thread *other = stack ? stack->thread ?: stack->owner : NULL;

	if (!other || other->advancing || other == thread || nesting == CATCHING_UP_MAX)
		return false;
	nesting++;
	advance_thread(replay, other, thread->now + 1);
	nesting--;
	return true;
}

struct xcap_stack *space_find(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp)
{
	struct xcap_stack *stack = find_by_address(thread->space, sp);

	return space_catch_up(replay, thread, stack) ? find_by_address(thread->space, sp) : stack;
}

static bool fits(const struct xcap_stack *stack, u64 sp)
{
	if (stack_is_empty(stack))
		return stack->exact && stack->high - sp <= CONTEXT_ARGUMENT_BYTES;
	return stack->top->sp - sp <= NEAR_BYTES;
}

bool stack_contains(const struct xcap_stack *stack, u64 sp)
{
	if (sp >= stack->low && sp <= stack->high)
		return true;
	return !stack->exact && !stack_is_empty(stack) && sp <= stack->base[1].sp + NEAR_BYTES &&
	       sp + REACH_BYTES >= stack->top->sp;
}

bool stack_reaches(const struct xcap_stack *stack, u64 sp)
{
	return stack->exact || stack_is_empty(stack) ||
	       sp + NEAR_BYTES >= min(stack->top->sp, stack->seen_sp ?: UINT64_MAX);
}

struct xcap_stack *space_discover(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp,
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

	if (listed && listed->exact &&
	    (announced || listed == current ||
	     ((current->top->flags & XCAP_FRAME_HOSTS) && fits(listed, sp))))
		return listed;
	if (stack_contains(current, sp) && (fits(current, sp) || (current->fiber && !current->own &&
								  !current->exact && !announced)))
		return current;
	if (listed && fits(listed, sp))
		return listed;
	if (fits(own, sp))
		return own;
	/* Bounds alone are weak evidence: the memory may have been freed and reused since. */
	if (stack_contains(current, sp) && (current == own || !listed || !listed->exact))
		return current;
	if (listed && listed->exact)
		return listed;
	if (stack_contains(own, sp))
		return own;
	/* Well below where a suspended stack stopped lies its neighbour. */
	return listed && stack_reaches(listed, sp) ? listed : NULL;
}

void space_follow(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp, bool announced)
{
	struct xcap_stack *listed = find_by_address(thread->space, sp), *stack;

	if (listed && (listed->exact || !stack_contains(thread->stack, sp)))
		listed = space_find(replay, thread, sp);
	stack = choose(thread, listed, sp, announced);
	/* An estimate is no reason to take a stack from another thread. */
	if (stack && !stack->exact && stack->thread && stack->thread != thread && !fits(stack, sp))
		stack = NULL;
	stack = stack ? space_take(replay, thread, stack) : NULL;
	space_switch(replay, thread, stack ?: space_discover(replay, thread, sp, 0));
	thread->stack->seen_sp = sp;
}

void space_mark_host(struct xcap_thread *thread, u64 low, u64 high)
{
	struct xcap_stack *host = thread->stack;
	struct xcap_frame *frame = host->top;

	if (!thread->jump_sp || thread->jump_sp > low || stack_is_empty(host) ||
	    high >= host->base[1].sp)
		return;
	while (frame->sp <= high)
		frame--;
	frame->flags |= XCAP_FRAME_HOSTS;
	host->guests_from = min(host->guests_from, low);
}

void space_start_coroutine(struct xcap_replay *replay, struct xcap_thread *thread, u64 top,
			   u64 size)
{
	u64 low = top - min(top, size), stale_up_to = top + CONTEXT_ARGUMENT_BYTES;
	struct xcap_stack *stack;

	space_find(replay, thread, top);
	/* Those that hold the thread's present stack in their frames live on. */
	if (thread->stack->exact && thread->stack->high > top)
		stale_up_to = min(stale_up_to, thread->stack->high);
	/* Its lowest address may be where its host, or the stack below it, stands. */
	space_drop_range(replay, thread, low + 1, stale_up_to);
	space_mark_host(thread, low, top);
	stack = space_add_stack(replay, thread, low + 1, top, 0);
	stack->exact = true;
	thread->fiber.pending = false;
	space_switch(replay, thread, stack);
}
