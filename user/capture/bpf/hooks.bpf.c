// SPDX-License-Identifier: (GPL-2.0 OR MIT)
/*
 * The module's hooks, as BPF programs. Each CPU has a queue, which wakes nobody: the
 * collector comes by. What does not fit is counted. No kernel address goes into a queue.
 */
#include "capture/bpf/members.h"
#include "capture/bpf/named_event.h"

#include <bpf/bpf_tracing.h>

#define THREADS_KNOWN 64

/* The kernel lets only programs under such a licence read its structs. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* The loader sets these two. If `inherited`, the members are the root's later descendants. */
const volatile u32 root_pid;
const volatile bool inherited;

/* And reads these two. */
u32 global_root;
u64 lost[XCAP_BPF_CPUS_MAX];

/* The collector's pid namespace, in which ids are given. */
static u32 own_level;
static u32 own_namespace;

struct queue {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, XCAP_PAGE_SIZE);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__type(key, u32);
	__array(values, struct queue);
} queues SEC(".maps");

struct known_thread {
	u32 global_tid;
	u32 tid;
	u32 pid;
};

struct cpu {
	struct waiters waiters;
	/* Those met lately. An exiting thread loses its ids before its last switches. */
	struct known_thread known[THREADS_KNOWN];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

static __always_inline struct cpu *this_cpu(void)
{
	return bpf_map_lookup_elem(&cpus, &(u32){ 0 });
}

static __noinline u32 translate(const struct pid *pid)
{
	const struct upid *upid = upid_at(pid, own_level);

	if (BPF_CORE_READ(pid, level) < own_level ||
	    BPF_CORE_READ(upid, ns, ns.inum) != own_namespace)
		return XCAP_TID_HIDDEN;
	return BPF_CORE_READ(upid, nr);
}

static __noinline void identify_nested(struct xcap_kernel_task *to, const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct cpu *cpu = this_cpu();
	u32 global_tid = task->pid;
	struct known_thread *known;

	if (!cpu)
		return;
	known = &cpu->known[global_tid % THREADS_KNOWN];
	if (pid || known->global_tid != global_tid) {
		known->global_tid = global_tid;
		known->tid = translate(pid);
		known->pid = translate(BPF_CORE_READ(task, group_leader, thread_pid));
	}
	to->tid = known->tid;
	to->pid = known->pid;
}

static __always_inline void describe(struct xcap_kernel_task *to, const struct task_struct *task)
{
	const u64 *name = (const u64 *)task->comm;

	to->tid = task->pid;
	to->pid = task->tgid;
	if (own_level && to->tid)
		identify_nested(to, task);
	((u64 *)to->name)[0] = name[0];
	((u64 *)to->name)[1] = name[1];
}

/* Returns NULL if the event is lost. `size` must be a constant. */
static __always_inline void *reserve(u64 size, u32 kind, u32 detail)
{
	u32 cpu = bpf_get_smp_processor_id();
	void *queue = bpf_map_lookup_elem(&queues, &cpu);
	struct xcap_kernel_event *event = queue ? bpf_ringbuf_reserve(queue, size, 0) : NULL;

	if (!event) {
		__sync_fetch_and_add(&lost[cpu % XCAP_BPF_CPUS_MAX], 1);
		return NULL;
	}
	event->kind = kind;
	event->cpu = cpu;
	event->detail = detail;
	return event;
}

static __always_inline void submit(struct xcap_kernel_event *event)
{
	event->ns = bpf_ktime_get_ns();
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* The thread that is on the CPU does something to `other`. */
static __always_inline void write_pair(u32 kind, const struct task_struct *other, u32 detail)
{
	struct xcap_kernel_event *event = reserve(sizeof(*event), kind, detail);

	if (!event)
		return;
	describe(&event->actor, bpf_get_current_task_btf());
	describe(&event->other, other);
	submit(event);
}

/* For a member in a pid namespace below the collector's, whose probes know only its own ids. */
static __always_inline void write_alias(const struct task_struct *task)
{
	u32 level = task->thread_pid->level;
	const struct upid *own = upid_at(BPF_CORE_READ(task, thread_pid), level);
	struct xcap_kernel_event *event;

	if (level <= own_level)
		return;
	event = reserve(sizeof(*event), XCAP_KERNEL_ALIAS, BPF_CORE_READ(own, ns, ns.inum));
	if (!event)
		return;
	describe(&event->actor, task);
	event->other.tid = BPF_CORE_READ(own, nr);
	submit(event);
}

/* The loader runs this once, over the threads that it can see, when on_fork() is attached. */
SEC("iter/task")
int find_root(struct bpf_iter__task *context)
{
	const struct task_struct *loader = bpf_get_current_task_btf(), *task = context->task;
	const struct upid *own;

	own_level = loader->thread_pid->level;
	own = upid_at(BPF_CORE_READ(loader, thread_pid), own_level);
	own_namespace = BPF_CORE_READ(own, ns, ns.inum);
	if (!task || translate(BPF_CORE_READ(task, group_leader, thread_pid)) != root_pid)
		return 0;
	global_root = task->tgid;
	if (!inherited) {
		assign_bit(members, task->tgid, true);
		write_alias(task);
	}
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->pid == child->tgid)
		assign_bit(members, child->tgid,
			   inherited && (is_member(parent) || (u32)parent->tgid == global_root));
	if (is_member(child))
		write_alias(child);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	u32 state = prev->__state, reason = XCAP_SWITCH_BLOCKED;
	struct cpu *cpu = this_cpu();
	struct xcap_kernel_event *event;

	if (preempt || state == TASK_RUNNING)
		reason = XCAP_SWITCH_PREEMPTED;
	else if (state & TASK_DEAD)
		reason = XCAP_SWITCH_EXITED;
	if (!cpu || !switch_matters(&cpu->waiters, prev, next, reason == XCAP_SWITCH_PREEMPTED))
		return 0;
	event = reserve(sizeof(*event), XCAP_RECORD_SWITCH, reason);
	if (!event)
		return 0;
	describe(&event->actor, prev);
	describe(&event->other, next);
	submit(event);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	if (is_member(task))
		write_pair(XCAP_RECORD_WAKEUP, task, in_interrupt(bpf_get_current_task_btf()));
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, struct task_struct *task, u32 cpu)
{
	if (is_member(task) && task->thread_info.cpu != cpu)
		write_pair(XCAP_RECORD_MIGRATE, task, cpu);
	return 0;
}

/* Returns NULL unless it has landed on a member. */
static __always_inline void *reserve_interrupt(u64 size, u32 kind, u32 vector, u32 irq)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	struct xcap_kernel_event *event = is_member(current) ? reserve(size, kind, irq) : NULL;

