// SPDX-License-Identifier: MIT
#include <time.h>

#include "arch/atomic.h"
#include "runtime/base/clock.h"
#include "runtime/base/sys.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/probe/fetch.h"
#include "runtime/probe/process.h"
#include "runtime/probe/untimed.h"
#include "runtime/probe/window.h"

#define SLOT sizeof(struct xcap_record)
/* No stack pointer has such a high half. */
#define NO_KEY UINT64_MAX
/* Handlers may come so often that only blocking them lets a record through. */
#define TRIES_MAX 4
/* In `committed`: the unfinished record does not count, and its probe is to write it again. */
#define CANCELLED (1ULL << 63)

/* The clock of one thread's CPU time, as pthread_getcpuclockid() makes it. */
#define THREAD_CPU_CLOCK(tid) ((clockid_t)(~(tid) << 3 | 6))
/* A thread that has run for this long has finished any one instruction. */
#define INSTRUCTION_NS_MAX (50 * NSEC_PER_USEC)

_Static_assert(offsetof(struct xcap_window, cursor) == WINDOW_CURSOR, "see probes.S");
_Static_assert(offsetof(struct xcap_window, key) == WINDOW_KEY_TIME, "see probes.S");
_Static_assert(offsetof(struct xcap_window, limit) == WINDOW_LIMIT, "see probes.S");
_Static_assert(offsetof(struct xcap_window, committed) == WINDOW_COMMITTED, "see probes.S");
_Static_assert(offsetof(struct xcap_window, non_events) == WINDOW_NON_EVENTS, "see probes.S");
_Static_assert(offsetof(struct xcap_window, fetchers) == WINDOW_FETCHERS, "see probes.S");
_Static_assert(offsetof(struct xcap_window, fetch_limit) == WINDOW_FETCH_LIMIT, "see probes.S");
_Static_assert(offsetof(struct xcap_window, untimed_limit) == WINDOW_UNTIMED_LIMIT, "see probes.S");
_Static_assert(offsetof(struct xcap_window, untimed_key) == WINDOW_UNTIMED_KEY, "see probes.S");

/* Step 3 of the protocol, which also sets the key if the record begins with a new base. */
static bool advance_cursor(struct xcap_window *window, u64 cursor, u64 key, u64 new_cursor,
			   u64 new_key)
{
	return xcap_arch_local_swap_pair(window, (struct xcap_word_pair){ cursor, key },
					 (struct xcap_word_pair){ new_cursor, new_key });
}

static u64 chunk_start(const struct xcap_buffer *buffer, u32 index)
{
	return (uintptr_t)xcap_buffer_records(buffer, index);
}

/*
 * Returns the limit that leads the fast path to what this capture needs. Untimed probes can outrun
 * the collector. Outside a ring, they then read the clock again, which makes a loss less likely.
 */
static u64 *choose_limit(struct xcap_window *window, const struct xcap_buffer *buffer)
{
	if (window->fetchers)
		return &window->fetch_limit;
	if (xcap_untimed_is_in_use(buffer) && !xcap_chunks_are_scarce(buffer))
		return &window->untimed_limit;
	return &window->limit;
}

static void open_at(struct xcap_window *window, u64 cursor, u64 non_events, u32 generation)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);

	/* A signal handler has forked, and this is the child. */
	if (!buffer)
		return;
	xcap_window_bar_fast_path(window);
	window->first = cursor;
	window->committed = cursor;
	window->key = NO_KEY;
	window->end = chunk_start(buffer, window->chunk.index) + buffer->geometry.chunk_size;
	window->non_events = non_events;
	window->generation = generation;
	window->untimed_key = generation + load_acquire(xcap_untimed_serial);
	window->cursor = cursor;
	/* A listener sets its flag and then zeroes the limits, so one of the two sees the other. */
	__atomic_store_n(choose_limit(window, buffer),
			 buffer->clock == XCAP_CLOCK_TSC ? window->end : 0, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&xcap_has_call_listener, __ATOMIC_SEQ_CST))
		xcap_window_bar_fast_path(window);
}

void xcap_window_open(struct xcap_window *window, u32 generation)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);

	if (buffer)
		open_at(window, chunk_start(buffer, window->chunk.index), 0, generation);
}

void xcap_window_take_over(struct xcap_window *window, struct xcap_window *revoked, u32 generation)
{
	window->chunk = revoked->chunk;
	window->claimant = revoked->claimant;
	revoked->chunk.use = 0;
	open_at(window, revoked->committed, revoked->non_events, generation);
}

