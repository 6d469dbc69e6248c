// SPDX-License-Identifier: MIT
#include "analysis/edges.h"
#include "analysis/profile.h"
#include "analysis/shortcuts.h"

/* Another selected frame of the same function lies further out. */
#define FRAME_RECURSIVE XCAP_FRAME_VISITOR

/* How many selected frames of a function that stack has. */
struct open_count {
	u64 stack;
	u64 frames;
};

struct profiler {
	struct xcap_visitor visitor;
	struct xcap_function_profile *functions;
	struct open_count *open; /* by function */
	bool has_waits;
	struct xcap_edges edges;
};

#define profiler_of(pointer) container_of(pointer, struct profiler, visitor)

/* One count for each function is enough: it is redone when the function turns up on another stack. */
static noinline void recount(struct open_count *open, const struct xcap_stack *stack)
{
	*open = (struct open_count){ stack->id, 0 };
	for (const struct xcap_frame *frame = stack->top - 1; frame != stack->base; frame--) {
		if (frame->function == stack->top->function &&
		    (frame->flags & XCAP_FRAME_SELECTED)) {
			open->frames = frame->tag;
			return;
		}
	}
}

static inline void enter(struct xcap_visitor *visitor, struct xcap_thread *thread,
			 struct xcap_stack *stack)
{
	struct xcap_frame *frame = stack->top;
	struct open_count *open = &profiler_of(visitor)->open[frame->function];

	if (unlikely(!(frame->flags & XCAP_FRAME_SELECTED)))
		return;
	if (unlikely(open->stack != stack->id))
		recount(open, stack);
	frame->flags |= open->frames ? FRAME_RECURSIVE : 0;
	frame->tag = ++open->frames;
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
	struct profiler *profiler = profiler_of(visitor);
	const struct xcap_frame *frame = stack->top;
	struct open_count *open = &profiler->open[frame->function];
	struct xcap_ended_frame ended = {
		.key = XCAP_EDGE_KEY(frame->function, frame[-1].function),
		.duration = call->total,
		.total = frame->flags & FRAME_RECURSIVE ? 0 : call->total,
		.self = call->total - frame->callees,
	};

	if (unlikely(!(frame->flags & XCAP_FRAME_SELECTED)))
		return;
	if (likely(open->stack == stack->id))
		open->frames--;
	if (profiler->has_waits &&
	    unlikely(xcap_stack_away(stack, XCAP_PREEMPTED) | xcap_stack_away(stack, XCAP_BLOCKED) |
		     xcap_stack_away(stack, XCAP_INTERRUPTED)))
		add_waits(&profiler->functions[frame->function], stack);

	if (unlikely(frame->flags & XCAP_FRAME_INHERITED)) {
		ended.duration = XCAP_ENDED_NO_CALL;
	} else if (unlikely(!call->complete)) {
		ended.duration = XCAP_ENDED_INCOMPLETE;
		profiler->functions[frame->function].incomplete++;
	}
	xcap_edges_add(&profiler->edges, ended);
}

static void take_inlined(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			 u64 until);

static const struct xcap_visitor callbacks = { .enter = enter,
					       .leave = leave,
					       .take_shortcuts = take_inlined };

static __attribute__((flatten)) void take_inlined(struct xcap_replay *replay,
						  struct xcap_thread *thread, u32 end, u64 until)
{
	take_shortcuts(replay, thread, end, until, &callbacks);
}

static void add_edge(struct xcap_profile *profile, const struct xcap_edge *edge)
{
	struct xcap_function_profile *function = &profile->functions[XCAP_EDGE_CALLEE(edge->key)];

	function->seen = true;
	function->calls += edge->calls;
	function->total += edge->total;
	function->self += edge->self;
	profile->functions[XCAP_EDGE_CALLER(edge->key)].callee_calls += edge->calls;
	/* An inherited frame has time, but was not called. */
	if (edge->calls)
		*xcap_array_add(&function->callers) =
			(struct xcap_caller){ XCAP_EDGE_CALLER(edge->key), edge->calls,
					      edge->total };
}

static int by_calls(const void *left, const void *right)
{
	const struct xcap_caller *a = left, *b = right;

	return compare(b->calls, a->calls)	   ?:
		       compare(b->total, a->total) ?:
						     compare(a->function, b->function);
}

static void take_sums(struct xcap_profile *profile, const struct xcap_edges *edges)
{
	for (size_t i = 0; i <= edges->mask; i++) {
		if (edges->table[i].key)
			add_edge(profile, &edges->table[i]);
	}
	for (size_t i = 0; i < profile->count; i++) {
		profile->functions[i].durations = edges->durations[i];
		xcap_array_sort(&profile->functions[i].callers, by_calls);
	}
}

void xcap_profile_walk(struct xcap_profile *profile, struct xcap_walk *walk)
{
	const struct xcap_trace *trace = walk->trace;
	size_t count = trace->names.functions.count;
	struct profiler profiler = {
		.visitor = callbacks,
		.functions = xcap_zalloc(count, sizeof(*profiler.functions)),
		.open = xcap_zalloc(count, sizeof(*profiler.open)),
		.has_waits = trace->setup.sees,
	};

	*profile = (struct xcap_profile){ profiler.functions, count };
	xcap_edges_init(&profiler.edges, count);
	walk->visitor = &profiler.visitor;
	xcap_walk_run(walk);
	walk->visitor = NULL;
	xcap_edges_finish(&profiler.edges);
	take_sums(profile, &profiler.edges);
	xcap_edges_free(&profiler.edges);
	free(profiler.open);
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
