/* SPDX-License-Identifier: MIT */
/*
 * A writer is a sequence of chunks. It outlives its thread and goes on to the
 * next, so that a short thread costs a few records and not a chunk.
 *
 * But for xcap_writer_starving(), all of this runs with signals blocked.
 */
#ifndef XCAP_PROBE_WRITER_H
#define XCAP_PROBE_WRITER_H

#include "probe/budget.h"
#include "probe/link.h"
#include "probe/window.h"

/* All but one can be held. A probe that stays interrupted while they all fill is taken for dead. */
#define WRITER_WINDOWS 8

/* What the head of each chunk says, since a ring may have overwritten the chunks before. */
struct xcap_author {
	u32 tid;
	u32 pid;
	u32 flags; /* XCAP_THREAD_* */
	u32 stack_kib;
	u64 stack_top;
	u64 signal_stack_top;
	u32 signal_stack_size;
	char name[XCAP_NAME_MAX + 1];
};

struct xcap_writer {
	struct xcap_window windows[WRITER_WINDOWS];
	struct xcap_writer *next;
	struct xcap_link *link;
	struct xcap_claimant claimant;
	struct xcap_author author;
	struct xcap_budget budget;
	u64 lost; /* since the last chunk */
	u64 named_at;
	u32 owner;	/* a thread's id, or 0 */
	u32 author_tid; /* in its own namespace; not the owner's during vfork() */
	u32 current;
	u32 generation;
	bool gap; /* records are missing since the last chunk, if only some that are no events */
};

struct xcap_writer *xcap_writer_acquire(u32 tid);
void xcap_writer_release(struct xcap_writer *writer);
/* Takes over the caller's reference to `link`, which may be NULL. */
void xcap_writer_set_link(struct xcap_writer *writer, struct xcap_link *link);
void xcap_writer_set_generation(struct xcap_writer *writer, u32 generation);
/* Says in the open chunk, if there is one, that writer->author has changed. */
void xcap_writer_announce(struct xcap_writer *writer, u64 sp);
void xcap_writer_read_name(struct xcap_writer *writer);
/* Claims a chunk if need be. False if the entry was lost. */
bool xcap_writer_put(struct xcap_writer *writer, const struct xcap_entry *entry);
void xcap_writer_put_name(struct xcap_writer *writer, u32 tid, const char *name, u64 sp);
void xcap_writer_flush(struct xcap_writer *writer);
/* For whole calls that could not be written, and so leave no gap. */
void xcap_writer_count_lost(struct xcap_writer *writer, u32 events);

/* Whether it has no chunk and none is to be had. If so, it has counted the entry as lost. */
bool xcap_writer_starving(struct xcap_writer *writer, u32 generation, u64 word);

static inline struct xcap_window *xcap_writer_window(struct xcap_writer *writer)
{
	return &writer->windows[writer->current];
}

#endif
