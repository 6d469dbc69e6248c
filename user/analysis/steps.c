// SPDX-License-Identifier: MIT
/*
 * What each step does to a thread's stacks, in full; advance.c has shortcuts for
 * the plain cases. A frame is known by the address of its return address, so any
 * frame at or below a new one is gone, whether or not its exit was seen.
 */
#include "analysis/replay_private.h"

#define PUSHED_REGISTER 8
#define INLINED_DEPTH_MAX 64

static bool on_signal_stack(const struct xcap_thread *thread, u64 sp)
{
	return sp > thread->signal_low && sp <= thread->signal_high;
}

/* Whether the frame is below `sp`. A handler's frames are deeper than all that it interrupted. */
static bool is_deeper(const struct xcap_thread *thread, const struct xcap_frame *frame, u64 sp)
{
	bool in_handler = on_signal_stack(thread, frame->sp);

	return in_handler == on_signal_stack(thread, sp) ? frame->sp < sp : in_handler;
}

static void unwind_to(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp)
{
	struct xcap_stack *stack = thread->stack;

	while (stack->top != stack->base && is_deeper(thread, stack->top, sp))
		stack_pop(replay, thread, stack, false);
}

static void follow(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp, bool announced)
{
	if (!on_signal_stack(thread, sp))
		space_follow(replay, thread, sp, announced);
}

/* Whether an entry is the top frame going on, and so no call. */
static bool continues(const struct xcap_replay *replay, struct xcap_frame *top,
		      const struct xcap_site *site, u64 sp)
{
	u32 flags = top->flags;

	if (top->function != site->function)
		return false;
	/* xcap-cc has bracketed a call that XCAP_FASTCAP() brackets already. */
	if (site->probe == XCAP_PROBE_FASTCAP)
		return (site->flags & XCAP_SITE_BY_NAME) && (flags & XCAP_FRAME_BY_HAND);
	if (flags & XCAP_FRAME_BRACKET) {
		top->flags &= ~XCAP_FRAME_BRACKETS;
		top->sp = sp;
		return true;
	}
	if (!(site->flags & XCAP_SITE_PART) || (flags & XCAP_FRAME_CONTINUED) ||
	    (top->sp == sp && !(flags & XCAP_FRAME_AWAITS_PART)) ||
	    (xcap_names_site(replay->names, top->site)->flags & XCAP_SITE_PART))
		return false;
	top->flags |= XCAP_FRAME_CONTINUED;
	return true;
}

/* Whether an entry at the top frame's own stack pointer lies inside that frame, not after it. */
static bool shares_frame(const struct xcap_replay *replay, const struct xcap_stack *stack,
			 u32 number)
{
	const struct xcap_site *site = xcap_names_site(replay->names, number);
	const struct xcap_frame *host = stack->top;

	/* The macro's bracket holds the calls in its arguments; xcap-cc's holds one call alone. */
	if (host->flags & XCAP_FRAME_BRACKET)
		return host->site != number && (host->flags & XCAP_FRAME_BY_HAND);
	if (site->probe != XCAP_PROBE_CALLCAP)
		return false;
	if (site->flags & XCAP_SITE_INLINED)
		return true;
	/* A function can be inlined into itself. */
	for (int i = 0; i < INLINED_DEPTH_MAX && host > stack->base + 1 && host[-1].sp == host->sp;
	     i++)
		host--;
	return host->function == site->function && host->site != number;
}

static void enter(struct xcap_replay *replay, struct xcap_thread *thread, u32 number, u64 sp)
{
	const struct xcap_site *site = xcap_names_site(replay->names, number);
	struct xcap_stack *stack = thread->stack;

	unwind_to(replay, thread, sp);
	parked_drop(replay, thread, 0);
	if (stack->top != stack->base && continues(replay, stack->top, site, sp))
		return;
	while (stack->top != stack->base && stack->top->sp == sp &&
	       !shares_frame(replay, stack, number))
		stack_pop(replay, thread, stack, false);
	stack_push(replay, thread, stack, number, sp, bracket_flags(site));
}

