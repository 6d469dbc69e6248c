// SPDX-License-Identifier: MIT
/*
 * Decides which stack an event happened on, from its stack pointer.
 *
 * There are three candidates: the stack that the thread was on (`current`), the thread's own, and
 * the coroutine stack that the address space lists at that address (`listed`). Comparing the
 * address with their bounds is not enough, for three reasons:
 *
 *  - Only makecontext() tells a stack's bounds. The others are estimates, and the estimate for
 *    one stack usually covers its neighbours too.
 *  - A coroutine's stack may be a local array, and so lie inside another stack.
 *  - Nothing records that a stack was freed, so its memory may belong to another by now.
 *
 * So the evidence is tried from the strongest to the weakest, and the first answer wins:
 *
 *  1. The bounds are exact, and something else confirms that the stack is in use.
 *  2. The event is just where a stack stopped: at its innermost frame, or a little below.
 *  3. The address lies within a stack's bounds.
 *
 * If none of these gives an answer, the thread has come to a stack that was not known before.
 *
 *	high	+------------------+
 *		| outermost frame  |  3: the thread has jumped out of the frames below
 *		| ...              |
 *		| innermost frame  |  2: it returns from this frame,
 *		| NEAR_BYTES       |     or calls from it
 *		|                  |  3: the gap
 *	low	+------------------+
 *
 * If nothing announces the switches, a call in the gap can mean two things: the innermost frame is
 * very large, or the thread has switched to a new stack just below. It is a new stack if it begins
 * with the same function as the one above. Otherwise the choice is a guess, and is reported as
 * one: a large frame if the gap is small or the thread was on that stack already, and else a new
 * stack.
 */
#include "lib/analysis/stack_choice.h"

/* Room for a buffer of BUFSIZ, and less than the smallest stacks that are in common use. */
#define LARGE_FRAME_BYTES (10 << 10)

/* Whether `sp` is where the stack would resume. One that has no frame resumes at its top. */
static bool stack_resumes_at(const struct xcap_stack *stack, u64 sp)
{
	if (!xcap_stack_is_empty(stack))
		return stack->top->sp - sp <= NEAR_BYTES;
	if (stack_is_unannounced(stack))
		return stack->high - sp <= 2 * NEAR_BYTES;
	return stack->exact && stack->high - sp <= CONTEXT_ARGUMENT_BYTES;
}

bool stack_contains(const struct xcap_stack *stack, u64 sp)
{
	if (sp >= stack->low && sp <= stack->high)
		return true;
	/* An estimate follows the frames, which may have grown past it. */
	return !stack->exact && !xcap_stack_is_empty(stack) &&
	       sp <= stack->base[1].sp + NEAR_BYTES && sp + REACH_BYTES >= stack->top->sp;
}

bool stack_reaches(const struct xcap_stack *stack, u64 sp)
{
	return stack->exact || xcap_stack_is_empty(stack) ||
	       sp + NEAR_BYTES >= min(stack->top->sp, stack->seen_sp ?: UINT64_MAX);
}

static bool has_frame_inside(const struct xcap_stack *own, const struct xcap_stack *stack)
{
	const struct xcap_frame *frames = own->base + 1;
	size_t depth = xcap_stack_depth(own);
	size_t first = xcap_bisect(i, depth, frames[i].sp < stack->high);

	return first < depth && frames[first].sp > stack->low;
}

/*
 * Whether a stack wrongly covers `sp`, which is in the thread's own stack. That is so if:
 *
 *  - it lies above the thread's, and would have to reach across its top;
 *  - it is older than the thread, which was then given its memory; or
 *  - it was a local array, whose memory now holds one of the thread's own frames.
 */
static bool is_ruled_out(const struct xcap_thread *thread, const struct xcap_stack *stack, u64 sp)
{
	const struct xcap_stack *own = thread->own;

	if (stack->own || sp < own->low || sp > own->high)
		return false;
	return (!xcap_stack_is_empty(stack) && stack->base[1].sp > own->high) ||
	       (!own->truncated && stack->since < own->since) ||
	       (stack->exact && thread->stack == own && has_frame_inside(own, stack));
}

/* The three kinds of evidence follow, in the order of the opening comment. */
static struct xcap_stack *by_exact_bounds(const struct xcap_thread *thread,
					  struct xcap_stack *listed, u64 sp, bool announced)
{
	bool maybe_a_local = thread->stack->top->flags & XCAP_FRAME_HOLDS_STACK;

