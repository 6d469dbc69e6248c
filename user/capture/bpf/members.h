/* SPDX-License-Identifier: (GPL-2.0 OR MIT) */
/* Which processes the capture covers, and which switches touch them, by kmod/members.c's rules. */
#ifndef XCAP_CAPTURE_BPF_MEMBERS_H
#define XCAP_CAPTURE_BPF_MEMBERS_H

#include "capture/bpf/kernel.h"

#define WAITERS_MAX 16

/* The members that were preempted on a CPU. Those that have run since are dropped lazily. */
struct waiters {
	u32 threads[WAITERS_MAX];
	u32 count;
	bool overflowed; /* so record every switch until the CPU is idle */
};

static u64 members[PID_MAX_LIMIT / 64]; /* by global process id */
static u64 waiting[PID_MAX_LIMIT / 64]; /* by global thread id */

static __always_inline bool has_bit(const u64 *bitmap, u32 id)
{
	return bitmap[id % PID_MAX_LIMIT / 64] >> id % 64 & 1;
}

static __always_inline void assign_bit(u64 *bitmap, u32 id, bool value)
{
	if (value)
		__sync_fetch_and_or(&bitmap[id % PID_MAX_LIMIT / 64], 1ULL << id % 64);
	else if (has_bit(bitmap, id))
		__sync_fetch_and_and(&bitmap[id % PID_MAX_LIMIT / 64], ~(1ULL << id % 64));
}

static __always_inline bool is_member(const struct task_struct *task)
{
	return has_bit(members, task->tgid);
}

static __always_inline void add_waiter(struct waiters *waiters, u32 thread)
{
	u64 count = waiters->count;

	if (count >= WAITERS_MAX) {
		waiters->overflowed = true;
		return;
	}
	waiters->threads[count] = thread;
	waiters->count = count + 1;
}

struct pruning {
	struct waiters *waiters;
	u32 except;
};

static long keep_if_waiting(u64 index, struct pruning *pruning)
{
	u32 thread = pruning->waiters->threads[index % WAITERS_MAX];

	if (thread != pruning->except && has_bit(waiting, thread))
		add_waiter(pruning->waiters, thread);
	return 0;
}

/* The verifier would follow a plain loop down every path, for seconds. */
static __always_inline void prune_waiters(struct waiters *waiters, u32 except)
{
	struct pruning pruning = { waiters, except };
	u32 count = waiters->count;

	waiters->count = 0;
	if (count)
		bpf_loop(count, keep_if_waiting, &pruning, 0);
}

/* One to or from a member, or among the threads that hold the CPU while a member waits for it. */
static __always_inline bool switch_matters(struct waiters *waiters, const struct task_struct *prev,
					   const struct task_struct *next, bool preempted)
{
	bool from_member = is_member(prev), to_member = is_member(next), matters;

	if (to_member)
		assign_bit(waiting, next->pid, false);
	prune_waiters(waiters, prev->pid);
	matters = from_member || to_member || waiters->count || waiters->overflowed;

	if (!next->pid) {
		waiters->count = 0;
		waiters->overflowed = false;
	} else if (from_member && preempted) {
		assign_bit(waiting, prev->pid, true);
		add_waiter(waiters, prev->pid);
	}
	return matters;
}

#endif
