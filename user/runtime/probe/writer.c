// SPDX-License-Identifier: MIT
/*
 * Moving from one chunk to the next.
 *
 * A busy thread does that thousands of times a second, and so must not block signals for it (see
 * signals.h). A refill is therefore a transaction. It closes the current window, prepares a spare
 * one in private, with a chunk that the collector can't see yet, and commits by one swap of
 * writer->current. A handler that interrupts it finds a closed window, and runs a refill of its
 * own. The interrupted one then fails to commit, and gives its chunk back.
 *
 * A window's `users` keeps it from being reused, or its capture from being unmapped, under such
 * interrupted work. If a handler jumps out, the count stays up until the writer runs out of
 * windows; then it takes back the one that it has not seen for longest. Another thread that works
 * on a window sets REMOTE_USER there, and only if it has no user.
 */
#include <linux/prctl.h>

#include "runtime/base/sys.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/probe/park.h"
#include "runtime/probe/park_search.h"
#include "runtime/probe/process.h"
#include "runtime/probe/untimed.h"
#include "runtime/probe/writer.h"

#define REMOTE_USER (1U << 31)
/* Some milliseconds on either clock. */
#define NAME_TICKS (1ULL << 23)
/* The most that a change of author takes, with the base records that it may need. */
#define AUTHOR_SLOTS 12

#define for_each_window(window, writer)                         \
	for (struct xcap_window * (window) = (writer)->windows; \
	     (window) < (writer)->windows + WRITER_WINDOWS; (window)++)

static struct xcap_link *link_of(const struct xcap_window *window)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);

	return buffer ? container_of(buffer, struct xcap_link, buffer) : NULL;
}

static void unuse(struct xcap_window *window)
{
	fetch_add(window->users, -1);
}

/* Returns the current window, which the caller must unuse(), or NULL. */
static struct xcap_window *use_current(struct xcap_writer *writer)
{
	struct xcap_window *window;

	while ((window = READ_ONCE(writer->current))) {
		fetch_add(window->users, 1);
		if (window == READ_ONCE(writer->current))
			break;
		unuse(window);
	}
	return window;
}

/* For a window in use: its link, if that is the writer's and no other thread is releasing it. */
static struct xcap_link *valid_link(const struct xcap_writer *writer,
				    const struct xcap_window *window)
{
	if (!window || (load_acquire(window->users) & REMOTE_USER) ||
	    window->link_serial != READ_ONCE(writer->link_serial))
		return NULL;
	return link_of(window);
}

static void set_window_link(struct xcap_window *window, struct xcap_link *link)
{
	struct xcap_link *old = link_of(window);

	if (link == old)
		return;
	if (link) {
		xcap_link_hold(link);
		window->link_serial = link->serial;
	}
	WRITE_ONCE(window->buffer, link ? &link->buffer : NULL);
	if (old)
		xcap_link_put(old);
}

static bool try_take(struct xcap_writer *writer, struct xcap_window *window)
{
	if (!compare_swap(window->users, 0, 1))
		return false;
	if (window != READ_ONCE(writer->current) && xcap_window_settle(window))
		return true;
	unuse(window);
	return false;
}

/* Returns a spare window, in use, or NULL. On the way it lets go of held chunks that are done. */
static struct xcap_window *take_spare(struct xcap_writer *writer)
{
	struct xcap_window *spare = NULL;

	for_each_window(window, writer) {
		if ((spare && !READ_ONCE(window->held_until)) || !try_take(writer, window))
			continue;
		if (spare)
			unuse(window);
		else
			spare = window;
	}
	return spare;
}

/* Only with signals blocked. */
static struct xcap_window *take_abandoned(struct xcap_writer *writer)
{
	struct xcap_window *oldest = NULL;
	u32 users;

	for_each_window(window, writer) {
		if (window != writer->current && !(READ_ONCE(window->users) & REMOTE_USER) &&
		    (!oldest || (s32)(window->age - oldest->age) < 0))
			oldest = window;
	}
	if (!oldest)
		return NULL;
	users = READ_ONCE(oldest->users);
	if ((users & REMOTE_USER) || !compare_swap(oldest->users, users, 1))
		return NULL;
	xcap_window_abandon(oldest);
	return oldest;
}

