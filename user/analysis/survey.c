// SPDX-License-Identifier: MIT
#include "analysis/survey.h"
#include "analysis/walk.h"

#define survey_of(pointer) container_of(pointer, struct xcap_survey, visitor)

static void add_open_stack(struct xcap_survey *survey, const struct xcap_thread *thread,
			   const struct xcap_stack *stack)
{
	struct xcap_summary *summary = &survey->summary;
	struct xcap_open_stack *open;

	if (!xcap_stack_depth(stack))
		return;
	if (summary->open_stacks.count >= XCAP_OPEN_STACKS_MAX ||
	    survey->open_frames + xcap_stack_depth(stack) > XCAP_OPEN_FRAMES_MAX) {
		summary->open_stacks_left_out++;
		return;
	}
	survey->open_frames += xcap_stack_depth(stack);
	open = xcap_array_add(&summary->open_stacks);
	open->thread = thread->identity;
	open->truncated = stack->truncated;
	open->suspended = stack != thread->stack;
	xcap_for_each_frame(frame, stack)
		*xcap_array_add(&open->sites) = frame->site;
}

static void end_thread(struct xcap_visitor *visitor, struct xcap_thread *thread, bool exited)
{
	survey_of(visitor)->summary.threads++;
	if (exited)
		return;
	add_open_stack(survey_of(visitor), thread, thread->stack);
	if (thread->stack != thread->own)
		add_open_stack(survey_of(visitor), thread, thread->own);
}

static void add_root(struct xcap_visitor *visitor, const struct xcap_root *root)
{
	struct xcap_summary *summary = &survey_of(visitor)->summary;

	if (summary->roots.count < XCAP_ROOTS_MAX)
		*xcap_array_add(&summary->roots) = *root;
}

void xcap_survey_init(struct xcap_survey *survey)
{
	*survey = (struct xcap_survey){ .visitor = { .end_thread = end_thread, .root = add_root } };
}

void xcap_survey_add(struct xcap_survey *survey, const struct xcap_slice *slice)
{
	struct xcap_summary *summary = &survey->summary;

	if (!survey->has_slice)
		summary->begin = slice->begin;
	survey->has_slice = true;
	summary->end = max(summary->end, slice->end);
	summary->lost += slice->lost;
	summary->kernel_lost += slice->kernel_lost;
	for (int i = 0; i < XCAP_TALLIES; i++)
		summary->tallies[i] += slice->tallies[i];

	xcap_array_for_each(event, &slice->system) {
		if ((event->kind != XCAP_SYSTEM_COMMENT && event->kind != XCAP_SYSTEM_TRIGGER) ||
		    summary->comments.count >= XCAP_COMMENTS_MAX)
			continue;
		*xcap_array_add(&summary->comments) = (struct xcap_comment){
			.time = event->time,
			.value = event->value,
			.text = xcap_strdup(xcap_system_text(slice, event)),
			.tid = event->tid,
			.pid = event->other,
			.trigger = event->kind == XCAP_SYSTEM_TRIGGER,
		};
	}
}

/* The later a root is left, the further out it was. */
static int by_thread(const void *left, const void *right)
{
	const struct xcap_root *a = left, *b = right;

	return compare(a->thread, b->thread)	   ?:
		       compare(a->since, b->since) ?:
		       compare(b->until, a->until) ?:
						     compare(b->sp, a->sp);
}

void xcap_survey_finish(struct xcap_survey *survey)
{
	xcap_array_sort(&survey->summary.roots, by_thread);
}

static bool after_slice(struct xcap_walk *walk, const struct xcap_slice *slice, u64 offset)
{
	xcap_survey_add(survey_of(walk->visitor), slice);
	return true;
}

void xcap_survey_trace(struct xcap_trace *trace)
{
	struct xcap_survey survey;
	struct xcap_walk walk = { .trace = trace,
				  .filter = XCAP_FILTER_ALL,
				  .visitor = &survey.visitor,
				  .after_slice = after_slice };

	xcap_survey_init(&survey);
	survey.summary.end_reason = trace->summary.end_reason;
	survey.summary.overwritten = trace->summary.overwritten;
	survey.summary.names_lost = trace->summary.names_lost;
	trace->has_summary = false;
	xcap_walk_run(&walk);
	xcap_survey_finish(&survey);
	xcap_summary_free(&trace->summary);
	trace->summary = survey.summary;
	trace->has_summary = true;
}