	if (!event)
		return NULL;
	describe(&event->actor, current);
	event->other.tid = vector;
	event->other.pid = 0;
	return event;
}

static __always_inline int write_interrupt(u32 kind, u32 vector, u32 irq)
{
	struct xcap_kernel_event *event = reserve_interrupt(sizeof(*event), kind, vector, irq);

	if (event)
		submit(event);
	return 0;
}

SEC("raw_tp/softirq_entry")
int BPF_PROG(on_softirq_entry, u32 vector)
{
	return write_interrupt(XCAP_RECORD_SOFTIRQ_BEGIN, vector, 0);
}

SEC("raw_tp/softirq_exit")
int BPF_PROG(on_softirq_exit, u32 vector)
{
	return write_interrupt(XCAP_RECORD_SOFTIRQ_END, vector, 0);
}

/* The name is looked up each time, as an address may pass from one module to another. */
SEC("raw_tp/tasklet_entry")
int BPF_PROG(on_tasklet_entry, void *tasklet, u64 routine)
{
	static const char symbol[] = "%ps";
	struct xcap_named_event *named =
		reserve_interrupt(sizeof(*named), XCAP_RECORD_TASKLET_BEGIN, 0, 0);

	if (!named)
		return 0;
	/* For want of a symbol, it prints the address. */
	if (bpf_snprintf(named->name, sizeof(named->name), symbol, &routine, sizeof(routine)) < 0 ||
	    named->name[0] == '0')
		__builtin_memset(named->name, 0, sizeof("0xffffffffffffffff"));
	submit(&named->event);
	return 0;
}

SEC("raw_tp/tasklet_exit")
int BPF_PROG(on_tasklet_exit)
{
	return write_interrupt(XCAP_RECORD_TASKLET_END, 0, 0);
}

SEC("raw_tp/irq_handler_entry")
int BPF_PROG(on_irq_entry, u32 irq, struct irqaction *action)
{
	struct xcap_named_event *named =
		reserve_interrupt(sizeof(*named), XCAP_RECORD_IRQ_BEGIN, 0, irq);

	if (!named)
		return 0;
	bpf_probe_read_kernel_str(named->name, sizeof(named->name), BPF_CORE_READ(action, name));
	submit(&named->event);
	return 0;
}

SEC("raw_tp/irq_handler_exit")
int BPF_PROG(on_irq_exit, u32 irq)
{
	return write_interrupt(XCAP_RECORD_IRQ_END, 0, irq);
}