static void ready_window(struct xcap_writer *writer, struct xcap_window *window,
			 struct xcap_link *link)
{
	window->age = ++writer->windows_taken;
	window->cursor = WINDOW_CLOSED;
	window->fetchers = load_acquire(link->fetchers);
	set_window_link(window, link);
}

void xcap_writer_read_name(struct xcap_writer *writer)
{
	xcap_sys(SYS_prctl, PR_GET_NAME, writer->author.name);
}

static bool put_plain(struct xcap_window *window, u32 kind, u32 arg, u64 data, u64 sp)
{
	return xcap_window_put(window, window->generation,
			       &(struct xcap_entry){ .word = XCAP_RECORD_WORD(kind, data),
						     .arg = arg,
						     .sp = sp });
}

static struct xcap_entry name_entry(u32 tid, u32 pid, const char *name, u64 sp)
{
	return (struct xcap_entry){ XCAP_RECORD_WORD(XCAP_RECORD_NAME, pid), tid, XCAP_NAME_MAX, sp,
				    name };
}

/* What must be said exactly once is said with signals blocked. */
static bool has_one_time_flags(const struct xcap_writer *writer)
{
	return (writer->author.flags & XCAP_THREAD_NEW) || writer->adopted;
}

static void put_author(struct xcap_writer *writer, struct xcap_window *window, u64 sp)
{
	struct xcap_author *author = &writer->author;
	struct xcap_entry name = name_entry(author->tid, author->pid, author->name, sp);
	u32 flags = author->flags | (writer->adopted ? XCAP_THREAD_ADOPTS : 0);

	if (!put_plain(window, XCAP_RECORD_THREAD, author->tid, flags, sp))
		return;
	author->flags &= ~XCAP_THREAD_NEW;
	writer->adopted = false;
	xcap_window_put(window, window->generation, &name);
	put_plain(window, XCAP_RECORD_STACK, author->stack_kib, author->stack_top, sp);
	put_plain(window, XCAP_RECORD_SIGNAL_STACK, author->signal_stack_size,
		  author->signal_stack_top, sp);
}

static void put_gap(struct xcap_writer *writer, struct xcap_window *window, u64 sp)
{
	u64 lost;

	if (!READ_ONCE(writer->gap) || !__atomic_exchange_n(&writer->gap, false, __ATOMIC_RELAXED))
		return;
	lost = __atomic_exchange_n(&writer->lost, 0, __ATOMIC_RELAXED);
	if (put_plain(window, XCAP_RECORD_GAP, 0, lost, sp))
		return;
	fetch_add(writer->lost, lost);
	WRITE_ONCE(writer->gap, true);
}

/* Leaves the window closed if there is no chunk. */
static void prepare_window(struct xcap_writer *writer, struct xcap_window *window,
			   const struct xcap_buffer *buffer, u64 sp)
{
	u64 now = xcap_buffer_ticks(buffer);

	if (!xcap_chunk_reserve(buffer, &window->claimant, now, &window->chunk))
		return;
	xcap_window_open(window, writer->generation);
	if (now - writer->named_at > NAME_TICKS) {
		writer->named_at = now;
		xcap_writer_read_name(writer);
	}
	put_author(writer, window, sp);
}

/* Both windows are in use. `old` may be NULL. Returns whether `next` is now current and open. */
static bool commit(struct xcap_writer *writer, struct xcap_window *old, struct xcap_window *next,
		   const struct xcap_buffer *buffer, u64 sp)
{
	if (!compare_swap(writer->current, old, next)) {
		/* If a handler has forked and this is the child, the chunk is the parent's. */
		if (READ_ONCE(writer->owner))
			xcap_window_abandon(next);
		return false;
	}
	if (!xcap_window_is_open(next))
		return false;
	xcap_chunk_publish(buffer, next->chunk);
	put_gap(writer, next, sp);
	xcap_park_serve(next, &writer->budget, sp);
	return true;
}

static void choose_untimed(const struct xcap_window *window)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);
	u32 count, *lock = &xcap_process.unshared->choosing;
	const struct xcap_record *records = xcap_window_records(window, &count);

	if (!buffer || !count || !READ_ONCE(buffer->header->untimed_below) ||
	    window->untimed_key != window->generation + READ_ONCE(xcap_untimed_serial) ||
	    !compare_swap(*lock, 0, 1))
		return;
	xcap_untimed_review(buffer, records, count);
	store_release(*lock, 0);
}

