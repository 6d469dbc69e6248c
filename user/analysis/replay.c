// SPDX-License-Identifier: MIT
/* The threads' lives, and the order in which a slice's events are taken. */
#include "analysis/replay_private.h"

#define WAITS_PUT_OFF_MAX 4096

static void charge(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_wait wait)
{
	/* Whatever the clocks say, no frame may wait for longer than it has been open. */
	wait.begin = max(wait.begin, thread->now);
	if (wait.begin >= wait.end)
		return;
	parked_drop(replay, thread, 0);
	thread->stack->away[wait.state] += wait.end - wait.begin;
	thread->now = wait.end;
	if (replay->visitor->wait)
		replay->visitor->wait(replay->visitor, thread, &wait);
}

void thread_charge_waits(struct xcap_replay *replay, struct xcap_thread *thread)
{
	xcap_array_for_each(wait, &thread->fiber.waits)
		charge(replay, thread, *wait);
	thread->fiber.waits.count = 0;
}

static void on_wait(struct xcap_tasks *tasks, struct xcap_task *task, const struct xcap_wait *wait)
{
	struct xcap_replay *replay = container_of(tasks, struct xcap_replay, tasks);
	struct xcap_thread *thread = task->thread;

	if (thread->fiber.pending && thread->fiber.waits.count < WAITS_PUT_OFF_MAX) {
		*xcap_array_add(&thread->fiber.waits) = *wait;
		xcap_array_last(&thread->fiber.waits)->waker = NULL;
		return;
	}
	thread_charge_waits(replay, thread);
	charge(replay, thread, *wait);
}

static void on_interrupt(struct xcap_tasks *tasks, struct xcap_task *task,
			 const struct xcap_interrupt *interrupt, u64 end)
{
	struct xcap_visitor *visitor = container_of(tasks, struct xcap_replay, tasks)->visitor;

	if (visitor->interrupt)
		visitor->interrupt(visitor, task, interrupt, end);
}

struct xcap_replay *xcap_replay_new(const struct xcap_names *names,
				    const struct xcap_summary *summary, struct xcap_filter filter,
				    struct xcap_visitor *visitor)
{
	static struct xcap_visitor nobody;
	struct xcap_replay *replay = xcap_new(struct xcap_replay);

	replay->names = names;
	replay->summary = summary;
	replay->filter = filter;
	/* A new thread's cursor has 0, and must not seem to point into a slice. */
	replay->slices = 1;
	replay->visitor = visitor ?: &nobody;
	replay->tasks.wait = on_wait;
	replay->tasks.interrupt = on_interrupt;
	return replay;
}

struct xcap_thread *thread_new(struct xcap_replay *replay, const struct xcap_identity *identity,
			       u64 time)
{
	const struct xcap_filter *filter = &replay->filter;
	struct xcap_thread *thread = xcap_new(struct xcap_thread);

	thread->identity = *identity;
	thread->selected = (!filter->pid || filter->pid == identity->pid) &&
			   (!filter->tid || filter->tid == identity->tid);
	thread->began = time;
	thread->now = time;
	thread->space = space_join(replay, identity->process);
	thread->own = stack_new(replay);
	thread->own->own = true;
	thread->own->owner = thread;
	thread->own->thread = thread;
	thread->own->since = time;
	thread->own->truncated = replay->broken || (identity->flags & XCAP_THREAD_MIDWAY);
	thread->space->truncated |= thread->own->truncated;
	thread->stack = thread->own;
	xcap_map_put(&replay->threads, identity->id, thread);
	return thread;
}

static void attach_task(struct xcap_replay *replay, struct xcap_thread *thread)
{
	const struct xcap_identity *identity = &thread->identity;
	struct xcap_task *task;

	if ((identity->flags & XCAP_THREAD_FOREIGN) || identity->tid == XCAP_TID_IDLE ||
	    identity->tid == XCAP_TID_HIDDEN)
		return;
	task = xcap_tasks_get(&replay->tasks, identity->tid, 0);
	/* Its id is in use again: after exec, or since it ended unseen. */
	if (task->thread) {
		struct xcap_thread *old = task->thread;

		advance_thread(replay, old, thread->now + 1);
		if (!old->advancing)
			thread_end(replay, old, thread->now, true);
		task = xcap_tasks_get(&replay->tasks, identity->tid, 0);
	}
	if (task->thread)
		return;
	task->thread = thread;
	task->who.pid = identity->pid;
	memcpy(task->who.name, identity->name, sizeof(task->who.name));
	thread->task = task;
}

void thread_begin(struct xcap_replay *replay, struct xcap_thread *thread)
{
	thread->begun = true;
	attach_task(replay, thread);
	if (replay->visitor->begin_thread)
		replay->visitor->begin_thread(replay->visitor, thread);
	if (thread->own->truncated)
		stack_push_roots(replay, thread);
}

