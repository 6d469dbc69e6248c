// SPDX-License-Identifier: MIT
#include "analysis/tasks.h"

#define HISTORY 64
/* A waker may get to a task that is on its way off the CPU, and come first in the trace. */
#define EARLY_WAKEUP_NS (200 * NSEC_PER_USEC)
#define TASK_SIZE_MIN 8

#define NOBODY ((struct xcap_who){ .tid = XCAP_TID_HIDDEN })

struct turn {
	struct xcap_who who;
	u64 end;
};

struct xcap_cpu {
	struct turn history[HISTORY];
	u64 turns;
	u32 current;
};

static u64 key_of(u32 tid, u16 cpu)
{
	return tid == XCAP_TID_IDLE || tid == XCAP_TID_HIDDEN ? (cpu + 1ULL) << 32 | tid : tid;
}

struct xcap_task *xcap_tasks_get(struct xcap_tasks *tasks, u32 tid, u16 cpu)
{
	struct xcap_task *task = xcap_map_find(&tasks->by_key, key_of(tid, cpu));

	if (!task) {
		task = xcap_new(struct xcap_task);
		*task = (struct xcap_task){ .who.tid = tid, .state = XCAP_RUNNING, .cpu = cpu };
		if (tid == XCAP_TID_IDLE)
			strcpy(task->who.name, "idle");
		xcap_map_put(&tasks->by_key, key_of(tid, cpu), task);
	}
	return task;
}

void xcap_tasks_remove(struct xcap_tasks *tasks, struct xcap_task *task)
{
	xcap_map_put(&tasks->by_key, key_of(task->who.tid, task->cpu), NULL);
	free(task);
}

void xcap_tasks_clear(struct xcap_tasks *tasks)
{
	xcap_map_free_values(&tasks->by_key);
	xcap_array_for_each(cpu, &tasks->cpus)
		free(*cpu);
	xcap_array_free(&tasks->cpus);
}

static struct xcap_cpu *cpu_of(struct xcap_tasks *tasks, u16 number)
{
	xcap_array_extend(&tasks->cpus, number + 1U);
	if (!tasks->cpus.at[number])
		tasks->cpus.at[number] = xcap_new(struct xcap_cpu);
	return tasks->cpus.at[number];
}

struct share {
	struct xcap_who who;
	u64 time;
};

static void add_share(struct share *shares, size_t *count, const struct xcap_who *who, u64 time)
{
	size_t i = 0;

	while (i < *count && shares[i].who.tid != who->tid)
		i++;
	if (i == *count)
		shares[(*count)++] = (struct share){ *who };
	shares[i].time += time;
}

/*
 * Who had the CPU that the task was waiting for, for most of the time since it could have run.
 * Hidden tasks count too, or a seen one would be blamed for their time.
 */
static struct xcap_who main_rival(struct xcap_tasks *tasks, const struct xcap_task *task, u64 now)
{
	const struct xcap_cpu *cpu = cpu_of(tasks, task->cpu);
	const struct xcap_task *holder =
		xcap_map_find(&tasks->by_key, key_of(cpu->current, task->cpu));
	struct share shares[HISTORY + 1], best = { NOBODY };
	size_t count = 0;
	u64 end = now;

	for (u64 back = 0; back <= min(cpu->turns, (u64)HISTORY) && end > task->since; back++) {
		const struct turn *before = &cpu->history[(cpu->turns - back - 1) % HISTORY];
		const struct turn *turn = &cpu->history[(cpu->turns - back) % HISTORY];
		u64 begin = back < min(cpu->turns, (u64)HISTORY) ? max(before->end, task->since) :
								   task->since;

		begin = min(begin, end);
		if (back && turn->who.tid != task->who.tid)
			add_share(shares, &count, &turn->who, end - begin);
		else if (!back && holder && holder != task)
			add_share(shares, &count, &holder->who, end - begin);
		end = begin;
	}
	for (size_t i = 0; i < count; i++) {
		if (shares[i].time > best.time)
			best = shares[i];
	}
	return best.who;
}