/* This reads shared memory, which another thread could unmap if the window had no user. */
static noinline u64 capture_ticks(struct xcap_window *window)
{
	const struct xcap_buffer *buffer;
	u64 ticks = 0;

	fetch_add(window->users, 1);
	buffer = READ_ONCE(window->buffer);
	if (buffer && xcap_window_is_open(window))
		ticks = xcap_buffer_ticks(buffer);
	fetch_add(window->users, -1);
	return ticks;
}

static bool put(struct xcap_window *window, u32 generation, const struct xcap_entry *entry)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);
	u64 slots, cursor, old_key, key, now;
	struct xcap_record *slot;
	int tries = 0;

	do {
		if (!buffer || tries++ == TRIES_MAX)
			return false;
		cursor = READ_ONCE(window->committed);
		barrier();
		if (!xcap_window_is_open(window) || READ_ONCE(window->generation) != generation)
			return false;
		old_key = READ_ONCE(window->key);
		now = buffer->clock == XCAP_CLOCK_TSC ? xcap_clock_ticks(XCAP_CLOCK_TSC) :
							capture_ticks(window);
		key = (entry->sp >> 32) << 32 | (u32)((now >> 32) + generation);
		/*
		 * The key follows the bare TSC, as in probes.S. A base gives the capture's ticks.
		 */
		if (buffer->clock == XCAP_CLOCK_TSC && key != old_key)
			now = capture_ticks(window);
		slots = (key != old_key) + 1 + xcap_text_slots(entry->text_size);
		if (cursor + slots * SLOT > READ_ONCE(window->end))
			return false;
	} while (!advance_cursor(window, cursor, old_key, cursor + slots * SLOT, key));

	/*
	 * No handler relies on the new key before its base is there, as none can write until then.
	 */
	slot = (struct xcap_record *)cursor;
	if (key != old_key)
		xcap_record_store(slot++, now, now >> 32,
				  XCAP_RECORD_WORD(XCAP_RECORD_BASE, entry->sp >> 32));
	xcap_record_store_text(slot, &(struct xcap_record){ now, entry->arg, entry->word },
			       entry->text, entry->text_size);
	xcap_arch_local_add(&window->non_events, slots - xcap_record_is_event(entry->word));
	return !xcap_arch_local_add(&window->committed, slots * SLOT);
}

/* Apart, so that only the calls with values need this much stack. */
static noinline bool put_with_values(struct xcap_window *window, u32 generation,
				     const struct xcap_entry *call,
				     const struct xcap_fetchers *fetchers,
				     const struct xcap_fetcher *fetcher)
{
	u8 text[FETCH_TEXT_MAX];
	struct xcap_entry entry = {
		.word = call->word + XCAP_RECORD_WORD(XCAP_FETCH_KIND_OFFSET, 0),
		.arg = call->arg,
		.sp = call->sp,
		.text = text,
	};

	if (!xcap_window_is_open(window) || READ_ONCE(window->generation) != generation)
		return false;
	entry.text_size = xcap_fetch(fetchers, fetcher, call->registers, text);
	return put(window, generation, &entry);
}

bool xcap_window_put(struct xcap_window *window, u32 generation, const struct xcap_entry *entry)
{
	const struct xcap_fetchers *fetchers = READ_ONCE(window->fetchers);
	const struct xcap_fetcher *fetcher =
		fetchers && entry->registers ? xcap_fetchers_find(fetchers, entry->registers) :
					       NULL;

	return fetcher ? put_with_values(window, generation, entry, fetchers, fetcher) :
			 put(window, generation, entry);
}

static void seal_finished(struct xcap_window *window, const struct xcap_buffer *buffer)
{
	u32 slots = (window->committed - chunk_start(buffer, window->chunk.index)) / SLOT;

	if (xcap_chunk_phase(buffer, window->chunk) == XCAP_CHUNK_OPEN)
		xcap_chunk_seal(buffer, window->chunk.index, slots,
				slots - min((u64)slots, window->non_events), XCAP_CHUNK_FULL);
	window->chunk.use = 0;
}

static bool is_stored(u64 from, u64 to)
{
	for (; from < to; from += SLOT) {
		if (!READ_ONCE(((const struct xcap_record *)from)->word))
			return false;
	}
	return true;
}

