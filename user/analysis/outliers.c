// SPDX-License-Identifier: MIT
#include "analysis/outliers.h"
#include "analysis/shortcuts.h"

#define FRAME_SUBJECT XCAP_FRAME_VISITOR

/* The typical calls are the middle fifth, at most, of an even sample of all. */
#define SAMPLE_SIZE 1024
#define TYPICAL_MAX 31
#define TYPICAL_DIVISOR 5

struct finder {
	struct xcap_visitor visitor;
	struct xcap_outliers *subjects;
	const u8 *subject_of;
};

#define finder_of(pointer) container_of(pointer, struct finder, visitor)

static int by_rank(const void *left, const void *right)
{
	const struct xcap_pick *a = left, *b = right;

	return compare(b->rank, a->rank) ?: compare(a->start, b->start);
}

static void trim(struct xcap_picks *picks)
{
	xcap_array_sort(&picks->kept, by_rank);
	if (picks->kept.count < picks->wanted)
		return;
	picks->kept.count = picks->wanted;
	picks->bar = xcap_array_last(&picks->kept)->rank + 1;
}

static noinline void keep(struct xcap_picks *picks, u64 rank, const struct xcap_stack *stack,
			  const struct xcap_call *call)
{
	*xcap_array_add(&picks->kept) = (struct xcap_pick){
		.rank = rank,
		.ordinal = stack->top->tag / XCAP_SUBJECTS_MAX,
		.stack = stack->id,
		.start = stack->top->entered,
		.end = call->end,
		.duration = call->total,
		.complete = call->complete,
	};
	if (picks->kept.count == 2 * picks->wanted)
		trim(picks);
}

static inline void enter(struct xcap_visitor *visitor, struct xcap_thread *thread,
			 struct xcap_stack *stack)
{
	struct finder *finder = finder_of(visitor);
	struct xcap_frame *frame = stack->top;
	u32 subject = finder->subject_of[frame->function];

	if (likely(!subject--) || (frame->flags & XCAP_FRAME_INHERITED))
		return;
	frame->tag = finder->subjects[subject].entries++ * XCAP_SUBJECTS_MAX + subject;
	if (frame->flags & XCAP_FRAME_SELECTED)
		frame->flags |= FRAME_SUBJECT;
}

static inline void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
			 struct xcap_stack *stack, const struct xcap_call *call)
{
	const struct xcap_frame *frame = stack->top;
	struct xcap_outliers *subject;
	u64 lot;

	if (likely(!(frame->flags & FRAME_SUBJECT)))
		return;
	subject = &finder_of(visitor)->subjects[frame->tag % XCAP_SUBJECTS_MAX];
	subject->calls++;
	/* One that never ended may be the very one that hangs. */
	if (call->total >= subject->slowest.bar)
		keep(&subject->slowest, call->total, stack, call);
	if (!call->complete)
		return;
	xcap_histogram_add(&subject->durations, call->total);
	lot = xcap_hash(xcap_hash(frame->tag)) >> 1;
	if (lot >= subject->typical.bar)
		keep(&subject->typical, lot, stack, call);
}

static void take_inlined(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			 u64 until);

static const struct xcap_visitor finding = { .enter = enter,
					     .leave = leave,
					     .take_shortcuts = take_inlined };

static __attribute__((flatten)) void take_inlined(struct xcap_replay *replay,
						  struct xcap_thread *thread, u32 end, u64 until)
{
	take_shortcuts(replay, thread, end, until, &finding);
}

static void keep_middle(struct xcap_picks *sample)
{
	size_t count, wanted;

	trim(sample);
	count = sample->kept.count;
	if (!count)
		return;
	xcap_array_for_each(pick, &sample->kept)
		pick->rank = pick->duration;
	xcap_array_sort(&sample->kept, by_rank);
	wanted = min(count / TYPICAL_DIVISOR | 1, (size_t)TYPICAL_MAX);
	xcap_array_remove(&sample->kept, 0, count / 2 - wanted / 2);
	sample->kept.count = wanted;
}

bool xcap_outliers_find(struct xcap_outliers *subjects, size_t count, const u8 *subject_of,
			size_t wanted, struct xcap_walk walk)
{
	struct finder finder = { finding, subjects, subject_of };

	for (size_t i = 0; i < count; i++) {
		subjects[i].slowest.wanted = wanted;
		subjects[i].typical.wanted = SAMPLE_SIZE;
	}
	walk.visitor = &finder.visitor;
	xcap_walk_run(&walk);
	for (size_t i = 0; i < count; i++) {
		trim(&subjects[i].slowest);
		keep_middle(&subjects[i].typical);
	}
	return walk.too_deep;
}

void xcap_outliers_free(struct xcap_outliers *outliers)
{
	xcap_histogram_free(&outliers->durations);
	xcap_array_free(&outliers->slowest.kept);
	xcap_array_free(&outliers->typical.kept);
}
