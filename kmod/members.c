// SPDX-License-Identifier: GPL-2.0
/*
 * Which processes a capture of a command or of one process covers, and which switches touch them.
 *
 * A process's bit is decided in its parent, before it first runs, and is left alone when it exits:
 * its last switch still counts, and the next process with that id sets or clears the bit anew.
 * The bitmaps change by atomic bit operations. A CPU's waiters are its own, with interrupts off.
 */

#include <linux/percpu.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/threads.h>

#include "members.h"

#define XCAP_WAITERS_MAX 14

/* The members that were preempted on a CPU. Those that have run since are dropped lazily. */
struct xcap_waiters {
	pid_t threads[XCAP_WAITERS_MAX];
	unsigned int count;
	bool overflowed; /* so record every switch until the CPU is idle */
};

static unsigned long *xcap_pid_bitmap_alloc(void)
{
	return kvcalloc(BITS_TO_LONGS(PID_MAX_LIMIT), sizeof(long),
			GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
}

/*
 * If @inherited, the members are the later descendants of @root; if not, @root alone.
 * Needs xcap_members_destroy() whether or not it succeeds.
 */
int xcap_members_init(struct xcap_members *members, struct pid *root, bool inherited)
{
	members->root = get_pid(root);
	members->inherited = inherited;
	members->processes = xcap_pid_bitmap_alloc();
	members->preempted = xcap_pid_bitmap_alloc();
	members->waiters = alloc_percpu_gfp(struct xcap_waiters, GFP_KERNEL_ACCOUNT);
	return members->processes && members->preempted && members->waiters ? 0 : -ENOMEM;
}

void xcap_members_destroy(struct xcap_members *members)
{
	free_percpu(members->waiters);
	kvfree(members->preempted);
	kvfree(members->processes);
	put_pid(members->root);
}

/* To be called once xcap_members_fork() sees every fork: before, an id could change hands. */
void xcap_members_begin(struct xcap_members *members)
{
	if (!xcap_members_limited(members) || members->inherited)
		return;

	set_bit(pid_nr(members->root), members->processes);
	/* Either we see that the process is gone, or its successor's fork clears our bit. */
	smp_mb__after_atomic();
	if (!pid_has_task(members->root, PIDTYPE_TGID))
		clear_bit(pid_nr(members->root), members->processes);
}

void xcap_members_fork(struct xcap_members *members, struct task_struct *parent,
		       struct task_struct *child)
{
	bool member;

	if (!xcap_members_limited(members) || !thread_group_leader(child))
		return;

	member = members->inherited &&
		 (xcap_members_have(members, parent->tgid) || task_tgid(parent) == members->root);
	assign_bit(child->tgid, members->processes, member);
}

/* Keeps those that still wait, other than @except. */
static void xcap_waiters_prune(struct xcap_waiters *waiters, const unsigned long *preempted,
			       pid_t except)
{
	unsigned int i, kept = 0;

	for (i = 0; i < waiters->count; i++) {
		pid_t thread = waiters->threads[i];

		if (thread != except && test_bit(thread, preempted))
			waiters->threads[kept++] = thread;
	}
	waiters->count = kept;
}

static void xcap_waiters_add(struct xcap_waiters *waiters, pid_t thread)
{
	if (waiters->count < XCAP_WAITERS_MAX)
		waiters->threads[waiters->count++] = thread;
	else
		waiters->overflowed = true;
}

/*
 * Returns whether to record a switch: one to or from a member, or one among the threads that
 * hold the CPU while a member that they preempted waits.
 */
bool xcap_members_switch(struct xcap_members *members, struct task_struct *prev,
			 struct task_struct *next, bool preempted)
{
	struct xcap_waiters *waiters = this_cpu_ptr(members->waiters);
	bool from_member = xcap_members_have(members, prev->tgid);
	bool to_member = xcap_members_have(members, next->tgid);
	bool wanted;

	if (to_member && test_bit(next->pid, members->preempted))
		clear_bit(next->pid, members->preempted);
	xcap_waiters_prune(waiters, members->preempted, prev->pid);
	wanted = from_member || to_member || waiters->count || waiters->overflowed;

	if (is_idle_task(next)) {
		waiters->count = 0;
		waiters->overflowed = false;
	} else if (from_member && preempted) {
		set_bit(prev->pid, members->preempted);
		xcap_waiters_add(waiters, prev->pid);
	}
	return wanted;
}