/*
 * A probe has been interrupted between steps 3 and 5. The collector may have read what it stored.
 */
static void seal_interrupted(struct xcap_window *window, const struct xcap_buffer *buffer,
			     u64 cursor)
{
	struct xcap_chunk_use chunk = window->chunk;
	const struct xcap_record *records = xcap_buffer_records(buffer, chunk.index);
	u64 end = window->committed;
	u32 slots;

	/* In the child of a handler that has forked, what was just read may have been wiped. */
	barrier();
	if (!READ_ONCE(window->buffer))
		return;
	if (is_stored(end, cursor))
		end = cursor;
	else
		window->committed |= CANCELLED;
	window->held_until = cursor | (window->committed & CANCELLED);
	/* The capture may have been detached meanwhile. The probe still needs its addresses. */
	if (xcap_chunk_phase(buffer, chunk) != XCAP_CHUNK_OPEN)
		return;
	slots = (const struct xcap_record *)end - records;
	xcap_chunk_seal(buffer, chunk.index, slots, xcap_records_events(records, slots),
			XCAP_CHUNK_HELD);
}

void xcap_window_close(struct xcap_window *window)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);
	u64 cursor;

	/* The swap fails that of any probe which has yet to take step 3, and decides who seals. */
	do {
		cursor = READ_ONCE(window->cursor);
		if (!buffer || cursor <= WINDOW_REVOKED)
			return;
	} while (!compare_swap(window->cursor, cursor, WINDOW_CLOSED));
	xcap_window_bar_fast_path(window);
	xcap_chunk_publish(buffer, window->chunk);
	if (window->committed == cursor)
		seal_finished(window, buffer);
	else
		seal_interrupted(window, buffer, cursor);
}

static void release_held(struct xcap_window *window)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);

	if (buffer)
		xcap_chunk_release(buffer, window->chunk);
	window->chunk.use = 0;
	window->held_until = 0;
}

bool xcap_window_settle(struct xcap_window *window)
{
	if (window->held_until && load_acquire(window->committed) == window->held_until)
		release_held(window);
	return !window->held_until;
}

void xcap_window_abandon(struct xcap_window *window)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);
	enum xcap_chunk_phase phase =
		buffer ? xcap_chunk_recover(buffer, &window->chunk) : XCAP_CHUNK_FREE;

	window->cursor = WINDOW_CLOSED;
	xcap_window_bar_fast_path(window);
	if (phase == XCAP_CHUNK_CLAIMED) {
		xcap_chunk_discard(buffer, window->chunk);
	} else if (phase == XCAP_CHUNK_OPEN) {
		struct xcap_chunk_contents found = xcap_chunk_survey(buffer, window->chunk.index);

		xcap_chunk_seal(buffer, window->chunk.index, found.slots, found.events,
				XCAP_CHUNK_FULL);
	}
	release_held(window);
}

/* Returns 0 for a thread that has ended. */
static u64 cpu_time(u32 tid)
{
	struct timespec time = { 0 };

	xcap_sys(SYS_clock_gettime, THREAD_CPU_CLOCK(tid), &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

/*
 * Returns once the instruction that the thread was in, if any, has taken effect: when it is off
 * the CPU, so that its clock stands still, or has run on. membarrier() would do the same, but a
 * seccomp filter may forbid it.
 */
static void wait_for_instruction(u32 tid)
{
	u64 first = cpu_time(tid), now = first, before;

	do {
		before = now;
		now = cpu_time(tid);
	} while (now != before && now - first < INSTRUCTION_NS_MAX);
}

/*
 * Changing the cursor fails step 3 of the owner's next probe, wherever it stands. But the owner's
 * swap is not locked. If it executes at this very moment, it may write the cursor back over the
 * mark, and so the mark counts only if it is still there after that instruction.
 */
bool xcap_window_revoke(struct xcap_window *window, const u32 *owner)
{
	u64 cursor = load_acquire(window->committed);
	u32 tid;

	if (!compare_swap(window->cursor, cursor, WINDOW_REVOKED))
		return false;
	tid = READ_ONCE(*owner);
	if (tid && tid != xcap_sys(SYS_gettid))
		wait_for_instruction(tid);
	return load_acquire(window->cursor) == WINDOW_REVOKED;
}

void xcap_window_seal_revoked(struct xcap_window *window)
{
	seal_finished(window, window->buffer);
}
