// SPDX-License-Identifier: MIT
/*
 * A thread that its runtime has stopped can record nothing, so another says it. The pause
 * is a frame like any other to a visitor. Its stack pointer of 0 keeps the shortcuts away.
 */
#include "analysis/replay_private.h"

/* What a wait has lasted so far belongs to the frame that is on top until then. */
static void catch_up(struct xcap_replay *replay, struct xcap_thread *thread, u64 time)
{
	if (thread->task)
		xcap_tasks_settle(&replay->tasks, thread->task, time);
	thread_charge_waits(replay, thread);
	thread->now = max(thread->now, time);
}

void pause_end(struct xcap_replay *replay, struct xcap_thread *thread, u64 time)
{
	if (!(thread->stack->top->flags & XCAP_FRAME_PAUSE))
		return;
	catch_up(replay, thread, time);
	stack_pop(replay, thread, thread->stack, true);
}

void pause_begin(struct xcap_replay *replay, struct xcap_thread *thread,
		 const struct xcap_system_event *event)
{
	u64 asked = event->time - min(event->time, event->value);

	pause_end(replay, thread, asked);
	/* It stopped no earlier than its last event, or the kernel's last about it. */
	catch_up(replay, thread, max(asked, thread->task->since));
	stack_push(replay, thread, thread->stack,
		   event->other < replay->names->sites.count ? event->other : 0, 0,
		   XCAP_FRAME_PAUSE);
}