	if (!listed || !listed->exact)
		return NULL;
	if (announced || listed == thread->stack)
		return listed;
	/* A stack among the innermost frame's locals would otherwise pass for a call from it. */
	return maybe_a_local && stack_resumes_at(listed, sp) ? listed : NULL;
}

static struct xcap_stack *by_position(const struct xcap_thread *thread, struct xcap_stack *listed,
				      u64 sp, bool announced)
{
	struct xcap_stack *current = thread->stack;
	/* A program that names its fibers announces each switch, so a large frame is not one. */
	bool cannot_have_left = current->fiber && !current->own && !current->exact && !announced;

	if (stack_contains(current, sp) && (stack_resumes_at(current, sp) || cannot_have_left))
		return current;
	if (listed && stack_resumes_at(listed, sp))
		return listed;
	return stack_resumes_at(thread->own, sp) ? thread->own : NULL;
}

/*
 * Whether the event is on the thread's own stack, which has taken over a listed stack's memory. If
 * the thread's innermost frame lies below that memory, and none lies inside it, the listed stack is
 * a local that is still in use.
 */
static bool own_has_taken_over(const struct xcap_thread *thread, const struct xcap_stack *listed,
			       u64 sp)
{
	const struct xcap_stack *own = thread->own;

	return thread->stack == own && stack_contains(own, sp) &&
	       (xcap_stack_is_empty(own) || own->top->sp >= listed->low);
}

static struct xcap_stack *by_bounds(const struct xcap_thread *thread, struct xcap_stack *listed,
				    u64 sp)
{
	struct xcap_stack *current = thread->stack, *own = thread->own;
	/* One stack can't reach across another. */
	bool cut_off = stack_is_unannounced(current) && listed && listed != current;

	/* Exact bounds beat an estimate. Inside the thread's own stack, they may be out of date. */
	if (listed && listed->exact)
		return own_has_taken_over(thread, listed, sp) ? own : listed;
	if (stack_contains(current, sp) && !cut_off && !is_ruled_out(thread, current, sp))
		return current;
	if (stack_contains(own, sp))
		return own;
	/* Well below where a suspended stack stopped, it is more likely to be a neighbour. */
	return listed && stack_reaches(listed, sp) ? listed : NULL;
}

/* Whether the event is too far below an unannounced stack to be sure that it belongs to it. */
static bool is_in_gap(const struct xcap_stack *stack, const struct stack_event *event)
{
	u64 lowest = xcap_stack_is_empty(stack) ? stack->high - NEAR_BYTES : stack->top->sp;

	return stack_is_unannounced(stack) && !event->announced && event->sp + NEAR_BYTES < lowest;
}

/*
 * Whether an event in the gap surely starts a new stack. Coroutines of one kind all begin in the
 * same function, and an empty stack has no large frame to call from.
 */
static bool starts_neighbour(const struct xcap_stack *stack, const struct stack_event *event)
{
	return xcap_stack_is_empty(stack) ||
	       (event->entered && event->entered == stack->base[1].function);
}

/*
 * Whether a suspended stack seems to resume by calling its own first function. It is more likely
 * that its coroutine has ended, and that a new one begins among the frames which it left behind.
 */
static bool may_be_reused(const struct xcap_thread *thread, const struct xcap_stack *stack,
			  const struct stack_event *event)
{
	return stack && stack != thread->stack && stack_is_unannounced(stack) &&
	       !xcap_stack_is_empty(stack) && starts_neighbour(stack, event) &&
	       event->sp < stack->base[1].sp;
}

struct stack_choice stack_choose(const struct xcap_thread *thread, struct xcap_stack *listed,
				 const struct stack_event *event)
{
	struct xcap_stack *stack;
	u64 sp = event->sp;

	if (listed && is_ruled_out(thread, listed, sp))
		listed = NULL;
	stack = by_exact_bounds(thread, listed, sp, event->announced);
	stack = stack ?: by_position(thread, listed, sp, event->announced);
	stack = stack ?: by_bounds(thread, listed, sp);
	/* Estimated bounds alone are no reason to take a stack from another thread. */
	if (stack && !stack->exact && stack->thread && stack->thread != thread &&
	    !stack_resumes_at(stack, sp))
		stack = NULL;

	/* All that is left to decide is the call in the gap. */
	if (!listed || (stack && stack != listed) || !is_in_gap(listed, event))
		return (struct stack_choice){ stack, may_be_reused(thread, stack, event) };
	if (starts_neighbour(listed, event))
		return (struct stack_choice){ .stack = NULL };
	if (listed->top->sp - sp <= LARGE_FRAME_BYTES)
		stack = listed;
	return (struct stack_choice){ .stack = stack, .guessed = true };
}
