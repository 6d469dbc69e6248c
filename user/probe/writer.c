// SPDX-License-Identifier: MIT
#include <linux/prctl.h>

#include "control/clock.h"
#include "control/sys.h"
#include "probe/park.h"
#include "probe/process.h"
#include "probe/writer.h"

#define WRITERS_PER_BATCH 16
#define SUSPECTS_PER_ACQUIRE 8
/* Some milliseconds on either clock. */
#define NAME_TICKS (1ULL << 23)
/* The most that a change of author takes, with the base records that it may need. */
#define AUTHOR_SLOTS 12

/* A thread that leaves by a bare system call runs no destructor, and keeps its writer. */
static struct xcap_writer *take_from_dead_thread(struct xcap_unshared *state, u32 tid)
{
	for (int i = 0; i < SUSPECTS_PER_ACQUIRE; i++) {
		struct xcap_writer *writer =
			READ_ONCE(state->next_suspect) ?: load_acquire(state->writers);
		u32 owner;

		if (!writer)
			break;
		WRITE_ONCE(state->next_suspect, writer->next);
		owner = READ_ONCE(writer->owner);
		if (owner && xcap_sys(SYS_tgkill, state->pid, owner, 0) == -ESRCH &&
		    compare_swap(writer->owner, owner, tid))
			return writer;
	}
	return NULL;
}

static struct xcap_writer *add_batch(struct xcap_unshared *state, u32 tid)
{
	const size_t size = WRITERS_PER_BATCH * sizeof(struct xcap_writer);
	struct xcap_writer *batch = xcap_sys_alloc(size), *last;

	if (!batch)
		return NULL;
	xcap_sys(SYS_madvise, batch, size, MADV_WIPEONFORK);
	batch->owner = tid;
	for (last = batch; last < batch + WRITERS_PER_BATCH - 1; last++)
		last->next = last + 1;
	do {
		last->next = READ_ONCE(state->writers);
	} while (!compare_swap(state->writers, last->next, batch));
	return batch;
}

static struct xcap_writer *take_free(struct xcap_unshared *state, u32 tid, bool its_last)
{
	for (struct xcap_writer *writer = load_acquire(state->writers); writer;
	     writer = writer->next) {
		if (!READ_ONCE(writer->owner) &&
		    (!its_last || READ_ONCE(writer->author_tid) == tid) &&
		    compare_swap(writer->owner, 0, tid))
			return writer;
	}
	return NULL;
}

struct xcap_writer *xcap_writer_acquire(u32 tid)
{
	struct xcap_unshared *state = xcap_process.unshared;
	struct xcap_writer *writer;

	if (!READ_ONCE(state->pid))
		WRITE_ONCE(state->pid, xcap_sys(SYS_getpid));
	/* A thread may make calls after its last destructor. One writer keeps them in order. */
	writer = take_free(state, tid, true) ?: take_free(state, tid, false);
	return writer ?: take_from_dead_thread(state, tid) ?: add_batch(state, tid);
}

void xcap_writer_release(struct xcap_writer *writer)
{
	/* Its next owner, perhaps on another CPU, publishes what this one has written. */
	__asm__ volatile("sfence" ::: "memory");
	store_release(writer->owner, 0);
}

static bool has_capture(const struct xcap_writer *writer)
{
	return writer->link && writer->link->buffer.header;
}

static void seal_windows(struct xcap_writer *writer)
{
	xcap_window_seal(xcap_writer_window(writer), &writer->link->buffer);
	for (int i = 0; i < WRITER_WINDOWS; i++)
		xcap_window_settle(&writer->windows[i], &writer->link->buffer, false);
}

void xcap_writer_flush(struct xcap_writer *writer)
{
	if (has_capture(writer))
		seal_windows(writer);
}

void xcap_writer_set_link(struct xcap_writer *writer, struct xcap_link *link)
{
	bool interrupted = false;

	if (link == writer->link) {
		if (link)
			xcap_link_put(link);
		return;
	}
	xcap_writer_flush(writer);
	for (int i = 0; i < WRITER_WINDOWS; i++) {
		interrupted |= writer->windows[i].held_cursor != 0;
		writer->windows[i].held_cursor = 0;
	}
	/* A probe that may yet store its record needs those addresses for good. */
	if (writer->link && !interrupted)
		xcap_link_put(writer->link);

	writer->link = link;
	writer->lost = 0;
	writer->gap = false;
	writer->author_tid = 0;
	xcap_zero(&writer->budget, sizeof(writer->budget));
	if (has_capture(writer))
		writer->claimant = (struct xcap_claimant){
			.writer = xcap_buffer_new_serial(&link->buffer),
			.process = link->process,
			.pid = link->foreign ? 0 : xcap_process.unshared->pid,
		};
}

void xcap_writer_set_generation(struct xcap_writer *writer, u32 generation)
{
	writer->generation = generation;
	xcap_writer_window(writer)->generation = generation;
}