/* Accounts for the time since the task's last change. `wait` has what the caller knows of it. */
static void close_interval(struct xcap_tasks *tasks, struct xcap_task *task, u64 now,
			   struct xcap_wait wait)
{
	if (now <= task->since)
		return;
	wait.state = task->state;
	wait.begin = task->since;
	wait.end = now;
	if (task->state == XCAP_RUNNING && task->depth) {
		task->nesting[task->depth - 1].own += now - task->since;
		wait.state = XCAP_INTERRUPTED;
		wait.handler = task->nesting[task->depth - 1].handler;
	} else if (task->state == XCAP_PREEMPTED && task->thread) {
		wait.after_wakeup = task->woken;
		wait.by = main_rival(tasks, task, now);
	}
	task->since = now;
	if (task->thread && wait.state != XCAP_RUNNING)
		tasks->wait(tasks, task, &wait);
}

void xcap_tasks_settle(struct xcap_tasks *tasks, struct xcap_task *task, u64 now)
{
	close_interval(tasks, task, now, (struct xcap_wait){ .by = NOBODY });
}

void xcap_tasks_resume(struct xcap_tasks *tasks, struct xcap_task *task, u64 time)
{
	xcap_tasks_settle(tasks, task, time);
	task->state = XCAP_RUNNING;
	task->depth = 0;
}

static void switch_in(struct xcap_tasks *tasks, struct xcap_task *task, u16 cpu, u64 now)
{
	/* Had it been woken later, the trace would say so. */
	if (task->state == XCAP_BLOCKED && task->early_wakeup &&
	    task->since - task->early_wakeup < EARLY_WAKEUP_NS) {
		task->state = XCAP_PREEMPTED;
		task->woken = true;
	}
	/* A task that is woken waits where it then runs; one that is preempted, where it ran. */
	if (task->woken)
		task->cpu = cpu;
	xcap_tasks_settle(tasks, task, now);
	task->state = XCAP_RUNNING;
	task->early_wakeup = 0;
	task->cpu = cpu;
}

static void switch_tasks(struct xcap_tasks *tasks, const struct xcap_system_event *event)
{
	struct xcap_task *previous = xcap_tasks_get(tasks, event->tid, event->cpu);
	struct xcap_cpu *cpu = cpu_of(tasks, event->cpu);

	xcap_tasks_settle(tasks, previous, event->time);
	previous->state = event->value == XCAP_SWITCH_PREEMPTED ? XCAP_PREEMPTED : XCAP_BLOCKED;
	previous->woken = false;
	previous->cpu = event->cpu;
	cpu->history[cpu->turns++ % HISTORY] = (struct turn){ previous->who, event->time };
	cpu->current = event->other;
	if (event->value == XCAP_SWITCH_EXITED && !previous->thread)
		xcap_tasks_remove(tasks, previous);
	switch_in(tasks, xcap_tasks_get(tasks, event->other, event->cpu), event->cpu, event->time);
}

static void wake(struct xcap_tasks *tasks, const struct xcap_system_event *event)
{
	const struct xcap_task *waker = xcap_tasks_get(tasks, event->tid, event->cpu);
	struct xcap_task *task = xcap_tasks_get(tasks, event->other, event->cpu);
	struct xcap_wait wait = { .by = NOBODY };

	if (task->state != XCAP_BLOCKED) {
		/* One that is preempted just then, or wakes itself, never gets to sleep. */
		if (task->state == XCAP_RUNNING && waker != task)
			task->early_wakeup = event->time;
		return;
	}
	if (event->value) {
		/* A timer's interrupt has no handler that the trace names. */
		wait.handler = waker->depth ? waker->nesting[waker->depth - 1].handler :
					      (struct xcap_handler){ XCAP_HANDLER_IRQ };
	} else {
		wait.by = waker->who;
		wait.waker = waker->thread;
	}
	close_interval(tasks, task, event->time, wait);
	task->state = XCAP_PREEMPTED;
	task->woken = true;
}

/* The depth of the innermost work of that kind, or 0. */
static u8 depth_of(const struct xcap_task *task, u32 kind)
{
	u8 depth = task->depth;

	while (depth && task->nesting[depth - 1].handler.kind != kind)
		depth--;
	return depth;
}

static void change_nesting(struct xcap_tasks *tasks, const struct xcap_system_event *event)
{
	struct xcap_task *task = xcap_tasks_get(tasks, event->tid, event->cpu);
	u32 order = event->kind - XCAP_SYSTEM_SOFTIRQ_BEGIN,
	    kind = XCAP_HANDLER_SOFTIRQ + order / 2;
	bool ends = order % 2;
	u8 depth = depth_of(task, kind);

	xcap_tasks_settle(tasks, task, event->time);
	task->state = XCAP_RUNNING;
	/* A begin or an end may be missing around the capture's start. No kind nests in itself. */
	if (ends && depth)
		tasks->interrupt(tasks, task, &task->nesting[depth - 1], event->time);
	if (depth)
		task->depth = depth - 1;
	if (!ends && task->depth < XCAP_NESTING_MAX)
		task->nesting[task->depth++] =
			(struct xcap_interrupt){ { kind, event->other }, event->time };
}

