/* SPDX-License-Identifier: MIT */
/* What the agent keeps for each thread, and the marks that say which plug-in one is inside. */
#ifndef XCAP_AGENT_SELF_H
#define XCAP_AGENT_SELF_H

#include "util/base.h"

/* Not in TLS, as it is read after its thread may have gone. Never freed, only reused. */
struct xcap_mark {
	u32 inside; /* a bit for each slot */
	u32 owner;
	struct xcap_mark *next;
} __attribute__((aligned(64)));

/* Small, since dlopen() has little initial-exec TLS to give. */
struct xcap_self {
	struct xcap_mark *mark;
	uintptr_t frame;	/* of the innermost delivery */
	void *const *new_frame; /* of an operator new that has yet to call malloc() */
	void *told_block;	/* so that an allocator that calls another is told of once */
	void *deleted_block;	/* likewise */
	size_t new_bytes;
	u32 muted;
	u8 depth; /* of deliveries */
	u8 new_kind;
	bool resizing; /* inside the real realloc(), which may call malloc() */
};

extern __thread struct xcap_self xcap_self __attribute__((tls_model("initial-exec")));
/* The process that the agent runs in: not the caller's own in a child of vfork() or _Fork(). */
extern int xcap_agent_pid;
/* There is no membarrier(), so each thread orders its own mark. */
extern bool xcap_marks_need_fence;

void xcap_marks_init(void);
/* Gives the calling thread a mark, if it can. */
struct xcap_mark *xcap_marks_claim(void);
/* After this, any thread that missed an earlier store of the caller's has a visible mark. */
void xcap_marks_synchronize(void);
/* The slots that other threads are inside. */
u32 xcap_marks_collect(void);
void xcap_marks_forked(void);

bool xcap_thread_is_gone(u32 tid);

#endif
