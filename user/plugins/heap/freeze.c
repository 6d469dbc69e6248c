// SPDX-License-Identifier: MIT
/*
 * A signal would not reach a thread that blocks it, and would end another's sleep with EINTR. A
 * ptrace stop reaches all, and the kernel restarts most calls after it. For the others:
 *
 *  - A thread that sleeps in one is left asleep, if a restart would begin its timeout anew or if it
 *    has done a part of its work.
 *  - A call that the stop has ended with EINTR is restarted.
 *  - A write that it has cut short is made to do the rest, and returns the sum.
 */
#include <dirent.h>
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "control/procfs.h"
#include "control/text.h"
#include "plugins/heap/freeze.h"
#include "plugins/heap/now.h"

/* The kernel's own: restart the call, unless a signal handler runs. */
#define ERESTARTNOHAND 514
#define SYSCALL_INSTRUCTION_SIZE 2
#define SYSCALL_STOP (SIGTRAP | 0x80)
/* To begin so short a timeout anew costs the program no more than a pause. */
#define SHORT_TIMEOUT_MS 50

#define trace(request, tid, ...) xcap_sys(SYS_ptrace, request, tid, ##__VA_ARGS__)

static bool read_about(const struct freeze *freeze, s32 tid, const char *file, char *text,
		       size_t size)
{
	char path[64];

	xcap_text_put(xcap_text_put_number(xcap_text_put(path, freeze->tasks), tid, 10), file);
	return xcap_procfs_read(path, text, size) > 0;
}

/* Returns how often it has gone to sleep, plus one; or 0 if it has exited. */
static u64 read_switches(const struct freeze *freeze, s32 tid)
{
	static const char key[] = "\nvoluntary_ctxt_switches:\t";
	char text[16384];
	const char *at;

	if (!read_about(freeze, tid, "/status", text, sizeof(text)) || strstr(text, "\nState:\tZ"))
		return 0;
	at = strstr(text, key);
	if (!at)
		return 1;
	at += strlen(key);
	return xcap_text_number(&at, 10) + 1;
}

/* Returns false unless the thread sleeps in a system call. */
static bool read_call(const struct freeze *freeze, s32 tid, struct user_regs_struct *call)
{
	unsigned long long *fields[] = { &call->rdi, &call->rsi, &call->rdx, &call->r10,
					 &call->r8,  &call->r9,	 &call->rsp };
	char text[256];
	const char *at = text;

	if (!read_about(freeze, tid, "/syscall", text, sizeof(text)) || *at < '0' || *at > '9')
		return false;
	call->orig_rax = xcap_text_number(&at, 10);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		at = xcap_text_after(at, " 0x");
		if (!at)
			return false;
		*fields[i] = xcap_text_number(&at, 16);
	}
	return true;
}

static bool must_sleep_on(const struct user_regs_struct *call)
{
	switch (call->orig_rax) {
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return (int)call->r10 > SHORT_TIMEOUT_MS;
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return call->r10;
	case SYS_rt_sigtimedwait:
		return call->rdx;
	case SYS_recvfrom:
		return call->r10 & MSG_WAITALL;
	case SYS_recvmsg:
		return call->rdx & MSG_WAITALL;
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_recvmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_io_getevents:
	case SYS_io_pgetevents:
	case SYS_io_uring_enter:
	case SYS_ioctl:
	case SYS_close:
	case SYS_vfork:
	case SYS_clone:
	case SYS_clone3:
		return true;
	default:
		return false;
	}
}