void xcap_tasks_apply(struct xcap_tasks *tasks, const struct xcap_slice *slice,
		      const struct xcap_system_event *event)
{
	struct xcap_who *who;

	switch (event->kind) {
	case XCAP_SYSTEM_SWITCH:
		switch_tasks(tasks, event);
		break;
	case XCAP_SYSTEM_WAKEUP:
		wake(tasks, event);
		break;
	case XCAP_SYSTEM_SOFTIRQ_BEGIN ... XCAP_SYSTEM_IRQ_END:
		change_nesting(tasks, event);
		break;
	case XCAP_SYSTEM_NAME:
		if (event->tid == XCAP_TID_IDLE || event->tid == XCAP_TID_HIDDEN)
			break;
		who = &xcap_tasks_get(tasks, event->tid, event->cpu)->who;
		who->pid = event->other;
		*stpncpy(who->name, xcap_system_text(slice, event), XCAP_NAME_MAX) = '\0';
		break;
	default:
		break;
	}
}

void xcap_tasks_save(const struct xcap_tasks *tasks, struct xcap_bytes *out)
{
	const struct xcap_task *task;

	xcap_put_varint(out, tasks->by_key.count);
	xcap_map_for_each(task, &tasks->by_key) {
		xcap_put_varint(out, task->who.tid);
		xcap_put_varint(out, task->cpu);
		xcap_put_varint(out, task->who.pid);
		xcap_put_string(out, task->who.name);
		xcap_put_varint(out, task->state);
		xcap_put_varint(out, task->woken);
		xcap_put_varint(out, task->since);
		xcap_put_varint(out, task->depth);
		for (int i = 0; i < task->depth; i++) {
			xcap_put_varint(out, task->nesting[i].handler.kind);
			xcap_put_varint(out, task->nesting[i].handler.id);
		}
	}
}

void xcap_tasks_restore(struct xcap_tasks *tasks, struct xcap_input *input, u64 time)
{
	for (size_t left = xcap_get_count(input, TASK_SIZE_MIN); left && !input->bad; left--) {
		u32 tid = xcap_get_varint(input);
		struct xcap_task *task =
			xcap_tasks_get(tasks, tid, xcap_get_below(input, XCAP_CPUS_MAX));
		u64 state;

		task->who.pid = xcap_get_varint(input);
		xcap_get_text(input, task->who.name, sizeof(task->who.name));
		state = xcap_get_varint(input);
		task->state = state <= XCAP_BLOCKED ? state : XCAP_RUNNING;
		task->woken = xcap_get_varint(input);
		task->since = max(time, xcap_get_below(input, XCAP_TIME_MAX));
		task->depth = xcap_get_below(input, XCAP_NESTING_MAX + 1);
		for (int i = 0; i < task->depth; i++) {
			task->nesting[i] = (struct xcap_interrupt){ .begin = time };
			task->nesting[i].handler.kind =
				min(xcap_get_varint(input), (u64)XCAP_HANDLER_IRQ);
			task->nesting[i].handler.id = xcap_get_varint(input);
		}
	}
}

const char *xcap_handler_kind_name(u32 kind)
{
	static const char *const names[XCAP_HANDLER_KINDS] = { "", "softirq", "tasklet", "irq" };

	return names[kind];
}

const char *xcap_handler_name(const struct xcap_names *names, struct xcap_handler handler)
{
	static const char *const vectors[] = {
		"HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
		"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU",
	};

	if (handler.kind == XCAP_HANDLER_SOFTIRQ && handler.id < ARRAY_SIZE(vectors))
		return vectors[handler.id];
	if (handler.kind != XCAP_HANDLER_SOFTIRQ && handler.id < names->handlers.count &&
	    names->handlers.at[handler.id])
		return names->handlers.at[handler.id];
	return "(unnamed)";
}

bool xcap_state_is_seen(enum xcap_state state, u32 sees)
{
	return sees & (state == XCAP_INTERRUPTED ? XCAP_SEES_SOFTIRQ : XCAP_SEES_SWITCH);
}
