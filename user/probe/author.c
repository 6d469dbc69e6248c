// SPDX-License-Identifier: MIT
#include <signal.h>
#include <time.h>

#include "control/clock.h"
#include "control/procfs.h"
#include "control/sys.h"
#include "control/text.h"
#include "probe/author.h"
#include "probe/process.h"

#define NSEC_PER_JIFFY (10 * NSEC_PER_MSEC)
/* Past the thread's id and the values of its keys, which could look like anything. */
#define STACK_FIELDS_FROM 0x610
#define CONTROL_BLOCK_MIN 0x700
#define THREAD_STACK_MIN 16384

void xcap_author_read_signal_stack(struct xcap_author *author)
{
	stack_t stack = { .ss_flags = SS_DISABLE };

	xcap_sys(SYS_sigaltstack, NULL, &stack);
	if (stack.ss_flags & SS_DISABLE)
		stack.ss_size = 0;
	author->signal_stack_top = XCAP_RECORD_DATA((uintptr_t)stack.ss_sp + stack.ss_size);
	author->signal_stack_size = min(stack.ss_size, (size_t)UINT32_MAX);
}

/*
 * glibc puts a thread's control block on top of its stack, and in it the stack's
 * address and size, side by side. pthread_getattr_np() would allocate. Returns 0
 * for the main thread, whose block lies elsewhere.
 */
static u64 thread_stack_size(const u64 *block)
{
	u64 top = (uintptr_t)block;

	for (size_t i = STACK_FIELDS_FROM / 8; i + 1 < CONTROL_BLOCK_MIN / 8; i++) {
		u64 start = block[i], size = block[i + 1];

		if (start < top && size < start && size >= THREAD_STACK_MIN &&
		    start + size - top - CONTROL_BLOCK_MIN < THREAD_STACK_MIN)
			return top - start;
	}
	return 0;
}

static void find_stack(struct xcap_author *author)
{
	const u64 *block = __builtin_thread_pointer();
	u64 size = thread_stack_size(block);

	author->stack_top = size ? (uintptr_t)block : xcap_process.main_stack_top;
	author->stack_kib = (size ?: xcap_process.stack_limit) >> 10;
}

static noinline bool older_than_capture(const struct xcap_link *link, u32 tid)
{
	u64 start_ns = link->buffer.header->start.monotonic_ns;
	struct xcap_process_stat thread;
	struct timespec up = { 0 };

	if (xcap_process.loaded_ns >= start_ns)
		return false;
	if (link->foreign || xcap_procfs_stat(tid, &thread))
		return true;
	xcap_sys(SYS_clock_gettime, CLOCK_BOOTTIME, &up);
	return up.tv_sec * NSEC_PER_SEC + up.tv_nsec - thread.start_time * NSEC_PER_JIFFY >
	       xcap_clock_monotonic() - start_ns;
}

/* The module knows the ids that its own records use for a thread in a container. */
static noinline bool translate_ids(struct xcap_author *author, const struct xcap_link *link)
{
	struct xcap_select_args selected;
	int fd = link->buffer.in_module ? xcap_device_select(&selected, XCAP_SELECT_FEED) : -1;

	xcap_sys_close(fd);
	if (fd < 0 || selected.id != link->buffer.id || selected.tid == XCAP_TID_HIDDEN)
		return false;
	author->tid = selected.tid;
	author->pid = selected.pid;
	return true;
}

void xcap_author_describe(struct xcap_author *author, const struct xcap_link *link, u32 tid)
{
	author->tid = tid;
	author->pid = xcap_sys(SYS_getpid);
	author->flags = older_than_capture(link, tid) ? XCAP_THREAD_MIDWAY : 0;
	if (link->foreign && !translate_ids(author, link))
		author->flags |= XCAP_THREAD_FOREIGN;
	find_stack(author);
	xcap_author_read_signal_stack(author);
}

bool xcap_author_name_of(u32 tid, char *name)
{
	char path[48], text[XCAP_NAME_MAX + 2];
	long length;

	xcap_text_put(xcap_text_put_number(xcap_text_put(path, "/proc/self/task/"), tid, 10),
		      "/comm");
	length = xcap_procfs_read(path, text, sizeof(text));
	if (length <= 0)
		return false;
	xcap_zero(name, XCAP_NAME_MAX + 1);
	xcap_copy(name, text, length - 1);
	return true;
}
