/* SPDX-License-Identifier: MIT */
/* What the kernel's events say of each task: when it did not run, and because of whom. */
#ifndef XCAP_ANALYSIS_TASKS_H
#define XCAP_ANALYSIS_TASKS_H

#include "trace/names.h"
#include "trace/slice.h"

#define XCAP_NESTING_MAX 4

enum xcap_state {
	XCAP_PREEMPTED, /* runnable, but off the CPU */
	XCAP_BLOCKED,
	XCAP_INTERRUPTED,
	XCAP_SUSPENDED, /* a stack that no thread is on */
	XCAP_AWAY_STATES,
	XCAP_RUNNING = XCAP_AWAY_STATES,
};

enum xcap_handler_kind {
	XCAP_HANDLER_NONE,
	XCAP_HANDLER_SOFTIRQ, /* id: the vector */
	XCAP_HANDLER_TASKLET, /* id: in the names */
	XCAP_HANDLER_IRQ,     /* likewise */
	XCAP_HANDLER_KINDS,
};

struct xcap_handler {
	u32 kind;
	u32 id;
};

struct xcap_interrupt {
	struct xcap_handler handler;
	u64 begin;
	u64 own; /* its time on the CPU, without what was nested in it */
};

struct xcap_who {
	u32 tid; /* XCAP_TID_HIDDEN if unknown */
	u32 pid;
	char name[XCAP_NAME_MAX + 1];
};

struct xcap_task {
	struct xcap_who who;
	struct xcap_thread *thread; /* if it is a recorded one */
	enum xcap_state state;	    /* running, preempted or blocked */
	u64 since;		    /* when the state or the nesting last changed */
	u64 early_wakeup;	    /* when it was last woken while still on its CPU */
	u16 cpu;
	bool woken; /* it is runnable after a wait, not after being preempted */
	u8 depth;
	struct xcap_interrupt nesting[XCAP_NESTING_MAX];
};

struct xcap_wait {
	enum xcap_state state;
	u64 begin;
	u64 end;
	bool after_wakeup; /* preempted: this is the latency of a wake-up */
	/* Preempted: who had the CPU for most of it. Blocked: who ended it. */
	struct xcap_who by;
	/* The interrupt work itself, or, for a blocked task, the work that woke it. */
	struct xcap_handler handler;
	/* The waker, if it is recorded. Its stack is as it was then. */
	const struct xcap_thread *waker;
};

struct xcap_tasks {
	struct xcap_map by_key;
	XCAP_ARRAY(struct xcap_cpu *) cpus;
	/* For a task with a thread. */
	void (*wait)(struct xcap_tasks *tasks, struct xcap_task *task,
		     const struct xcap_wait *wait);
	void (*interrupt)(struct xcap_tasks *tasks, struct xcap_task *task,
			  const struct xcap_interrupt *interrupt, u64 end);
};

/* Makes the task if it is new. Idle and hidden ones are told apart by their CPU. */
never_null struct xcap_task *xcap_tasks_get(struct xcap_tasks *tasks, u32 tid, u16 cpu);
void xcap_tasks_apply(struct xcap_tasks *tasks, const struct xcap_slice *slice,
		      const struct xcap_system_event *event);
/* Accounts for the task's time up to `now`. It stays in its state. */
void xcap_tasks_settle(struct xcap_tasks *tasks, struct xcap_task *task, u64 now);
/* Ends whatever wait the task is in: it is known to be in its own code at `time`. */
void xcap_tasks_resume(struct xcap_tasks *tasks, struct xcap_task *task, u64 time);
void xcap_tasks_remove(struct xcap_tasks *tasks, struct xcap_task *task);
void xcap_tasks_clear(struct xcap_tasks *tasks);

void xcap_tasks_save(const struct xcap_tasks *tasks, struct xcap_bytes *out);
void xcap_tasks_restore(struct xcap_tasks *tasks, struct xcap_input *input, u64 time);

static inline bool xcap_who_is_thread(const struct xcap_who *who)
{
	return who->tid != XCAP_TID_HIDDEN && who->tid != XCAP_TID_IDLE;
}

static inline bool xcap_task_in_own_code(const struct xcap_task *task)
{
	return task->state == XCAP_RUNNING && !task->depth;
}

/* "softirq", "tasklet" or "irq". */
const char *xcap_handler_kind_name(u32 kind);
const char *xcap_handler_name(const struct xcap_names *names, struct xcap_handler handler);
/* Whether a source that sees `sees` can tell this state from running. */
bool xcap_state_is_seen(enum xcap_state state, u32 sees);

#endif
