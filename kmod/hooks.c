// SPDX-License-Identifier: GPL-2.0
/*
 * The tracepoint probes. Each is registered only while a running capture needs it, and offers its
 * event to every running capture.
 *
 * A probe runs with interrupts off throughout. That gives it the CPU's writers to itself, and is
 * the RCU read-side section that keeps the captures alive, however the kernel protects its
 * tracepoints. Probes run under the scheduler's locks: they never sleep, allocate, lock or wake.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <trace/events/irq.h>
#include <trace/events/sched.h>

#include "capture.h"
#include "compat.h"
#include "hooks.h"
#include "writer.h"

static bool hide_tasklets;
module_param(hide_tasklets, bool, 0444);
MODULE_PARM_DESC(hide_tasklets, "For tests: act as if the kernel had no tasklet tracepoints");

static enum xcap_switch_reason xcap_switch_reason(bool preempt, struct task_struct *prev,
						  unsigned int prev_state)
{
	/* With a signal pending, a thread that meant to sleep stays runnable. */
	if (preempt || prev_state == TASK_RUNNING || task_is_running(prev))
		return XCAP_SWITCH_PREEMPTED;
	return prev_state & TASK_DEAD ? XCAP_SWITCH_EXITED : XCAP_SWITCH_BLOCKED;
}

/* The scheduler has turned interrupts off already. */
static void xcap_on_sched_switch(void *unused, bool preempt, struct task_struct *prev,
				 struct task_struct *next, unsigned int prev_state)
{
	enum xcap_switch_reason reason = xcap_switch_reason(preempt, prev, prev_state);
	struct xcap_capture *capture;

	xcap_for_each_running(capture) {
		if (!xcap_members_limited(&capture->members) ||
		    xcap_members_switch(&capture->members, prev, next,
					reason == XCAP_SWITCH_PREEMPTED))
			xcap_write_switch(capture, prev, next, reason);
	}
}

static void xcap_on_sched_waking(void *unused, struct task_struct *task)
{
	struct xcap_capture *capture;
	unsigned long flags;

	local_irq_save(flags);
	xcap_for_each_running(capture) {
		if (xcap_members_watch(&capture->members, task))
			xcap_write_wakeup(capture, task, !in_task());
	}
	local_irq_restore(flags);
}

static void xcap_on_sched_migrate_task(void *unused, struct task_struct *task, int cpu)
{
	struct xcap_capture *capture;
	unsigned long flags;

	if (task_cpu(task) == cpu)
		return;

	local_irq_save(flags);
	xcap_for_each_running(capture) {
		if (xcap_members_watch(&capture->members, task))
			xcap_write_migrate(capture, task, cpu);
	}
	local_irq_restore(flags);
}

static void xcap_on_sched_process_fork(void *unused, struct task_struct *parent,
				       struct task_struct *child)
{
	struct xcap_capture *capture;
	unsigned long flags;

	local_irq_save(flags);
	xcap_for_each_running(capture)
		xcap_members_fork(&capture->members, parent, child);
	local_irq_restore(flags);
}

/* Interrupt work is named by its @routine, by its @name, or not at all. */
static void xcap_on_interrupt(enum xcap_record_kind kind, u64 data, void *routine, const char *name)
{
	struct xcap_capture *capture;
	unsigned long flags;

	local_irq_save(flags);
	xcap_for_each_running(capture) {
		u32 id = 0;

		if (!(capture->buffer.flags & XCAP_START_SOFTIRQ) ||
		    !xcap_members_watch(&capture->members, current))
			continue;
		if (routine)
			id = xcap_names_routine(&capture->names, &capture->buffer, routine);
		else if (name)
			id = xcap_names_text(&capture->names, &capture->buffer, name);
		xcap_write_interrupt(capture, kind, data | id);
	}
	local_irq_restore(flags);
}

static void xcap_on_softirq_entry(void *unused, unsigned int vector)
{
	xcap_on_interrupt(XCAP_RECORD_SOFTIRQ_BEGIN, vector, NULL, NULL);
}

static void xcap_on_softirq_exit(void *unused, unsigned int vector)
{
	xcap_on_interrupt(XCAP_RECORD_SOFTIRQ_END, vector, NULL, NULL);
}

static void xcap_on_tasklet_entry(void *unused, struct tasklet_struct *tasklet, void *routine)
{
	xcap_on_interrupt(XCAP_RECORD_TASKLET_BEGIN, 0, routine, NULL);
}

static void xcap_on_tasklet_exit(void *unused, struct tasklet_struct *tasklet, void *routine)
{
	xcap_on_interrupt(XCAP_RECORD_TASKLET_END, 0, routine, NULL);
}

/* The data of a record has 24 bits left for the number. */
static u64 xcap_irq_data(int irq)
{
	return XCAP_RECORD_DATA((u64)irq << 32);
}