#define LOOSE_FRAMES_MAX 64

enum match {
	MATCH_NONE,
	MATCH_LOOSE,
	MATCH_EXACT
};

static enum match match_exit(const struct xcap_frame *frame, const struct xcap_site *site, u64 sp)
{
	bool bracket = frame->flags & XCAP_FRAME_BRACKET;
	bool same_function = frame->function == site->function;

	if ((frame->flags & XCAP_FRAME_BRACKETS) != bracket_flags(site))
		return MATCH_NONE;
	if (site->probe == XCAP_PROBE_PENTER) {
		/* The second is a nested function whose code could not be read. */
		return frame->sp == sp || (same_function && frame->sp + PUSHED_REGISTER == sp) ?
			       MATCH_EXACT :
			       MATCH_NONE;
	}
	/* These probes may be called with the stack pointer anywhere in the frame. */
	if (!bracket && !same_function)
		return MATCH_NONE;
	return frame->sp == sp ? MATCH_EXACT : MATCH_LOOSE;
}

static struct xcap_frame *find_exiting(const struct xcap_thread *thread,
				       const struct xcap_site *site, u64 sp)
{
	struct xcap_frame *loose = NULL;

	for (struct xcap_frame *frame = thread->stack->top; frame != thread->stack->base; frame--) {
		enum match match = match_exit(frame, site, sp);

		if (match == MATCH_EXACT)
			return frame;
		/* One that lies so far below the stack pointer was abandoned, and is not leaving. */
		if (loose && loose - frame > LOOSE_FRAMES_MAX)
			loose = NULL;
		if (match == MATCH_LOOSE && !loose)
			loose = frame;
		if (frame->sp != sp && !is_deeper(thread, frame, sp))
			break;
	}
	return loose;
}

static void leave_unentered(struct xcap_replay *replay, struct xcap_thread *thread, u32 number,
			    u64 sp)
{
	const struct xcap_site *site = xcap_names_site(replay->names, number);
	struct xcap_stack *stack = thread->stack;

	unwind_to(replay, thread, sp);
	if (stack->top != stack->base) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no stack is without frames */
		if ((site->flags & XCAP_SITE_PART) && !(stack->top->flags & XCAP_FRAME_AWAITS_PART))
			stack->top->flags &= ~XCAP_FRAME_CONTINUED;
	} else if (stack->own && stack->truncated && site->probe != XCAP_PROBE_FASTCAP &&
		   !(site->flags & XCAP_SITE_CONTINUES) && !parked_site(replay, thread, number) &&
		   replay->visitor->root) {
		replay->visitor->root(replay->visitor,
				      &(struct xcap_root){ thread->identity.id, stack->since,
							   thread->now, sp, number });
	}
}

static void leave(struct xcap_replay *replay, struct xcap_thread *thread, u32 number, u64 sp)
{
	const struct xcap_site *site = xcap_names_site(replay->names, number);
	struct xcap_frame *frame = find_exiting(thread, site, sp);
	struct xcap_stack *stack = thread->stack;

	if (!frame) {
		leave_unentered(replay, thread, number, sp);
		return;
	}
	while (stack->top != frame)
		stack_pop(replay, thread, stack, false);
	if (site->flags & XCAP_SITE_CONTINUES)
		frame->flags = (frame->flags | XCAP_FRAME_AWAITS_PART) & ~XCAP_FRAME_CONTINUED;
	else
		stack_pop(replay, thread, stack, true);
}

