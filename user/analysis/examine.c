// SPDX-License-Identifier: MIT
/*
 * Exams nest as their calls do. Only a stack's innermost one counts events, and
 * it hands its sums outwards when it ends, so recursion costs nothing more.
 */
#include "analysis/examine.h"
#include "analysis/shortcuts.h"

struct exam {
	u64 ordinal;
	struct xcap_examined *slow; /* NULL if the call is only a typical one */
	struct xcap_breakdown *typical;
	struct xcap_breakdown breakdown;
	struct exam *outer;
	size_t depth;
};

/* A slow call, and how many entries came between the one before it and this. */
struct milestone {
	struct xcap_examined *call;
	u64 entries;
};

struct subject {
	u64 entries;
	XCAP_ARRAY(struct exam) exams; /* by ordinal, and one that never comes */
	struct exam *next;
	XCAP_ARRAY(struct milestone) milestones; /* by time */
	size_t last_milestone;
};

struct examiner {
	struct xcap_visitor visitor;
	struct xcap_walk walk;
	const u8 *subject_of;
	struct subject subjects[XCAP_SUBJECTS_MAX];
	size_t unfinished;
	u64 last_start;
};

#define examiner_of(pointer) container_of(pointer, struct examiner, visitor)
#define exam_of(stack) ((struct exam *)(uintptr_t)(stack)->tag)

static bool precedes(u64 start, u64 ordinal, const struct xcap_pick *pick)
{
	return start < pick->start || (start == pick->start && ordinal < pick->ordinal);
}

/* Threads are not replayed in order of time, but each one's entries are, so few steps are taken. */
static void count_entry(struct subject *subject, u64 start, u64 ordinal)
{
	struct milestone *milestones = subject->milestones.at;
	size_t at = subject->last_milestone, count = subject->milestones.count;

	while (at && precedes(start, ordinal, &milestones[at - 1].call->pick))
		at--;
	while (at < count && !precedes(start, ordinal, &milestones[at].call->pick))
		at++;
	if (at < count)
		milestones[at].entries++;
	subject->last_milestone = at;
}

static noinline void enter_subject(struct subject *subject, const struct xcap_thread *thread,
				   struct xcap_stack *stack)
{
	struct exam *exam = subject->next;

	count_entry(subject, stack->top->entered, subject->entries);
	if (subject->entries++ != exam->ordinal)
		return;
	subject->next++;
	exam->outer = exam_of(stack);
	exam->depth = xcap_stack_depth(stack);
	xcap_breakdown_add_share(&exam->breakdown, stack->top->function);
	exam->breakdown.shares.at[0].open = 1;
	if (exam->slow)
		exam->slow->thread = thread->identity;
	stack->tag = (uintptr_t)exam;
}

static inline void enter(struct xcap_visitor *visitor, struct xcap_thread *thread,
			 struct xcap_stack *stack)
{
	struct examiner *examiner = examiner_of(visitor);
	struct xcap_frame *frame = stack->top;
	u32 subject = examiner->subject_of[frame->function];
	struct exam *exam = exam_of(stack);

	if (exam) {
		frame->tag = xcap_breakdown_place(&exam->breakdown, frame->function);
		exam->breakdown.shares.at[frame->tag].open++;
	}
	if (unlikely(subject) && !(frame->flags & XCAP_FRAME_INHERITED))
		enter_subject(&examiner->subjects[subject - 1], thread, stack);
}

static inline void add_time(struct xcap_share *share, enum xcap_state state, u64 time, size_t depth)
{
	share->time[state] += time;
	share->depth_by_time[state] += (double)(s64)time * (double)(s64)depth;
}

static inline void close_share(struct xcap_share *share, const struct xcap_stack *stack,
			       const struct xcap_call *call)
{
	size_t depth = xcap_stack_depth(stack);
	u64 running = call->total;

	share->calls++;
	share->self += call->total - stack->top->callees;
	if (--share->open)
		return;
	for (int state = 0; state < XCAP_SUSPENDED; state++) {
		u64 away = xcap_stack_away(stack, state);

		if (unlikely(away)) {
			add_time(share, state, away, depth);
			running -= away;
		}
	}
	add_time(share, XCAP_RUNNING, running, depth);
}

static noinline void finish(struct examiner *examiner, struct xcap_stack *stack,
			    const struct xcap_call *call)
{
	struct exam *exam = exam_of(stack);
	struct xcap_breakdown *breakdown = &exam->breakdown;

	/* Before the call's own frame is closed, which the outer exam does for itself. */
	if (exam->outer)
		xcap_breakdown_merge(&exam->outer->breakdown, breakdown);
	close_share(&breakdown->shares.at[0], stack, call);
	memcpy(breakdown->time, breakdown->shares.at[0].time, sizeof(breakdown->time));
	breakdown->calls = 1;

	if (exam->typical) {
		xcap_breakdown_merge(exam->typical, breakdown);
		exam->typical->calls++;
		for (int state = 0; state < XCAP_STATES; state++)
			exam->typical->time[state] += breakdown->time[state];
	}
	if (exam->slow)
		exam->slow->breakdown = *breakdown;
	else
		xcap_breakdown_free(breakdown);
	stack->tag = (uintptr_t)exam->outer;
	examiner->unfinished--;
}

