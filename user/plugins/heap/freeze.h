/* SPDX-License-Identifier: MIT */
/* Holds a process's threads still, unnoticed, and reads their registers. For a child of it. */
#ifndef XCAP_PLUGINS_HEAP_FREEZE_H
#define XCAP_PLUGINS_HEAP_FREEZE_H

#include <sys/user.h>

#include "util/base.h"

/* XSAVE's layout, from xmm0 to zmm31. */
#define VECTORS_START 160
#define VECTORS_END 2688

enum thread_state {
	THREAD_GONE,
	THREAD_UNKNOWN,	  /* it may have run meanwhile */
	THREAD_ASLEEP,	  /* left in a system call: only that call's arguments and rsp are known */
	THREAD_STOPPING,  /* as UNKNOWN, if it never stops */
	THREAD_STOPPED,	  /* all its registers are known */
	THREAD_RESUMING,  /* likewise; about to do the rest of a write that the stop cut short */
	THREAD_FINISHING, /* doing that */
};

struct thread {
	s32 tid;
	enum thread_state state;
	int signal; /* that it was about to take */
	char name[20];
	u64 switches;
	struct user_regs_struct registers;
	u64 vectors[VECTORS_END /
		    8]; /* zeroes for a thread in a system call, where they are dead */
};

struct freeze {
	s32 pid;
	s32 own_tid;	    /* is left alone */
	char tasks[32];	    /* the process's folder of threads in /proc */
	long robust_offset; /* of a thread's robust list from its thread pointer */
	bool hands_off;	    /* ptrace may not even be tried */
	bool incomplete;    /* there may be threads that are not listed */
	u32 count, capacity;
	struct thread threads[];
};

void freeze_stop(struct freeze *freeze, u64 deadline_ns);
/* Lets them run, and finds out whether those left asleep have slept. */
void freeze_resume(struct freeze *freeze);
/* Needs no stop, and so waits until after it. */
void freeze_read_names(struct freeze *freeze);
/* Follows the last of them to the end of its write. The caller then exits, which frees the rest. */
void freeze_finish(struct freeze *freeze, u64 deadline_ns);

#endif
