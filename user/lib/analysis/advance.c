// SPDX-License-Identifier: MIT
#include "lib/analysis/advance.h"
#include "lib/analysis/bulk.h"
#include "lib/analysis/call_values.h"
#include "lib/analysis/cursor.h"
#include "lib/analysis/shortcuts.h"
#include "lib/analysis/steps.h"
#include "lib/analysis/tail_calls.h"
#include "lib/analysis/thread.h"

static struct shortcut make_shortcut(const struct xcap_replay *replay, const struct xcap_step *step)
{
	const struct xcap_names *names = replay->names;
	const struct xcap_site *site = xcap_names_site(names, step->value);
	bool entry = step->kind == XCAP_STEP_ENTER;
	u8 special = XCAP_SITE_CONTINUES | XCAP_SITE_STATIC_CHAIN | (entry ? XCAP_SITE_PART : 0);
	struct shortcut shortcut = {
		.sp_change = step->sp_change,
		.function = site->function,
		.site = site - names->sites.at,
		.match = entry || site->probe != XCAP_PROBE_CALLCAP ? 0 : UINT32_MAX,
		.entry = entry,
		.bracket = bracket_flags(site),
	};

	if (!step_is_entry_or_exit(step) || (shortcut.bracket & XCAP_FRAME_BY_HAND) ||
	    (site->flags & special) || (entry && xcap_parked_turn(names, site->function)))
		return shortcut;
	shortcut.is_plain = site->probe == XCAP_PROBE_PENTER;
	if (!replay->visitor->whole_calls || !xcap_site_is_tail_call(site))
		shortcut.reach = entry ? NEAR_BYTES : 1;
	return shortcut;
}

void advance_prepare(struct xcap_replay *replay)
{
	const struct xcap_slice *slice = replay->slice;

	xcap_array_reserve(&replay->shortcuts, slice->steps.count);
	for (size_t i = 0; i < slice->steps.count; i++)
		replay->shortcuts.at[i] = make_shortcut(replay, &slice->steps.at[i]);
	if (bulk_is_wanted(replay))
		bulk_prepare(replay);
}

static void take_one_by_one(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			    u64 until)
{
	const struct xcap_visitor *visitor = replay->visitor;

	if (visitor->take_shortcuts)
		visitor->take_shortcuts(replay, thread, end, until);
	else
		take_shortcuts(replay, thread, end, until, visitor);
}

/*
 * Optimized code makes so many tail calls that their steps have a shortcut too: an exit of the top
 * frame, and the entry that follows a tail caller's. Returns whether the next step was one.
 */
static bool take_tail_step(struct xcap_replay *replay, struct xcap_thread *thread, u64 until)
{
	const u32 position = thread->cursor.position;
	const struct shortcut *step = &replay->shortcuts.at[replay->slice->codes.at[position]];
	const struct xcap_frame *top = thread->stack->top;
	u64 time = thread->cursor.time + replay->slice->delays.at[position];
	u32 flags = top->flags & (SPECIAL_FRAME | XCAP_FRAME_TAIL_CALLER) & ~XCAP_FRAME_TAIL_CALLEE;

	if (!replay->visitor->whole_calls || !step->is_plain || time >= until ||
	    xcap_stack_is_empty(thread->stack) || thread->cursor.sp + step->sp_change != top->sp ||
	    flags != (step->entry ? XCAP_FRAME_TAIL_CALLER : 0))
		return false;
	thread->cursor.position++;
	thread->cursor.sp = top->sp;
	thread->cursor.time = thread->now = time;
	if (step->entry)
		tail_call_enter(replay, thread, step->site, top->sp);
	else if (!tail_call_leave(replay, thread, step->site))
		stack_pop(replay, thread, thread->stack, true);
	return true;
}

static void take_plain_steps(struct xcap_replay *replay, struct xcap_thread *thread, u32 end,
			     u64 until)
{
	const u32 run = thread->cursor.run;
	u32 stop = end;

	/* A tail call looks at the next step, which may move the cursor on to the next run. */
	while (thread->cursor.run == run && thread->cursor.position < end) {
		/*
		 * What ends a bulk is most often the exit of an older frame, which has a shortcut.
		 */
		if (bulk_is_wanted(replay)) {
			u32 declined = bulk_take(replay, thread, end, until);

			stop = min(end, thread->cursor.position + declined + 1);
		}
		take_one_by_one(replay, thread, stop, until);
		/*
		 * Whether a step takes its shortcut must not depend on the room, as bulks need
		 * none.
		 */
		if (thread->cursor.position != stop && !stack_make_room(replay, thread->stack) &&
		    !take_tail_step(replay, thread, until))
			return;
	}
}

static void take_in_full(struct xcap_replay *replay, struct xcap_thread *thread, u64 time)
{
	const struct xcap_slice *slice = replay->slice;
	const struct xcap_step *step = &slice->steps.at[slice->codes.at[thread->cursor.position++]];
	struct xcap_task *task = thread->task;

	/* A step shows that the thread runs, even if the kernel's event for that was lost. */
	if (task && !xcap_task_in_own_code(task) && time > task->since)
		xcap_tasks_resume(&replay->tasks, task, time);
	thread->cursor.time = time;
	thread->cursor.sp += step->sp_change;
	if (xcap_step_is_value(step))
		call_values_take(replay, thread, step);
	else if (step->kind != XCAP_STEP_UNKNOWN)
		steps_take(replay, thread, step, time, thread->cursor.sp);
}

void advance_thread(struct xcap_replay *replay, struct xcap_thread *thread, u64 until)
{
	bool stopped_short = false;
	u32 end;

	if (thread->cursor.slice != replay->slices || thread->advancing)
		return;
	thread->advancing = true;
	while (!thread->ended && (end = cursor_seek(replay, &thread->cursor))) {
		u64 time = thread->cursor.time + replay->slice->delays.at[thread->cursor.position];

		if (time >= until)
			break;
		if (!thread->begun)
			thread_begin(replay, thread);
		/*
		 * The shortcuts handle no waits, switches or results, and no times that run
		 * backwards.
		 */
		if (stopped_short || time < thread->now || thread->fiber.pending ||
		    replay->values.returning == thread ||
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