static inline void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
			 struct xcap_stack *stack, const struct xcap_call *call)
{
	if (stack->tag && unlikely(xcap_stack_depth(stack) == exam_of(stack)->depth))
		finish(examiner_of(visitor), stack, call);
	if (stack->tag)
		close_share(&exam_of(stack)->breakdown.shares.at[stack->top->tag], stack, call);
}

static void describe_waker(struct xcap_culprit *culprit, const struct xcap_thread *waker)
{
	const struct xcap_stack *stack = waker->stack;

	culprit->recorded = true;
	for (size_t i = 0; i < XCAP_WAKER_FRAMES && i < xcap_stack_depth(stack); i++)
		culprit->waker[i] = (stack->top - i)->function;
}

static void wait(struct xcap_visitor *visitor, struct xcap_thread *thread,
		 const struct xcap_wait *wait)
{
	const struct xcap_stack *stack = thread->stack;
	struct exam *exam = exam_of(stack);
	const struct xcap_task *leader;
	struct xcap_culprit culprit;
	size_t place;

	if (!exam)
		return;
	culprit = (struct xcap_culprit){
		.state = wait->state,
		.who = wait->by,
		.handler = wait->handler,
		.function = wait->state == XCAP_BLOCKED ? stack->top->function : 0,
		.time = wait->end - wait->begin,
		.waits = 1,
		.longest = wait->end - wait->begin,
	};
	leader = xcap_replay_task(examiner_of(visitor)->walk.replay, wait->by.pid);
	if (leader)
		memcpy(culprit.process, leader->who.name, sizeof(culprit.process));
	if (wait->waker)
		describe_waker(&culprit, wait->waker);
	xcap_breakdown_blame(&exam->breakdown, &culprit);

	place = xcap_stack_depth(stack) == exam->depth ? 0 : stack->top->tag;
	exam->breakdown.shares.at[place].self -= culprit.time;
}

static void take_inlined(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			 u64 until);

static const struct xcap_visitor examining = {
	.enter = enter, .leave = leave, .wait = wait, .take_shortcuts = take_inlined
};

static __attribute__((flatten)) void take_inlined(struct xcap_replay *replay,
						  struct xcap_thread *thread, u32 end, u64 until)
{
	take_shortcuts(replay, thread, end, until, &examining);
}

/* By the slice's beginning, as it may have brought late entries, which count towards an index. */
static bool has_more_to_do(struct xcap_walk *walk, const struct xcap_slice *slice, u64 offset)
{
	const struct examiner *examiner = container_of(walk, struct examiner, walk);

	return examiner->unfinished || slice->begin <= examiner->last_start;
}

static struct exam *exam_for(struct subject *subject, u64 ordinal)
{
	xcap_array_for_each(exam, &subject->exams) {
		if (exam->ordinal == ordinal)
			return exam;
	}
	xcap_array_add(&subject->exams)->ordinal = ordinal;
	return xcap_array_last(&subject->exams);
}

static int by_ordinal(const void *left, const void *right)
{
	const struct exam *a = left, *b = right;

	return compare(a->ordinal, b->ordinal);
}

static int by_start(const void *left, const void *right)
{
	const struct xcap_pick *a = &((const struct milestone *)left)->call->pick;
	const struct xcap_pick *b = &((const struct milestone *)right)->call->pick;

	return compare(a->start, b->start) ?: compare(a->ordinal, b->ordinal);
}

static void plan(struct examiner *examiner, struct subject *subject,
		 const struct xcap_outliers *outliers, struct xcap_findings *findings)
{
	xcap_array_for_each(pick, &outliers->slowest.kept)
		xcap_array_add(&findings->slowest)->pick = *pick;
	xcap_array_for_each(call, &findings->slowest) {
		*xcap_array_add(&subject->exams) = (struct exam){ call->pick.ordinal, call };
		xcap_array_add(&subject->milestones)->call = call;
		examiner->last_start = max(examiner->last_start, call->pick.start);
	}
	xcap_array_for_each(pick, &outliers->typical.kept)
		exam_for(subject, pick->ordinal)->typical = &findings->typical;
	examiner->unfinished += subject->exams.count;

	xcap_array_add(&subject->exams)->ordinal = UINT64_MAX;
	xcap_array_sort(&subject->exams, by_ordinal);
	xcap_array_sort(&subject->milestones, by_start);
	subject->next = subject->exams.at;
}

static void conclude(struct subject *subject)
{
	u64 index = 0;

	xcap_array_for_each(milestone, &subject->milestones) {
		index += milestone->entries;
		milestone->call->index = index;
	}
	xcap_array_free(&subject->exams);
	xcap_array_free(&subject->milestones);
}

void xcap_examine(struct xcap_findings *findings, const struct xcap_outliers *subjects,
		  size_t count, const u8 *subject_of, struct xcap_walk walk)
{
	struct examiner examiner = { .visitor = examining, .walk = walk, .subject_of = subject_of };

	for (size_t i = 0; i < count; i++)
		plan(&examiner, &examiner.subjects[i], &subjects[i], &findings[i]);
	examiner.walk.visitor = &examiner.visitor;
	examiner.walk.after_slice = has_more_to_do;
	xcap_walk_run(&examiner.walk);
	for (size_t i = 0; i < count; i++)
		conclude(&examiner.subjects[i]);
}

void xcap_findings_free(struct xcap_findings *findings)
{
	xcap_array_for_each(call, &findings->slowest)
		xcap_breakdown_free(&call->breakdown);
	xcap_array_free(&findings->slowest);
	xcap_breakdown_free(&findings->typical);
}