void thread_end(struct xcap_replay *replay, struct xcap_thread *thread, u64 time, bool exited)
{
	struct xcap_task *task = thread->task;

	if (thread->ended)
		return;
	thread->ended = true;
	if (task)
		xcap_tasks_resume(&replay->tasks, task, time);
	thread_charge_waits(replay, thread);
	parked_drop(replay, thread, 0);
	thread->now = max(thread->now, time);
	if (thread->begun && replay->visitor->end_thread)
		replay->visitor->end_thread(replay->visitor, thread, exited);
	space_leave(replay, thread);
	if (task)
		task->thread = NULL;
	/* With no kernel events, nothing else would ever remove it. */
	if (task && !replay->tasks.cpus.count)
		xcap_tasks_remove(&replay->tasks, task);
	thread->task = NULL;
	xcap_map_put(&replay->threads, thread->identity.id, NULL);
	*xcap_array_add(&replay->ended) = thread;
}

static void free_ended(struct xcap_replay *replay)
{
	xcap_array_for_each(thread, &replay->ended) {
		stack_free((*thread)->own);
		xcap_array_free(&(*thread)->fiber.waits);
		free(*thread);
	}
	replay->ended.count = 0;
}

static void make_appointment(struct xcap_replay *replay, struct xcap_thread *thread, u64 time)
{
	u32 order = replay->agenda.count;

	*xcap_array_add(&replay->agenda) = (struct appointment){ time, order, thread };
}

/* A step of these kinds may hand a stack from one thread to another, or end the suspended ones. */
static bool concerns_others(const struct xcap_step *step)
{
	return (step->kind >= XCAP_STEP_JUMP && step->kind <= XCAP_STEP_FORKED) ||
	       step->kind == XCAP_STEP_GAP;
}

static bool ends_thread(const struct xcap_step *step)
{
	return step->kind == XCAP_STEP_END || step->kind == XCAP_STEP_VANISH;
}

static void plan_run(struct xcap_replay *replay, struct xcap_thread *thread,
		     const struct xcap_run *run)
{
	const struct xcap_slice *slice = replay->slice;
	u64 time = run->time;

	for (u32 i = run->first; i < run->first + run->count; i++) {
		time += slice->delays.at[i];
		if (concerns_others(&slice->steps.at[slice->codes.at[i]]))
			make_appointment(replay, thread, time);
	}
}

static void rename_thread(struct xcap_thread *thread, const char *name)
{
	*stpncpy(thread->identity.name, name, XCAP_NAME_MAX) = '\0';
	if (thread->task)
		memcpy(thread->task->who.name, thread->identity.name,
		       sizeof(thread->identity.name));
}

/* Returns NULL for a run that only ends a thread which the kernel's events have ended already. */
static struct xcap_thread *add_run(struct xcap_replay *replay, u32 index)
{
	const struct xcap_slice *slice = replay->slice;
	const struct xcap_run *run = &slice->runs.at[index];
	struct xcap_thread *thread = xcap_map_find(&replay->threads, run->thread.id);

	if (!run->count || (!thread && ends_thread(&slice->steps.at[slice->codes.at[run->first]])))
		return NULL;
	if (!thread) {
		thread = thread_new(replay, &run->thread, run->time);
		make_appointment(replay, thread, run->time + slice->delays.at[run->first]);
	}
	/* The kernel may know a newer name than the thread last gave. */
	if (strcmp(thread->announced_name, run->thread.name) != 0) {
		memcpy(thread->announced_name, run->thread.name, sizeof(thread->announced_name));
		rename_thread(thread, run->thread.name);
	}

	replay->next_run.at[index] = NO_RUN;
	if (thread->cursor.slice == replay->slices) {
		replay->next_run.at[thread->cursor.last_run] = index;
	} else {
		thread->cursor.slice = replay->slices;
		thread->cursor.run = index;
		thread->cursor.position = run->first;
		thread->cursor.time = run->time;
		thread->cursor.sp = 0;
		*xcap_array_add(&replay->active) = thread;
	}
	thread->cursor.last_run = index;
	return thread;
}

static int by_time(const void *left, const void *right)
{
	const struct appointment *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->order, b->order);
}

static void plan(struct xcap_replay *replay)
{
	const struct xcap_slice *slice = replay->slice;
	bool needs_order = false;

	replay->agenda.count = 0;
	replay->active.count = 0;
	xcap_array_reserve(&replay->next_run, slice->runs.count);
	xcap_array_for_each(step, &slice->steps)
		needs_order |= slice->runs.count > 1 && concerns_others(step);
	for (u32 i = 0; i < slice->runs.count; i++) {
		struct xcap_thread *thread = add_run(replay, i);

		if (thread && needs_order)
			plan_run(replay, thread, &slice->runs.at[i]);
	}
	xcap_array_sort(&replay->agenda, by_time);
}

