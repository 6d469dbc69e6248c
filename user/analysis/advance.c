// SPDX-License-Identifier: MIT
/* The inner loop of every reader: taking a thread's steps, the plain ones by a shortcut. */
#include "analysis/replay_private.h"

static enum shortcut shortcut_for(const struct xcap_step *step, const struct xcap_site *site)
{
	const u8 special = XCAP_SITE_CONTINUES | XCAP_SITE_STATIC_CHAIN;

	if (step->kind > XCAP_STEP_EXIT || site->probe == XCAP_PROBE_FASTCAP ||
	    (site->flags & special))
		return SHORTCUT_NONE;
	if (step->kind == XCAP_STEP_ENTER)
		return site->flags & XCAP_SITE_PART ? SHORTCUT_NONE : SHORTCUT_ENTER;
	return site->probe == XCAP_PROBE_PENTER ? SHORTCUT_EXIT : SHORTCUT_NAMED_EXIT;
}

void advance_prepare(struct xcap_replay *replay)
{
	const struct xcap_slice *slice = replay->slice;

	xcap_array_reserve(&replay->quick, slice->steps.count);
	for (size_t i = 0; i < slice->steps.count; i++) {
		const struct xcap_step *step = &slice->steps.at[i];
		const struct xcap_site *site = xcap_names_site(replay->names, step->value);

		replay->quick.at[i] = (struct quick_step){
			.sp_change = step->sp_change,
			.function = site->function,
			.site = site - replay->names->sites.at,
			.shortcut = shortcut_for(step, site),
		};
	}
}

/* Stops at `until`, at the run's end, or before a step that has no shortcut. */
static void take_shortcuts(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			   u64 until)
{
	const u32 *codes = replay->slice->codes.at, *delays = replay->slice->delays.at;
	const u64 from = replay->filter.from;
	const u64 span =
		thread->selected && replay->filter.to > from ? replay->filter.to - from : 0;
	const struct quick_step *steps = replay->quick.at;
	struct xcap_visitor *visitor = replay->visitor;
	struct xcap_stack *stack = thread->stack;
	u64 time = thread->cursor.time, sp = thread->cursor.sp;
	u32 position = thread->cursor.position;

	for (; position < end; position++) {
		const struct quick_step *step = &steps[codes[position]];
		u64 now = time + delays[position], next_sp = sp + step->sp_change;
		struct xcap_frame *top = stack->top;

		if (unlikely(now >= until))
			break;
		if (step->shortcut == SHORTCUT_ENTER) {
			if (unlikely(top->sp - next_sp - 1 >= NEAR_BYTES || top == stack->last))
				break;
			thread->now = now;
			frame_open(stack, top + 1, step->function, step->site, next_sp, now,
				   now - from < span ? XCAP_FRAME_SELECTED : 0);
			if (visitor->enter)
				visitor->enter(visitor, thread, stack);
		} else {
			if (unlikely(top->sp != next_sp || top == stack->base ||
				     (top->flags & (XCAP_FRAME_HOSTS | XCAP_FRAME_BRACKET)) ||
				     (step->shortcut != SHORTCUT_EXIT &&
				      (step->shortcut == SHORTCUT_NONE ||
				       top->function != step->function))))
				break;
			thread->now = now;
			frame_close(visitor, thread, stack, now, true);
		}
		time = now;
		sp = next_sp;
	}
	thread->cursor.time = time;
	thread->cursor.sp = sp;
	thread->cursor.position = position;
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
			take_shortcuts(replay, thread, end, until);
			stopped_short = true;
		}
	}
	thread->advancing = false;
}