void xcap_writer_read_name(struct xcap_writer *writer)
{
	xcap_sys(SYS_prctl, PR_GET_NAME, writer->author.name);
}

static bool put_in_window(struct xcap_writer *writer, const struct xcap_entry *entry)
{
	return xcap_window_put(xcap_writer_window(writer), writer->link->buffer.clock,
			       writer->generation, entry);
}

static void put_plain(struct xcap_writer *writer, u32 kind, u32 arg, u64 data, u64 sp)
{
	put_in_window(writer, &(struct xcap_entry){
				      .word = XCAP_RECORD_WORD(kind, data), .arg = arg, .sp = sp });
}

static struct xcap_entry name_entry(u32 tid, u32 pid, const char *name, u64 sp)
{
	return (struct xcap_entry){ XCAP_RECORD_WORD(XCAP_RECORD_NAME, pid), tid, XCAP_NAME_MAX, sp,
				    name };
}

void xcap_writer_put_name(struct xcap_writer *writer, u32 tid, const char *name, u64 sp)
{
	struct xcap_entry entry = name_entry(tid, writer->author.pid, name, sp);

	xcap_writer_put(writer, &entry);
}

void xcap_writer_announce(struct xcap_writer *writer, u64 sp)
{
	struct xcap_window *window = xcap_writer_window(writer);
	struct xcap_author *author = &writer->author;
	struct xcap_entry name = name_entry(author->tid, author->pid, author->name, sp);

	if (!window->cursor ||
	    window->end - window->cursor < AUTHOR_SLOTS * sizeof(struct xcap_record)) {
		seal_windows(writer);
		return;
	}
	put_plain(writer, XCAP_RECORD_THREAD, author->tid, author->flags, sp);
	put_in_window(writer, &name);
	put_plain(writer, XCAP_RECORD_STACK, author->stack_kib, author->stack_top, sp);
	put_plain(writer, XCAP_RECORD_SIGNAL_STACK, author->signal_stack_size,
		  author->signal_stack_top, sp);
	author->flags &= ~XCAP_THREAD_NEW;
}

/* Moves on from a held window. Only if none is free does it give up on the next one's probe. */
static void choose_window(struct xcap_writer *writer)
{
	for (int i = 0; i < WRITER_WINDOWS; i++) {
		if (!xcap_writer_window(writer)->held_cursor)
			return;
		writer->current = (writer->current + 1) % WRITER_WINDOWS;
	}
	writer->current = (writer->current + 1) % WRITER_WINDOWS;
	xcap_window_settle(xcap_writer_window(writer), &writer->link->buffer, true);
}

static bool refill(struct xcap_writer *writer, u64 sp)
{
	const struct xcap_buffer *buffer = &writer->link->buffer;
	u64 now;
	int chunk;

	xcap_park_review(writer);
	seal_windows(writer);
	choose_window(writer);
	now = xcap_clock_ticks(buffer->clock);
	chunk = xcap_chunk_claim(buffer, &writer->claimant, now);
	if (chunk < 0)
		return false;
	xcap_window_open(xcap_writer_window(writer), buffer, chunk, writer->generation);

	if (now - writer->named_at > NAME_TICKS) {
		writer->named_at = now;
		xcap_writer_read_name(writer);
	}
	xcap_writer_announce(writer, sp);
	if (writer->gap)
		put_plain(writer, XCAP_RECORD_GAP, 0, writer->lost, sp);
	writer->lost = 0;
	writer->gap = false;
	xcap_park_serve(writer, sp);
	return true;
}

void xcap_writer_count_lost(struct xcap_writer *writer, u32 events)
{
	while (has_capture(writer) && events--)
		xcap_chunk_count_loss(&writer->link->buffer, writer->claimant.writer);
}

static void count_loss(struct xcap_writer *writer, u64 word)
{
	u32 kind = XCAP_RECORD_KIND(word);

	/* Without one of these the frames that follow would be misplaced. */
	writer->gap |= kind >= XCAP_RECORD_JUMP && kind <= XCAP_RECORD_FIBER;
	if (!xcap_record_is_event(word))
		return;
	writer->gap = true;
	writer->lost++;
	xcap_writer_count_lost(writer, 1);
}

bool xcap_writer_put(struct xcap_writer *writer, const struct xcap_entry *entry)
{
	if (put_in_window(writer, entry) ||
	    (refill(writer, entry->sp) && put_in_window(writer, entry)))
		return true;
	count_loss(writer, entry->word);
	return false;
}

bool xcap_writer_starving(struct xcap_writer *writer, u32 generation, u64 word)
{
	if (!writer->gap || xcap_writer_window(writer)->cursor ||
	    !xcap_link_is_fresh(writer->link, generation) ||
	    xcap_chunk_available(&writer->link->buffer))
		return false;
	count_loss(writer, word);
	return true;
}