static void close_window(struct xcap_writer *writer, struct xcap_window *window)
{
	choose_untimed(window);
	xcap_park_search(window, &writer->budget);
	xcap_window_close(window);
}

/* A revoked window's sequence of chunks goes on in another thread. */
static bool can_continue(const struct xcap_window *window)
{
	return READ_ONCE(window->cursor) == WINDOW_CLOSED;
}

static void refill_from(struct xcap_writer *writer, struct xcap_window *old, struct xcap_link *link,
			u64 sp)
{
	struct xcap_window *next;

	close_window(writer, old);
	next = can_continue(old) ? take_spare(writer) : NULL;
	if (!next)
		return;
	ready_window(writer, next, link);
	next->claimant = old->claimant;
	prepare_window(writer, next, &link->buffer, sp);
	commit(writer, old, next, &link->buffer, sp);
	unuse(next);
}

void xcap_writer_refill_if_simple(struct xcap_writer *writer, u32 generation, u64 sp)
{
	struct xcap_window *old = use_current(writer);
	struct xcap_link *link = valid_link(writer, old);

	if (link && writer->generation == generation && !has_one_time_flags(writer) &&
	    xcap_link_is_fresh(link, generation))
		refill_from(writer, old, link, sp);
	if (old)
		unuse(old);
}

static struct xcap_claimant new_claimant(const struct xcap_link *link)
{
	return (struct xcap_claimant){
		.writer = xcap_buffer_new_serial(&link->buffer),
		.process = link->process,
		.pid = link->foreign ? 0 : xcap_process.unshared->pid,
	};
}

/* As a simple refill, but it also starts a sequence of chunks, and takes back abandoned windows. */
static bool refill(struct xcap_writer *writer, u64 sp)
{
	struct xcap_window *old = use_current(writer), *next;
	struct xcap_link *link = writer->link;
	bool open = false;

	if (old)
		close_window(writer, old);
	next = take_spare(writer) ?: take_abandoned(writer);
	if (next) {
		ready_window(writer, next, link);
		next->claimant = old && old->link_serial == link->serial && can_continue(old) ?
					 old->claimant :
					 new_claimant(link);
		prepare_window(writer, next, &link->buffer, sp);
		open = commit(writer, old, next, &link->buffer, sp);
		unuse(next);
	}
	if (old)
		unuse(old);
	return open;
}

void xcap_writer_flush(struct xcap_writer *writer)
{
	struct xcap_window *window = use_current(writer);

	if (!window)
		return;
	xcap_window_close(window);
	unuse(window);
}

void xcap_writer_set_link(struct xcap_writer *writer, struct xcap_link *link, u32 generation)
{
	writer->generation = generation;
	if (link == writer->link && link->serial == writer->link_serial) {
		if (writer->current && writer->current->link_serial == link->serial)
			writer->current->generation = generation;
		if (writer->current && writer->current->fetchers != READ_ONCE(link->fetchers))
			xcap_writer_flush(writer);
		return;
	}
	xcap_writer_flush(writer);
	xcap_writer_release_links(writer, link);
	writer->link = link;
	writer->link_serial = link->serial;
	writer->lost = 0;
	writer->gap = false;
	writer->adopted = false;
	writer->author_tid = 0;
	xcap_zero(&writer->budget, sizeof(writer->budget));
}

/* A handler may have interrupted a refill between its swap and the publishing of its chunk. */
static struct xcap_window *published_window(struct xcap_writer *writer)
{
	struct xcap_window *window = writer->current;

	if (!window || !xcap_window_is_open(window))
		return NULL;
	xcap_chunk_publish(&writer->link->buffer, window->chunk);
	return window;
}

void xcap_writer_announce(struct xcap_writer *writer, u64 sp)
{
	struct xcap_window *window = published_window(writer);

	if (!window)
		return;
	if (window->committed != window->cursor ||
	    window->end - window->committed < AUTHOR_SLOTS * sizeof(struct xcap_record))
		xcap_writer_flush(writer);
	else
		put_author(writer, window, sp);
}

