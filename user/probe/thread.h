/* SPDX-License-Identifier: MIT */
/* The probes' slow path: all that a thread does when its window won't take a record. */
#ifndef XCAP_PROBE_THREAD_H
#define XCAP_PROBE_THREAD_H

#include "probe/writer.h"

/* Small, since dlopen() has little initial-exec TLS to give. */
struct xcap_thread {
	struct xcap_window *window; /* first, for probes.S; NULL sends it to the slow path */
	struct xcap_writer *writer;
	u64 capture_id; /* the capture that last heard of this thread */
	u64 fork_token; /* for a child to say where its parent stood */
	u64 vfork_sp;
	u32 tid;
	u32 missed; /* events of handlers that came while it was busy */
	u8 exit_rounds;
	u8 vforking; /* for how many more of the parent's events a child is expected */
	bool busy;
};

extern __thread struct xcap_thread xcap_thread __attribute__((tls_model("initial-exec")));

/* A note that a capture must have before an entry, and needs only once. */
struct xcap_preface {
	u32 *written_to; /* a link's serial */
	void (*write)(const struct xcap_link *link, void *data);
	void *data;
};

void xcap_thread_init(void);
/* Blocks all but those for the thread's own faults. Returns the mask to restore. */
u64 xcap_thread_block_signals(void);
void xcap_thread_restore_signals(u64 mask);
/* Returns false if no capture took the entry. Safe in signal handlers. */
bool xcap_thread_emit(const struct xcap_entry *entry);
bool xcap_thread_emit_after(const struct xcap_entry *entry, const struct xcap_preface *preface);
/* For probes.S. */
void xcap_thread_emit_call(u64 word, u64 sp);

void xcap_thread_before_vfork(u64 sp);
void xcap_thread_signal_stack_changed(u64 sp);
void xcap_thread_process_ends(void);

#define xcap_stack_pointer() ((u64)(uintptr_t)__builtin_frame_address(0))

#endif