/* The action's name and not its function, which is the same for every threaded interrupt. */
static void xcap_on_irq_handler_entry(void *unused, int irq, struct irqaction *action)
{
	xcap_on_interrupt(XCAP_RECORD_IRQ_BEGIN, xcap_irq_data(irq), NULL, action->name);
}

static void xcap_on_irq_handler_exit(void *unused, int irq, struct irqaction *action, int result)
{
	xcap_on_interrupt(XCAP_RECORD_IRQ_END, xcap_irq_data(irq), NULL, action->name);
}

struct xcap_hook {
	const char *name;
	void *probe;
	u32 set;
	unsigned int users; /* under xcap_mutex */
	struct tracepoint *tracepoint;
};

/* Registering by name takes any function, so have the compiler check its type, unevaluated. */
#define XCAP_PROBE(event)                         \
	__builtin_choose_expr(1, xcap_on_##event, \
			      check_trace_callback_type_##event(xcap_on_##event))
#define XCAP_HOOK(event, its_set)                                            \
	{                                                                    \
		.name = #event, .probe = XCAP_PROBE(event), .set = (its_set) \
	}

static struct xcap_hook xcap_hooks[] = {
	XCAP_HOOK(sched_process_fork, XCAP_HOOK_FORK),
	XCAP_HOOK(sched_switch, XCAP_SEES_SWITCH),
	XCAP_HOOK(sched_waking, XCAP_SEES_WAKEUP),
	XCAP_HOOK(sched_migrate_task, XCAP_SEES_WAKEUP),
	XCAP_HOOK(softirq_entry, XCAP_SEES_SOFTIRQ),
	XCAP_HOOK(softirq_exit, XCAP_SEES_SOFTIRQ),
	XCAP_HOOK(tasklet_entry, XCAP_SEES_TASKLET),
	XCAP_HOOK(tasklet_exit, XCAP_SEES_TASKLET),
	XCAP_HOOK(irq_handler_entry, XCAP_SEES_IRQ),
	XCAP_HOOK(irq_handler_exit, XCAP_SEES_IRQ),
};

static u32 xcap_missing_sets __ro_after_init;

u32 xcap_hooks_available(void)
{
	return ~xcap_missing_sets;
}

static void xcap_hooks_put_first(u32 sets, size_t count)
{
	struct xcap_hook *hook;

	for (hook = xcap_hooks; hook < xcap_hooks + count; hook++) {
		if ((hook->set & sets) && !--hook->users)
			tracepoint_probe_unregister(hook->tracepoint, hook->probe, NULL);
	}
}

/* @sets must be available. */
int xcap_hooks_get(u32 sets)
{
	size_t i;

	lockdep_assert_held(&xcap_mutex);

	for (i = 0; i < ARRAY_SIZE(xcap_hooks); i++) {
		struct xcap_hook *hook = &xcap_hooks[i];
		int err = 0;

		if (!(hook->set & sets))
			continue;
		if (!hook->users)
			err = tracepoint_probe_register(hook->tracepoint, hook->probe, NULL);
		if (err) {
			xcap_hooks_put_first(sets, i);
			return err;
		}
		hook->users++;
	}
	return 0;
}

void xcap_hooks_put(u32 sets)
{
	lockdep_assert_held(&xcap_mutex);
	xcap_hooks_put_first(sets, ARRAY_SIZE(xcap_hooks));
}

/* A module's init code is freed once it is live, and the rest once it is going. */
static int xcap_on_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct xcap_capture *capture;

	if (state != MODULE_STATE_LIVE && state != MODULE_STATE_GOING)
		return NOTIFY_DONE;

	rcu_read_lock();
	xcap_for_each_running(capture)
		xcap_names_forget(&capture->names, module, state == MODULE_STATE_LIVE);
	rcu_read_unlock();
	return NOTIFY_OK;
}

static struct notifier_block xcap_module_notifier = {
	.notifier_call = xcap_on_module,
};

/* The kernel does not export these tracepoints, but lets modules look for them. */
static void __init xcap_hooks_match(struct tracepoint *tracepoint, void *unused)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(xcap_hooks); i++) {
		if (!strcmp(tracepoint->name, xcap_hooks[i].name))
			xcap_hooks[i].tracepoint = tracepoint;
	}
}

int __init xcap_hooks_init(void)
{
	size_t i;

	for_each_kernel_tracepoint(xcap_hooks_match, NULL);
	for (i = 0; i < ARRAY_SIZE(xcap_hooks); i++) {
		if (!xcap_hooks[i].tracepoint)
			xcap_missing_sets |= xcap_hooks[i].set;
	}
	if (hide_tasklets)
		xcap_missing_sets |= XCAP_SEES_TASKLET;

	if (xcap_missing_sets & (XCAP_SEES_SWITCH | XCAP_HOOK_FORK)) {
		pr_err("this kernel lacks the scheduler's tracepoints\n");
		return -ENODEV;
	}
	return register_module_notifier(&xcap_module_notifier);
}

void xcap_hooks_exit(void)
{
	unregister_module_notifier(&xcap_module_notifier);
	tracepoint_synchronize_unregister();
}
