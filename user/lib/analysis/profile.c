// SPDX-License-Identifier: MIT
/*
 * The total time of a function counts recursion once, by taking only its outermost frame. To know
 * which frame that is without a search, each function has a count of its open frames. A frame's tag
 * is that count as it was just after the frame's entry.
 */
#include "lib/analysis/bulk_adder.h"
#include "lib/analysis/profile.h"
#include "lib/analysis/shortcuts.h"

#define PROBE_BOUND_DIVISOR 4

/* Another selected frame of the same function lies further out. */
#define FRAME_RECURSIVE (XCAP_FRAME_CHARGED << 1)

/* How many selected frames of a function are open on the stack where it was last entered. */
struct open_count {
	u64 stack;
	u64 frames;
};

struct profiler {
	struct xcap_visitor visitor;
	struct xcap_function_profile *functions;
	struct open_count *open; /* by function */
	bool has_waits;
	struct xcap_walk *walk;
	struct xcap_kernel_time kernel_time;
	struct xcap_edges edges;
	struct xcap_bulk_adder *adder;
};

#define profiler_of(pointer) container_of(pointer, struct profiler, visitor)

/* The function has been entered on another stack. Its next frame outwards there has the count. */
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

/* For a frame that has waited or has been charged. This is kept out of the inner loop. */
static noinline void add_kernel_share(struct profiler *profiler, struct xcap_stack *stack)
{
	const struct xcap_frame *frame = stack->top;
	struct xcap_function_profile *function = &profiler->functions[frame->function];
	bool counts =
		(frame->flags & (XCAP_FRAME_SELECTED | FRAME_RECURSIVE)) == XCAP_FRAME_SELECTED;

	for (int state = 0; counts && state < XCAP_WAIT_STATES; state++)
		function->away[state] += xcap_stack_away(stack, state);
	if (frame->flags & XCAP_FRAME_CHARGED)
		xcap_kernel_time_leave(&profiler->kernel_time, stack,
				       counts ? &function->kernel : NULL);
}

static inline void add_duration(struct profiler *profiler, u32 function, u64 ns, bool complete)
{
	if (likely(complete))
		xcap_histogram_add(&profiler->edges.durations[function], ns);
	else
		profiler->functions[function].incomplete++;
}

static inline void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
			 struct xcap_stack *stack, const struct xcap_call *call)
{
	struct profiler *profiler = profiler_of(visitor);
	const struct xcap_frame *frame = stack->top;
	struct open_count *open = &profiler->open[frame->function];
	bool is_call = !(frame->flags & XCAP_FRAME_INHERITED);

	if (unlikely(!(frame->flags & XCAP_FRAME_SELECTED))) {
		if (frame->flags & XCAP_FRAME_CHARGED)
			add_kernel_share(profiler, stack);
		return;
	}
	if (likely(open->stack == stack->id))
		open->frames--;
	if (profiler->has_waits &&
	    unlikely(xcap_stack_away(stack, XCAP_PREEMPTED) | xcap_stack_away(stack, XCAP_BLOCKED) |
		     xcap_stack_away(stack, XCAP_INTERRUPTED) |
		     (frame->flags & XCAP_FRAME_CHARGED)))
		add_kernel_share(profiler, stack);

	xcap_edges_add(&profiler->edges,
		       (struct xcap_edge){ XCAP_EDGE_KEY(frame->function, frame[-1].function),
					   is_call,
					   frame->flags & FRAME_RECURSIVE ? 0 : call->total,
					   call->total - frame->callees });
	if (likely(is_call))
		add_duration(profiler, frame->function, call->total, call->complete);
}

static void take_bulk(struct xcap_visitor *visitor, struct xcap_thread *thread,
		      const struct xcap_bulk *bulk)
{
	xcap_bulk_adder_add(profiler_of(visitor)->adder, thread->stack, bulk);
}

static void begin_span(struct xcap_visitor *visitor, struct xcap_thread *thread,
		       struct xcap_span *span)
{
	span->tag = XCAP_EDGE_KEY(span->function, thread->stack->top->function);
}

static void end_span(struct xcap_visitor *visitor, const struct xcap_span *span, u64 end,
		     enum xcap_span_ending ending)
{
	struct profiler *profiler = profiler_of(visitor);
	struct xcap_function_profile *function = &profiler->functions[span->function];

	if (!span->selected)
		return;
	function->is_span = true;
	function->queued += span->queued;
	xcap_edges_add(&profiler->edges, (struct xcap_edge){ span->tag, 1, end - span->began });
	add_duration(profiler, span->function, end - span->began, ending == XCAP_SPAN_ENDED);
}

XCAP_DEFINE_INLINED_VISITOR(callbacks, .enter = enter, .leave = leave, .bulk = take_bulk,
			    .begin_span = begin_span, .end_span = end_span)

static void take_system(struct xcap_visitor *visitor, const struct xcap_slice *slice,
			const struct xcap_system_event *event)
{
	struct profiler *profiler = profiler_of(visitor);
	const struct xcap_task *task;

	if (event->kind < XCAP_SYSTEM_SYSCALL)
		return;
	task = xcap_replay_task(profiler->walk->replay, event->tid);
	if (task && task->thread)
		xcap_kernel_time_take(&profiler->kernel_time, task->thread, event);
}

static void take_wait(struct xcap_visitor *visitor, struct xcap_thread *thread,
		      const struct xcap_wait *wait)
{
	xcap_kernel_time_wait(thread, wait);
}

static void end_thread(struct xcap_visitor *visitor, struct xcap_thread *thread, bool exited)
{
	xcap_kernel_time_end_thread(thread);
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

static void take_sums(struct xcap_profile *profile, struct xcap_edges *edges,
		      const struct xcap_names *names)
{
	xcap_for_each_edge(edge, edges) {
		if (edge->key)
			add_edge(profile, edge);
	}
	for (size_t i = 0; i < profile->count; i++) {
		xcap_array_sort(&profile->functions[i].callers, by_calls);
		if (names->functions.at[i].untimed)
			continue;
		profile->functions[i].durations = edges->durations[i];
		edges->durations[i].counts = NULL;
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
		.walk = walk,
		.adder = xcap_bulk_adder_new(count),
	};

	if (trace->setup.sees & XCAP_SEES_KERNEL_TIME) {
		profiler.visitor.system = take_system;
		profiler.visitor.wait = take_wait;
		profiler.visitor.end_thread = end_thread;
	}
	*profile = (struct xcap_profile){ profiler.functions, count };
	xcap_edges_init(&profiler.edges, count);
	walk->visitor = &profiler.visitor;
	xcap_walk_run(walk);
	walk->visitor = NULL;
	xcap_bulk_adder_finish(profiler.adder, &profiler.edges);
	take_sums(profile, &profiler.edges, &trace->names);
	xcap_edges_free(&profiler.edges);
	xcap_kernel_time_free(&profiler.kernel_time);
	free(profiler.open);
	profile->too_deep = walk->too_deep;
	profile->doubts = walk->doubts;
	profile->spans = walk->spans;
	profile->exact = xcap_walk_is_exact(walk);
	profile->lacks_start = xcap_walk_lacks_start(walk);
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

bool xcap_profile_is_probe_bound(const struct xcap_function_profile *function, u64 probe_cost)
{
	return xcap_profile_probe_time(function, probe_cost) * PROBE_BOUND_DIVISOR > function->self;
}
