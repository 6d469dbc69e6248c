// SPDX-License-Identifier: MIT
#include "analysis/profile.h"

/* Another selected frame of the same function lies further out. */
#define FRAME_RECURSIVE XCAP_FRAME_VISITOR

#define profile_of(pointer) container_of(pointer, struct xcap_profile, visitor)

/* One count for each function is enough: it is redone when the function turns up on another stack. */
static noinline void recount(struct xcap_function_profile *function, const struct xcap_stack *stack)
{
	function->stack = stack->id;
	function->open = 0;
	for (const struct xcap_frame *frame = stack->top - 1; frame != stack->base; frame--) {
		if (frame->function == stack->top->function &&
		    (frame->flags & XCAP_FRAME_SELECTED)) {
			function->open = frame->tag;
			return;
		}
	}
}

static void enter(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack)
{
	struct xcap_frame *frame = stack->top;
	struct xcap_function_profile *function = &profile_of(visitor)->functions[frame->function];

	if (unlikely(!(frame->flags & XCAP_FRAME_SELECTED)))
		return;
	if (unlikely(function->stack != stack->id))
		recount(function, stack);
	frame->flags |= function->open ? FRAME_RECURSIVE : 0;
	frame->tag = ++function->open;
}

static struct xcap_caller *find_caller(struct xcap_profile *profile, u32 callee, u32 caller)
{
	struct xcap_function_profile *function = &profile->functions[callee];
	u64 key = (u64)callee << 32 | caller, number = xcap_map_get(&profile->edges, key);

	if (unlikely(!number)) {
		xcap_array_add(&function->callers)->function = caller;
		number = function->callers.count;
		xcap_map_set(&profile->edges, key, number);
	}
	return &function->callers.at[number - 1];
}

static void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack, const struct xcap_call *call)
{
	struct xcap_profile *profile = profile_of(visitor);
	const struct xcap_frame *frame = stack->top;
	struct xcap_function_profile *function = &profile->functions[frame->function];
	u64 once = frame->flags & FRAME_RECURSIVE ? 0 : UINT64_MAX;
	struct xcap_caller *caller;

	if (unlikely(!(frame->flags & XCAP_FRAME_SELECTED)))
		return;
	if (likely(function->stack == stack->id))
		function->open--;
	caller = find_caller(profile, frame->function, frame[-1].function);
	caller->total += call->total & once;
	function->self += call->total - frame->callees;
	for (int state = 0; profile->has_waits && state < XCAP_SUSPENDED; state++)
		function->away[state] += xcap_stack_away(stack, state) & once;

	if (unlikely(frame->flags & XCAP_FRAME_INHERITED))
		return;
	caller->calls++;
	if (likely(call->complete))
		xcap_histogram_add(&function->durations, call->total);
	else
		function->incomplete++;
}

static int by_calls(const void *left, const void *right)
{
	const struct xcap_caller *a = left, *b = right;

	return compare(b->calls, a->calls)	   ?:
		       compare(b->total, a->total) ?:
						     compare(a->function, b->function);
}

static void add_up_callers(struct xcap_profile *profile, struct xcap_function_profile *function)
{
	function->seen = function->callers.count;
	xcap_array_sort(&function->callers, by_calls);
	xcap_array_for_each(caller, &function->callers) {
		function->calls += caller->calls;
		function->total += caller->total;
		profile->functions[caller->function].callee_calls += caller->calls;
	}
	/* An inherited frame has time, but was not called. */
	while (function->callers.count && !xcap_array_last(&function->callers)->calls)
		function->callers.count--;
}

void xcap_profile_build(struct xcap_profile *profile, struct xcap_trace *trace,
			struct xcap_filter filter)
{
	struct xcap_walk walk = { .trace = trace, .filter = filter, .visitor = &profile->visitor };

	*profile = (struct xcap_profile){
		.visitor = { .enter = enter, .leave = leave },
		.functions = xcap_zalloc(trace->names.functions.count, sizeof(*profile->functions)),
		.count = trace->names.functions.count,
		.has_waits = trace->setup.sees,
	};
	xcap_walk_run(&walk);
	xcap_map_free(&profile->edges);
	for (size_t i = 0; i < profile->count; i++)
		add_up_callers(profile, &profile->functions[i]);
	profile->too_deep = walk.too_deep;
	profile->exact = !walk.too_deep && !trace->summary.lost && xcap_trace_complete(trace);
}

void xcap_profile_free(struct xcap_profile *profile)
{
	for (size_t i = 0; i < profile->count; i++) {
		xcap_histogram_free(&profile->functions[i].durations);
		xcap_array_free(&profile->functions[i].callers);
	}
	free(profile->functions);
}

/* The clock is read midway through a probe, so half of each falls inside the call. */
u64 xcap_profile_probe_time(const struct xcap_function_profile *function, u64 probe_cost)
{
	return min((function->calls + function->callee_calls) * probe_cost / 2, function->self);
}