static struct xcap_thread *update(struct xcap_replay *replay, u32 tid, u64 time)
{
	const struct xcap_task *task = xcap_replay_task(replay, tid);
	struct xcap_thread *thread = task ? task->thread : NULL;

	if (thread)
		advance_thread(replay, thread, time);
	return thread && !thread->ended ? thread : NULL;
}

static void take_system(struct xcap_replay *replay, const struct xcap_system_event *event)
{
	struct xcap_thread *thread = update(replay, event->tid, event->time);

	if (event->kind <= XCAP_SYSTEM_WAKEUP)
		update(replay, event->other, event->time);
	if (replay->visitor->system)
		replay->visitor->system(replay->visitor, replay->slice, event);
	if (thread && event->kind == XCAP_SYSTEM_NAME)
		rename_thread(thread, xcap_system_text(replay->slice, event));
	if (thread && event->kind == XCAP_SYSTEM_SWITCH && event->value == XCAP_SWITCH_EXITED)
		thread_end(replay, thread, event->time, false);
	if (thread && event->kind == XCAP_SYSTEM_PAUSE)
		pause_begin(replay, thread, event);
	if (thread && event->kind == XCAP_SYSTEM_RESUME)
		pause_end(replay, thread, event->time);
	if (event->kind == XCAP_SYSTEM_PARKED)
		parked_take(replay, event);
	xcap_tasks_apply(&replay->tasks, replay->slice, event);
}

void xcap_replay_slice(struct xcap_replay *replay, const struct xcap_slice *slice)
{
	size_t kept = 0, taken = 0;

	replay->slice = slice;
	replay->slices++;
	advance_prepare(replay);
	plan(replay);

	while (kept < replay->agenda.count || taken < slice->system.count) {
		if (taken == slice->system.count ||
		    (kept < replay->agenda.count &&
		     replay->agenda.at[kept].time < slice->system.at[taken].time)) {
			advance_thread(replay, replay->agenda.at[kept].thread,
				       replay->agenda.at[kept].time + 1);
			kept++;
		} else {
			take_system(replay, &slice->system.at[taken++]);
		}
	}
	xcap_array_for_each(thread, &replay->active)
		advance_thread(replay, *thread, UINT64_MAX);

	/* No cursor points into this slice any more. */
	replay->slices++;
	replay->time = max(replay->time, slice->end);
	free_ended(replay);
}

static int by_id(const void *left, const void *right)
{
	const struct xcap_thread *const *a = left, *const *b = right;

	return compare((*a)->identity.id, (*b)->identity.id);
}

void xcap_replay_finish(struct xcap_replay *replay, u64 time)
{
	struct xcap_thread *thread;

	replay->active.count = 0;
	xcap_map_for_each(thread, &replay->threads)
		*xcap_array_add(&replay->active) = thread;
	xcap_array_sort(&replay->active, by_id);
	xcap_array_for_each(open, &replay->active)
		thread_end(replay, *open, time, false);
	free_ended(replay);
	xcap_tasks_clear(&replay->tasks);
}

void xcap_replay_break(struct xcap_replay *replay)
{
	xcap_replay_finish(replay, replay->time);
	replay->broken = true;
}

void xcap_replay_free(struct xcap_replay *replay)
{
	if (!replay)
		return;
	replay->visitor = &(struct xcap_visitor){ 0 };
	xcap_replay_finish(replay, 0);
	for (int i = 0; i < FORKS_KEPT; i++)
		xcap_array_free(&replay->forks[i].frames);
	xcap_map_free(&replay->threads);
	xcap_map_free(&replay->spaces);
	xcap_map_free(&replay->parked);
	xcap_array_free(&replay->quick);
	xcap_array_free(&replay->next_run);
	xcap_array_free(&replay->agenda);
	xcap_array_free(&replay->active);
	xcap_array_free(&replay->ended);
	free(replay);
}

static bool holds_selected(const struct xcap_stack *stack)
{
	xcap_for_each_frame(frame, stack) {
		if (frame->flags & XCAP_FRAME_SELECTED)
			return true;
	}
	return false;
}

bool xcap_replay_has_selected(const struct xcap_replay *replay)
{
	const struct xcap_thread *thread;
	const struct xcap_space *space;

	xcap_map_for_each(thread, &replay->threads) {
		if (holds_selected(thread->own))
			return true;
	}
	xcap_map_for_each(space, &replay->spaces) {
		for (const struct xcap_stack *stack = space->stacks; stack; stack = stack->next) {
			if (holds_selected(stack))
				return true;
		}
	}
	return false;
}

bool xcap_replay_too_deep(const struct xcap_replay *replay)
{
	return replay->too_deep;
}

const struct xcap_task *xcap_replay_task(const struct xcap_replay *replay, u32 tid)
{
	return xcap_map_find(&replay->tasks.by_key, tid);
}
