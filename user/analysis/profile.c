// SPDX-License-Identifier: MIT
#include "analysis/profile.h"
#include "analysis/shortcuts.h"

/* Another selected frame of the same function lies further out. */
#define FRAME_RECURSIVE XCAP_FRAME_VISITOR

/* Sparse, since a second probe is a mispredicted branch. */
#define FIRST_EDGES 8192
#define LOAD_DIVISOR 4

/* All that a plain call adds to, but for the histogram, in half a cache line. */
struct xcap_edge {
	u64 key; /* 0 if it is empty */
	u64 calls;
	u64 total;
	u64 self;
};

#define EDGE_KEY(callee, caller) (((u64)(callee) + 1) << 32 | (caller))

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

static inline void enter(struct xcap_visitor *visitor, struct xcap_thread *thread,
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

static always_inline struct xcap_edge *first_place(const struct xcap_profile *profile, u64 key)
{
	return &profile->edges[(key * 0x9e3779b97f4a7c15ULL >> 40) & profile->edge_mask];
}

static struct xcap_edge *place_of(const struct xcap_profile *profile, u64 key)
{
	struct xcap_edge *edge = first_place(profile, key);

	while (edge->key && edge->key != key)
		edge = edge == profile->edges + profile->edge_mask ? profile->edges : edge + 1;
	return edge;
}

static void grow_edges(struct xcap_profile *profile)
{
	size_t size = profile->edges ? profile->edge_mask + 1 : 0;
	struct xcap_edge *old = profile->edges;

	profile->edge_mask = (size ? size * 2 : FIRST_EDGES) - 1;
	profile->edges = xcap_zalloc(profile->edge_mask + 1, sizeof(*old));
	for (size_t i = 0; i < size; i++) {
		if (old[i].key)
			*place_of(profile, old[i].key) = old[i];
	}
	free(old);
}

static noinline struct xcap_edge *find_edge(struct xcap_profile *profile, u64 key)
{
	struct xcap_edge *edge = place_of(profile, key);

	if (edge->key)
		return edge;
	if (++profile->edge_count > profile->edge_mask / LOAD_DIVISOR) {
		grow_edges(profile);
		edge = place_of(profile, key);
	}
	edge->key = key;
	return edge;
}

static noinline void add_waits(struct xcap_function_profile *function,
			       const struct xcap_stack *stack)
{
	for (int state = 0; state < XCAP_SUSPENDED && !(stack->top->flags & FRAME_RECURSIVE);
	     state++)
		function->away[state] += xcap_stack_away(stack, state);
}

static inline void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
			 struct xcap_stack *stack, const struct xcap_call *call)
{
	struct xcap_profile *profile = profile_of(visitor);
	const struct xcap_frame *frame = stack->top;
	struct xcap_function_profile *function = &profile->functions[frame->function];
	u64 key = EDGE_KEY(frame->function, frame[-1].function);
	struct xcap_edge *edge = first_place(profile, key);
	u32 flags = frame->flags;

	if (unlikely(!(flags & XCAP_FRAME_SELECTED)))
		return;
	if (likely(function->stack == stack->id))
		function->open--;
	if (unlikely(edge->key != key))
		edge = find_edge(profile, key);
	edge->total += flags & FRAME_RECURSIVE ? 0 : call->total;
	edge->self += call->total - frame->callees;
	if (profile->has_waits &&
	    unlikely(xcap_stack_away(stack, XCAP_PREEMPTED) | xcap_stack_away(stack, XCAP_BLOCKED) |
		     xcap_stack_away(stack, XCAP_INTERRUPTED)))
		add_waits(function, stack);

	if (unlikely(flags & XCAP_FRAME_INHERITED))
		return;
	edge->calls++;
	if (likely(call->complete))
		xcap_histogram_add(&function->durations, call->total);
	else
		function->incomplete++;
}

static void take_inlined(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			 u64 until);

static const struct xcap_visitor profiler = { .enter = enter,
					      .leave = leave,
					      .take_shortcuts = take_inlined };

static __attribute__((flatten)) void take_inlined(struct xcap_replay *replay,
						  struct xcap_thread *thread, u32 end, u64 until)
{
	take_shortcuts(replay, thread, end, until, &profiler);
}

static void add_edge(struct xcap_profile *profile, const struct xcap_edge *edge)
{
	struct xcap_function_profile *function = &profile->functions[(edge->key >> 32) - 1];

	function->seen = true;
	function->calls += edge->calls;
	function->total += edge->total;
	function->self += edge->self;
	profile->functions[(u32)edge->key].callee_calls += edge->calls;
	/* An inherited frame has time, but was not called. */
	if (edge->calls)
		*xcap_array_add(&function->callers) =
			(struct xcap_caller){ edge->key, edge->calls, edge->total };
}

static int by_calls(const void *left, const void *right)
{
	const struct xcap_caller *a = left, *b = right;

	return compare(b->calls, a->calls)	   ?:
		       compare(b->total, a->total) ?:
						     compare(a->function, b->function);
}

void xcap_profile_walk(struct xcap_profile *profile, struct xcap_walk *walk)
{
	const struct xcap_trace *trace = walk->trace;

	walk->visitor = &profile->visitor;
	*profile = (struct xcap_profile){
		.visitor = profiler,
		.functions = xcap_zalloc(trace->names.functions.count, sizeof(*profile->functions)),
		.count = trace->names.functions.count,
		.has_waits = trace->setup.sees,
	};
	grow_edges(profile);
	xcap_walk_run(walk);
	for (size_t i = 0; i <= profile->edge_mask; i++) {
		if (profile->edges[i].key)
			add_edge(profile, &profile->edges[i]);
	}
	free(profile->edges);
	for (size_t i = 0; i < profile->count; i++)
		xcap_array_sort(&profile->functions[i].callers, by_calls);
	profile->too_deep = walk->too_deep;
	profile->exact = !walk->too_deep && !trace->summary.lost && xcap_trace_complete(trace) &&
			 !xcap_trace_needs_more(trace);
}

void xcap_profile_build(struct xcap_profile *profile, struct xcap_trace *trace,
			struct xcap_filter filter)
{
	xcap_profile_walk(profile, &(struct xcap_walk){ .trace = trace, .filter = filter });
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