static void count_loss(struct xcap_writer *writer, const struct xcap_buffer *buffer, u64 word)
{
	u32 kind = XCAP_RECORD_KIND(word);

	/* Without one of these the frames that follow would be misplaced. */
	if (kind == XCAP_RECORD_JUMP || kind == XCAP_RECORD_NEW_STACK || kind == XCAP_RECORD_FIBER)
		WRITE_ONCE(writer->gap, true);
	if (!xcap_record_is_event(word))
		return;
	writer->lost++;
	WRITE_ONCE(writer->gap, true);
	xcap_chunk_count_loss(buffer, writer->owner, 1);
}

static bool put_in_current(struct xcap_writer *writer, const struct xcap_entry *entry)
{
	struct xcap_window *window = published_window(writer);

	if (!window)
		return false;
	put_gap(writer, window, entry->sp);
	return xcap_window_put(window, writer->generation, entry);
}

bool xcap_writer_put(struct xcap_writer *writer, const struct xcap_entry *entry)
{
	/* More than one refill is needed only if another thread takes the new chunk at once. */
	while (!put_in_current(writer, entry)) {
		if (!refill(writer, entry->sp)) {
			count_loss(writer, &writer->link->buffer, entry->word);
			return false;
		}
	}
	return true;
}

void xcap_writer_put_name(struct xcap_writer *writer, u32 tid, const char *name, u64 sp)
{
	struct xcap_entry entry = name_entry(tid, writer->author.pid, name, sp);

	xcap_writer_put(writer, &entry);
}

bool xcap_writer_drop_if_full(struct xcap_writer *writer, u32 generation, u64 word)
{
	struct xcap_window *window = use_current(writer);
	struct xcap_link *link = valid_link(writer, window);
	bool full = link && can_continue(window) && xcap_link_is_fresh(link, generation) &&
		    !xcap_chunk_available(&link->buffer);

	if (full)
		count_loss(writer, &link->buffer, word);
	if (window)
		unuse(window);
	return full;
}

bool xcap_writer_is_interrupted(const struct xcap_writer *writer)
{
	for (int i = 0; i < WRITER_WINDOWS; i++) {
		const struct xcap_window *window = &writer->windows[i];

		if ((READ_ONCE(window->users) & ~REMOTE_USER) ||
		    (window->held_until && window->held_until != window->committed) ||
		    (xcap_window_is_open(window) && window->committed != window->cursor))
			return true;
	}
	return false;
}

static bool lock_remote(struct xcap_window *window)
{
	return compare_swap(window->users, 0, REMOTE_USER);
}

static void unlock_remote(struct xcap_window *window)
{
	fetch_add(window->users, -REMOTE_USER);
}

static bool adopt_locked(struct xcap_writer *writer, struct xcap_window *theirs, const u32 *owner)
{
	struct xcap_window *ours;
	bool revoked;

	if (link_of(theirs) != writer->link || !xcap_window_is_open(theirs))
		return true;
	ours = take_spare(writer);
	if (!ours)
		return false;
	revoked = xcap_window_revoke(theirs, owner);
	if (revoked) {
		xcap_writer_flush(writer);
		ready_window(writer, ours, writer->link);
		xcap_window_take_over(ours, theirs, writer->generation);
		writer->adopted = true;
		WRITE_ONCE(writer->current, ours);
	}
	unuse(ours);
	return revoked;
}

bool xcap_writer_adopt_chunk(struct xcap_writer *writer, struct xcap_writer *holder)
{
	struct xcap_window *theirs = READ_ONCE(holder->current);
	bool done;

	if (!theirs)
		return true;
	if (!lock_remote(theirs))
		return false;
	done = adopt_locked(writer, theirs, &holder->owner);
	unlock_remote(theirs);
	return done;
}

static void release_link_locked(struct xcap_window *window, const u32 *owner)
{
	if (xcap_window_is_open(window) && xcap_window_revoke(window, owner))
		xcap_window_seal_revoked(window);
	/* In this order: an owner that has closed the window was its user before that. */
	if (!xcap_window_is_open(window) && load_acquire(window->users) == REMOTE_USER &&
	    xcap_window_settle(window))
		set_window_link(window, NULL);
}

void xcap_writer_release_links(struct xcap_writer *writer, const struct xcap_link *kept)
{
	for_each_window(window, writer) {
		if (!link_of(window) || link_of(window) == kept || !lock_remote(window))
			continue;
		if (link_of(window) && !xcap_link_is_current(link_of(window)))
			release_link_locked(window, &writer->owner);
		unlock_remote(window);
	}
}