static bool was_cut_short(const struct user_regs_struct *call)
{
	return (call->orig_rax == SYS_write || call->orig_rax == SYS_sendto ||
		(call->orig_rax == SYS_recvfrom &&
		 (call->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL)) &&
	       (s64)call->rax > 0 && call->rax < call->rdx;
}

static struct thread *find(struct freeze *freeze, s32 tid)
{
	for (u32 i = 0; i < freeze->count; i++) {
		if (freeze->threads[i].tid == tid)
			return &freeze->threads[i];
	}
	return NULL;
}

static void leave_alone(const struct freeze *freeze, struct thread *thread)
{
	/* Counted first, so that a thread that moves from here on is found out. */
	thread->switches = read_switches(freeze, thread->tid);
	if (!thread->switches)
		return;
	thread->state =
		read_call(freeze, thread->tid, &thread->registers) ? THREAD_ASLEEP : THREAD_UNKNOWN;
}

static void hold(const struct freeze *freeze, struct thread *thread)
{
	struct user_regs_struct call;
	uintptr_t robust_list = 0;
	size_t size;

	/* The only way to the thread pointer of one that does not stop. */
	if (!xcap_sys(SYS_get_robust_list, thread->tid, &robust_list, &size) && robust_list)
		thread->registers.fs_base = robust_list - freeze->robust_offset;
	if (freeze->hands_off || (read_call(freeze, thread->tid, &call) && must_sleep_on(&call)) ||
	    trace(PTRACE_SEIZE, thread->tid, 0, PTRACE_O_TRACESYSGOOD)) {
		leave_alone(freeze, thread);
		return;
	}
	trace(PTRACE_INTERRUPT, thread->tid);
	thread->state = THREAD_STOPPING;
}

static void hold_new_threads(struct freeze *freeze)
{
	int folder = xcap_sys_open(freeze->tasks, O_RDONLY | O_DIRECTORY);
	char entries[4096] __attribute__((__aligned__(8))) = { 0 };
	long size;

	while ((size = xcap_sys(SYS_getdents64, folder, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			const char *name = ((struct dirent64 *)(entries + at))->d_name;
			s32 tid = (s32)xcap_text_number(&name, 10);

			/* The null signal makes sure that it is this process's. */
			if (!tid || tid == freeze->own_tid || find(freeze, tid) ||
			    xcap_sys(SYS_tgkill, freeze->pid, tid, 0))
				continue;
			if (freeze->count == freeze->capacity) {
				freeze->incomplete = true;
				break;
			}
			freeze->threads[freeze->count].tid = tid;
			hold(freeze, &freeze->threads[freeze->count++]);
		}
	}
	freeze->incomplete |= size < 0 || !freeze->count;
	xcap_sys_close(folder);
}

static int signal_of(int status)
{
	return status >> 16 || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

static void note_stop(struct thread *thread, int status)
{
	struct user_regs_struct *registers = &thread->registers, restarted;
	struct iovec vectors = { thread->vectors, sizeof(thread->vectors) };

	thread->state = THREAD_STOPPED;
	thread->signal = signal_of(status);
	trace(PTRACE_GETREGS, thread->tid, 0, registers);
	if ((s64)registers->orig_rax < 0) {
		trace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &vectors);
	} else if ((s64)registers->rax == -EINTR && registers->orig_rax != SYS_close) {
		restarted = *registers;
		restarted.rax = -ERESTARTNOHAND;
		trace(PTRACE_SETREGS, thread->tid, 0, &restarted);
	}
}

static void resume_transfer(struct thread *thread)
{
	struct user_regs_struct rest = thread->registers;

	rest.rsi += rest.rax;
	rest.rdx -= rest.rax;
	rest.rax = rest.orig_rax;
	rest.rip -= SYSCALL_INSTRUCTION_SIZE;
	trace(PTRACE_SETREGS, thread->tid, 0, &rest);
	trace(PTRACE_SYSCALL, thread->tid);
	thread->state = THREAD_RESUMING;
}

/* A signal ends the transfer where it stands, as it would have without us. */
static void follow_transfer(struct thread *thread, int status)
{
	struct user_regs_struct result = thread->registers, now = { 0 };

	if (thread->state == THREAD_RESUMING && WSTOPSIG(status) == SYSCALL_STOP) {
		thread->state = THREAD_FINISHING;
		trace(PTRACE_SYSCALL, thread->tid);
		return;
	}
	trace(PTRACE_GETREGS, thread->tid, 0, &now);
	if (thread->state == THREAD_FINISHING && (s64)now.rax > 0)
		result.rax += now.rax;
	trace(PTRACE_SETREGS, thread->tid, 0, &result);
	trace(PTRACE_DETACH, thread->tid, 0, signal_of(status));
	thread->state = THREAD_STOPPED;
}

static bool is_awaited(const struct thread *thread)
{
	return thread->state == THREAD_STOPPING || thread->state > THREAD_STOPPED;
}

static void handle(struct thread *thread, int status, bool resumed)
{
	if (!thread || !is_awaited(thread))
		return;
	if (!WIFSTOPPED(status)) {
		thread->state = resumed ? THREAD_UNKNOWN : THREAD_GONE;
	} else if (thread->state != THREAD_STOPPING) {
		follow_transfer(thread, status);
	} else if (resumed) {
		/* Too late for the shot, but its call needs the same care. */
		struct thread late = { .tid = thread->tid };

		note_stop(&late, status);
		trace(PTRACE_DETACH, late.tid, 0, late.signal);
		thread->state = THREAD_UNKNOWN;
	} else {
		note_stop(thread, status);
	}
}

static bool await_news(void)
{
	const struct timespec a_moment = { .tv_nsec = NSEC_PER_MSEC };
	const u64 child_signal = 1ULL << (SIGCHLD - 1);

	return xcap_sys(SYS_rt_sigtimedwait, &child_signal, NULL, &a_moment, 8) == SIGCHLD;
}

static bool await_threads(struct freeze *freeze, u64 deadline_ns, bool resumed)
{
	for (u32 i = 0; i < freeze->count; i++) {
		while (is_awaited(&freeze->threads[i])) {
			int status = 0;
			long tid = xcap_sys(SYS_wait4, -1, &status, __WALL | WNOHANG);

			if (tid > 0)
				handle(find(freeze, (s32)tid), status, resumed);
			else if (tid < 0 || now_ns() > deadline_ns)
				return false;
			/* A main thread that has exited is not reported while others live. */
			else if (!await_news() && !read_switches(freeze, freeze->threads[i].tid))
				handle(&freeze->threads[i], 0, resumed);
		}
	}
	return true;
}

void freeze_stop(struct freeze *freeze, u64 deadline_ns)
{
	u32 known;

	/* Until they have stopped, threads start others. */
	do {
		known = freeze->count;
		hold_new_threads(freeze);
	} while (await_threads(freeze, deadline_ns, false) && freeze->count != known);
}

void freeze_resume(struct freeze *freeze)
{
	struct thread *thread, *end = freeze->threads + freeze->count;
	struct user_regs_struct call;

	for (thread = freeze->threads; thread < end; thread++) {
		if (thread->state == THREAD_ASLEEP &&
		    (!read_call(freeze, thread->tid, &call) ||
		     read_switches(freeze, thread->tid) != thread->switches))
			thread->state = THREAD_UNKNOWN;
	}
	for (thread = freeze->threads; thread < end; thread++) {
		if (thread->state != THREAD_STOPPED)
			continue;
		if (!thread->signal && was_cut_short(&thread->registers))
			resume_transfer(thread);
		else
			trace(PTRACE_DETACH, thread->tid, 0, thread->signal);
	}
}

void freeze_read_names(struct freeze *freeze)
{
	for (u32 i = 0; i < freeze->count; i++) {
		struct thread *thread = &freeze->threads[i];

		if (read_about(freeze, thread->tid, "/comm", thread->name, sizeof(thread->name)))
			*strchrnul(thread->name, '\n') = 0;
	}
}

void freeze_finish(struct freeze *freeze, u64 deadline_ns)
{
	/* One with borrowed registers must get its own back, however long that takes. */
	for (bool borrowed = true; borrowed && !await_threads(freeze, deadline_ns, true);) {
		borrowed = false;
		for (u32 i = 0; i < freeze->count; i++) {
			if (freeze->threads[i].state > THREAD_STOPPED)
				borrowed |= !trace(PTRACE_INTERRUPT, freeze->threads[i].tid);
		}
		deadline_ns = now_ns() + NSEC_PER_SEC;
	}
}
