/* SPDX-License-Identifier: (GPL-2.0 OR MIT) */
/* System calls that block or run long, as in kmod/syscalls.c. */
#ifndef XCAP_BPF_SYSCALLS_H
#define XCAP_BPF_SYSCALLS_H

#include "lib/sources/bpf/faults.h"

#include <bpf/bpf_tracing.h>

#include "arch/bpf_entry.h"

/* The thread has made no system call, and ended none, since it got its CPU. */
#define SYSCALL_AS_BEFORE 1

static __always_inline enum xcap_syscall_object describe_futex(struct xcap_details *details,
							       const struct xcap_arch_syscall *call)
{
	u64 address = call->arguments[0];
	struct xcap_kernel_task current __attribute__((aligned(8)));

	describe(&current, bpf_get_current_task_btf());
	details->futex = (struct xcap_futex_details){ address, address >> 32, current.pid };
	return xcap_futex_object(call->arguments[1], call->arguments[2]);
}

static __always_inline enum xcap_syscall_object
describe_argument(struct xcap_details *details, const struct xcap_arch_syscall *call)
{
	enum xcap_argument argument = xcap_syscall_argument(call->number);
	u32 fd = call->arguments[0];

	switch (argument) {
	case XCAP_ARGUMENT_FUTEX:
		return describe_futex(details, call);
	case XCAP_ARGUMENT_PATH:
		return describe_user_path(details, call->arguments[0]);
	case XCAP_ARGUMENT_SECOND_PATH:
		return describe_user_path(details, call->arguments[1]);
	case XCAP_ARGUMENT_POLL:
		/* A struct pollfd begins with its descriptor. */
		if (call->arguments[1] != 1 ||
		    bpf_probe_read_user(&fd, sizeof(fd), (const void *)call->arguments[0]))
			return XCAP_OBJECT_NONE;
		break;
	case XCAP_ARGUMENT_FD:
		break;
	default:
		return XCAP_OBJECT_NONE;
	}
	return describe_fd(details, fd);
}

static __noinline void write_syscall(u64 begin)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct faults *faults = this_faults();
	struct xcap_details details = { 0 };
	enum xcap_syscall_object object;
	struct xcap_arch_syscall call;
	u32 data;

	if (faults) {
		set_busy(faults, true);
		flush_faults(faults);
		set_busy(faults, false);
	}
	xcap_arch_read_syscall(&call, (const void *)bpf_task_pt_regs(current));
	if (call.number > XCAP_SYSCALL_UNKNOWN)
		call.number = XCAP_SYSCALL_UNKNOWN;
	object = describe_argument(&details, &call);
	data = XCAP_SYSCALL_DATA(call.number, object);
	if (object == XCAP_OBJECT_NONE || object == XCAP_OBJECT_FUTEX || object == XCAP_OBJECT_LOCK)
		write_details(XCAP_RECORD_SYSCALL, current, data, &details, SHORT_DETAILS, begin,
			      0);
	else
		write_details(XCAP_RECORD_SYSCALL, current, data, &details, sizeof(details), begin,
			      0);
}

static __always_inline void end_syscall(void)
{
	struct cpu *cpu = this_cpu();
	const struct thread *thread;
	bool blocked = false;
	u64 begin;

	if (!cpu || !cpu->syscall_begin)
		return;
	begin = cpu->syscall_begin;
	cpu->syscall_begin = 0;
	if (begin == SYSCALL_AS_BEFORE) {
		thread = find_thread(bpf_get_current_task_btf());
		if (!thread || !thread->syscall_begin)
			return;
		begin = thread->syscall_begin;
		blocked = thread->blocked;
	}
	if ((blocked || bpf_ktime_get_ns() >= begin + XCAP_SYSCALL_LONG_NS) &&
	    is_member(bpf_get_current_task_btf()))
		write_syscall(begin > since ? begin : since);
}

static __always_inline void begin_syscall(void)
{
	struct cpu *cpu = this_cpu();

	if (cpu && !cpu->stranger)
		cpu->syscall_begin = bpf_ktime_get_ns();
}

SEC("raw_tp/sys_exit")
int BPF_PROG(syscall_exit)
{
	end_syscall();
	return 0;
}

SEC("raw_tp/sys_enter")
int BPF_PROG(syscall_enter)
{
	begin_syscall();
	return 0;
}

/*
 * From Linux 7.0 on, those two may be preempted. That would mix up the CPU's state, and the kernel
 * would skip them for the other threads meanwhile. perf's way into the same tracepoints is slower,
 * but turns preemption off. A result of 0 would hide the event from all of perf's other users.
 */
SEC("tp/raw_syscalls/sys_exit")
int perf_syscall_exit(void *context)
{
	end_syscall();
	return 1;
}

SEC("tp/raw_syscalls/sys_enter")
int perf_syscall_enter(void *context)
{
	begin_syscall();
	return 1;
}

#endif