static void take_call(struct xcap_replay *replay, struct xcap_thread *thread,
		      const struct xcap_step *step, u64 time, u64 sp)
{
	u32 number = step->value < replay->names->sites.count ? step->value : 0;
	const struct xcap_site *site = &replay->names->sites.at[number];
	bool is_exit = step->kind == XCAP_STEP_EXIT, pending = thread->fiber.pending;

	if (site->flags & XCAP_SITE_STATIC_CHAIN)
		sp += PUSHED_REGISTER;
	/* The switch came right after the thread's last event, so before its clock moves on. */
	if (pending && !on_signal_stack(thread, sp))
		fiber_follow(replay, thread, sp, is_exit ? site : NULL);
	/* So did the return from a coroutine whose last frame has ended. */
	if (!pending && !thread->stack->own && stack_is_empty(thread->stack))
		follow(replay, thread, sp, false);
	thread_charge_waits(replay, thread);
	thread->now = max(thread->now, time);
	if (!pending)
		follow(replay, thread, sp, false);
	if (is_exit)
		leave(replay, thread, number, sp);
	else
		enter(replay, thread, number, sp);
}

/* No call is paired across a gap: what was open ends at the last event before it. */
static void restart(struct xcap_replay *replay, struct xcap_thread *thread, u64 time)
{
	thread_charge_waits(replay, thread);
	stack_abandon(replay, thread, thread->stack);
	space_switch(replay, thread, thread->own);
	stack_abandon(replay, thread, thread->own);
	space_abandon_suspended(replay, thread);
	thread->now = max(thread->now, time);
	thread->fiber.pending = false;
	thread->own->truncated = true;
	thread->own->since = time;
	stack_push_roots(replay, thread);
}

static void take_marker(struct xcap_replay *replay, struct xcap_thread *thread,
			const struct xcap_step *step, u64 sp)
{
	switch (step->kind) {
	case XCAP_STEP_JUMP:
		thread->jump_sp = step->value;
		if (thread->fiber.pending && !on_signal_stack(thread, step->value))
			fiber_follow(replay, thread, step->value, NULL);
		else
			follow(replay, thread, step->value, true);
		unwind_to(replay, thread, step->value);
		break;
	case XCAP_STEP_NEW_STACK:
		space_start_coroutine(replay, thread, step->value, step->size);
		break;
	case XCAP_STEP_FIBER:
		fiber_announce(thread, step->value, sp);
		break;
	case XCAP_STEP_FORK:
		forks_save(replay, thread, step->value);
		break;
	case XCAP_STEP_FORKED:
		forks_inherit(replay, thread, step->value);
		break;
	case XCAP_STEP_STACK:
		thread->own->high = step->value;
		thread->own->low = step->value - min(step->value, (u64)step->size << 10);
		/* A new thread may have been given memory that once held coroutines. */
		if (!thread->own->truncated && thread->identity.tid != thread->identity.pid)
			space_drop_range(replay, thread, thread->own->low + 1, thread->own->high);
		break;
	case XCAP_STEP_SIGNAL_STACK:
		thread->signal_high = step->value;
		thread->signal_low = step->value - min(step->value, (u64)step->size);
		if (step->size)
			space_mark_host(thread, thread->signal_low, thread->signal_high);
		break;
	default:
		thread_end(replay, thread, thread->now, step->kind == XCAP_STEP_END);
		break;
	}
}

void steps_take(struct xcap_replay *replay, struct xcap_thread *thread,
		const struct xcap_step *step, u64 time, u64 sp)
{
	if (step->kind < XCAP_STEP_GAP)
		pause_end(replay, thread, time);
	parked_drop(replay, thread, step->kind == XCAP_STEP_EXIT ? sp : 0);
	if (step->kind <= XCAP_STEP_EXIT) {
		take_call(replay, thread, step, time, sp);
		return;
	}
	if (step->kind == XCAP_STEP_GAP) {
		restart(replay, thread, time);
		return;
	}
	/* A fiber that makes no call between two switches has run all the same. */
	if (step->kind == XCAP_STEP_FIBER && thread->fiber.pending)
		fiber_follow(replay, thread, sp, NULL);
	thread_charge_waits(replay, thread);
	thread->now = max(thread->now, time);
	take_marker(replay, thread, step, sp);
}
