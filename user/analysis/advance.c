// SPDX-License-Identifier: MIT
/* Taking a thread's steps, the plain ones by a shortcut. */
#include "analysis/shortcuts.h"

static struct quick_step make_quick(const struct xcap_names *names, const struct xcap_step *step)
{
	const struct xcap_site *site = xcap_names_site(names, step->value);
	bool entry = step->kind == XCAP_STEP_ENTER;
	u8 special = XCAP_SITE_CONTINUES | XCAP_SITE_STATIC_CHAIN | (entry ? XCAP_SITE_PART : 0);
	struct quick_step quick = {
		.sp_change = step->sp_change,
		.function = site->function,
		.site = site - names->sites.at,
		.match = entry || site->probe != XCAP_PROBE_CALLCAP ? 0 : UINT32_MAX,
		.stride = (entry ? 1 : -1) * (int)sizeof(struct xcap_frame),
		.entry = entry,
		.plain = site->probe == XCAP_PROBE_PENTER,
		.bracket = bracket_flags(site),
	};

	if (step->kind <= XCAP_STEP_EXIT && !(quick.bracket & XCAP_FRAME_BY_HAND) &&
	    !(site->flags & special) && !(entry && xcap_parked_turn(names, site->function)))
		quick.reach = entry ? NEAR_BYTES : 1;
	return quick;
}

void advance_prepare(struct xcap_replay *replay)
{
	const struct xcap_slice *slice = replay->slice;

	xcap_array_reserve(&replay->quick, slice->steps.count);
	for (size_t i = 0; i < slice->steps.count; i++)
		replay->quick.at[i] = make_quick(replay->names, &slice->steps.at[i]);
}

static bool fits(const struct quick_step *step, const struct xcap_frame *top)
{
	return (top->flags & SPECIAL_FRAME) == (step->bracket & (step->entry - 1U)) &&
	       !((top->function ^ step->function) & step->match);
}

/*
 * The shortcuts for a visitor that hears of no call, as the collector's does not.
 * It has no branch on entry or exit to mispredict: either way it fills in the
 * frame above the top, which an exit leaves unused.
 */
static noinline void skim(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			  u64 until)
{
	const u32 *codes = replay->slice->codes.at, *delays = replay->slice->delays.at;
	const u32 flags = selected_span(replay, thread) ? XCAP_FRAME_SELECTED : 0;
	const struct quick_step *steps = replay->quick.at;
	const struct xcap_frame *base = thread->stack->base, *last = thread->stack->last;
	/* No frame above `unchecked` is special. */
	struct xcap_frame *top = thread->stack->top, *unchecked = top;
	u64 time = thread->cursor.time, sp = thread->cursor.sp;
	size_t position = thread->cursor.position;

	for (; position < end && top != last; position++) {
		const struct quick_step *step = &steps[codes[position]];
		u64 now = time + delays[position], next_sp = sp + step->sp_change;

		if (unlikely(now >= until || top->sp - next_sp - step->entry >= step->reach))
			break;
		if (unlikely(top <= unchecked || !step->plain)) {
			if (top == base || !fits(step, top))
				break;
			unchecked =
				step->entry && step->bracket ? top + 1 : min(unchecked, top - 1);
		}
		top[1].sp = next_sp;
		top[1].function = step->function;
		top[1].site = step->site;
		top[1].flags = flags | step->bracket;
		top = (struct xcap_frame *)((char *)top + step->stride);
		time = now;
		sp = next_sp;
	}
	if (position != thread->cursor.position)
		thread->now = time;
	thread->stack->top = top;
	thread->cursor.time = time;
	thread->cursor.sp = sp;
	thread->cursor.position = position;
}

static void take_plain_steps(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			     u64 until)
{
	const struct xcap_visitor *visitor = replay->visitor;
	const struct xcap_filter *filter = &replay->filter;

	if (visitor->take_shortcuts)
		visitor->take_shortcuts(replay, thread, end, until);
	else if (visitor->enter || visitor->leave || filter->from || filter->to != UINT64_MAX)
		take_shortcuts(replay, thread, end, until, visitor);
	else
		skim(replay, thread, end, until);
}

/* Returns the end of the run that holds the thread's next step, or 0 if it has none. */
static u32 seek_step(const struct xcap_replay *replay, struct xcap_thread *thread)
{
	while (thread->cursor.run != NO_RUN) {
		const struct xcap_run *run = &replay->slice->runs.at[thread->cursor.run];

		if (thread->cursor.position < run->first + run->count)
			return run->first + run->count;
		thread->cursor.run = replay->next_run.at[thread->cursor.run];
		if (thread->cursor.run == NO_RUN)
			break;
		run = &replay->slice->runs.at[thread->cursor.run];
		thread->cursor.position = run->first;
		thread->cursor.time = run->time;
		thread->cursor.sp = 0;
	}
	return 0;
}

static void take_in_full(struct xcap_replay *replay, struct xcap_thread *thread, u64 time)
{
	const struct xcap_slice *slice = replay->slice;
	const struct xcap_step *step = &slice->steps.at[slice->codes.at[thread->cursor.position++]];
	struct xcap_task *task = thread->task;

	/* The kernel's record of its return was lost, or the source does not give one. */
	if (task && !xcap_task_in_own_code(task) && time > task->since)
		xcap_tasks_resume(&replay->tasks, task, time);
	thread->cursor.time = time;
	thread->cursor.sp += step->sp_change;
	if (step->kind != XCAP_STEP_UNKNOWN)
		steps_take(replay, thread, step, time, thread->cursor.sp);
}

void advance_thread(struct xcap_replay *replay, struct xcap_thread *thread, u64 until)
{
	bool stopped_short = false;
	u32 end;

	if (thread->cursor.slice != replay->slices || thread->advancing)
		return;
	thread->advancing = true;
	while (!thread->ended && (end = seek_step(replay, thread))) {
		u64 time = thread->cursor.time + replay->slice->delays.at[thread->cursor.position];

		if (time >= until)
			break;
		if (!thread->begun)
			thread_begin(replay, thread);
		if (stopped_short || time < thread->now || thread->fiber.pending ||
		    (thread->task && !xcap_task_in_own_code(thread->task))) {
			take_in_full(replay, thread, time);
			stopped_short = false;
		} else {
			take_plain_steps(replay, thread, end, until);
			stopped_short = true;
		}
	}
	thread->advancing = false;
}
