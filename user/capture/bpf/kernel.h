/* SPDX-License-Identifier: (GPL-2.0 OR MIT) */
/* The few fields of the kernel's that the programs read. libbpf finds their places in its BTF. */
#ifndef XCAP_CAPTURE_BPF_KERNEL_H
#define XCAP_CAPTURE_BPF_KERNEL_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

typedef __u32 u32;
typedef __u64 u64;

#define PID_MAX_LIMIT (1 << 22)
#define TASK_RUNNING 0
#define TASK_DEAD 0x80
#define SERVING_SOFTIRQ 0x100
#define HARDIRQ_OR_NMI 0xff0000

#define relocated __attribute__((preserve_access_index))

struct ns_common {
	unsigned int inum;
} relocated;

struct pid_namespace {
	struct ns_common ns;
} relocated;

struct upid {
	int nr;
	struct pid_namespace *ns;
} relocated;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} relocated;

struct thread_info {
	u32 cpu;
} relocated;

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[16];
	int softirq_disable_cnt; /* only on PREEMPT_RT */
} relocated;

struct irqaction {
	const char *name;
} relocated;

struct bpf_iter__task {
	struct task_struct *task;
} relocated;

/* From Linux 6.2 to 6.14 the count is in here, and else on its own. */
struct pcpu_hot {
	int preempt_count;
} relocated;

extern const struct pcpu_hot pcpu_hot __ksym __weak;
extern const int __preempt_count __ksym __weak;

static __always_inline bool in_interrupt(const struct task_struct *current)
{
	int count;

	if (bpf_core_field_exists(struct pcpu_hot, preempt_count))
		count = ((const struct pcpu_hot *)bpf_this_cpu_ptr(&pcpu_hot))->preempt_count;
	else
		count = *(const int *)bpf_this_cpu_ptr(&__preempt_count);
	if (bpf_core_field_exists(current->softirq_disable_cnt))
		count |= current->softirq_disable_cnt & SERVING_SOFTIRQ;
	return count & (HARDIRQ_OR_NMI | SERVING_SOFTIRQ);
}

/* Its id at that depth. The verifier allows this sum only on what BPF_CORE_READ() has given. */
static __always_inline const struct upid *upid_at(const struct pid *pid, u32 level)
{
	return (const void *)((const char *)pid + bpf_core_field_offset(struct pid, numbers) +
			      (u64)level * bpf_core_type_size(struct upid));
}

#endif
