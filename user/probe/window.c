// SPDX-License-Identifier: MIT
#include "control/clock.h"
#include "probe/listener.h"
#include "probe/window.h"

#define SLOT sizeof(struct xcap_record)
/* No stack pointer has such a high half. */
#define NO_KEY UINT64_MAX
/* Handlers may come so often that only blocking them lets a record through. */
#define TRIES_MAX 4

_Static_assert(offsetof(struct xcap_window, cursor) == WINDOW_CURSOR, "see probes.S");
_Static_assert(offsetof(struct xcap_window, key) == WINDOW_KEY_TIME, "see probes.S");
_Static_assert(offsetof(struct xcap_window, limit) == WINDOW_LIMIT, "see probes.S");
_Static_assert(offsetof(struct xcap_window, committed) == WINDOW_COMMITTED, "see probes.S");

/* One instruction each, and so whole as far as a signal handler can tell. */
static bool swap_cursor_and_key(struct xcap_window *window, u64 cursor, u64 key, u64 new_cursor,
				u64 new_key)
{
	bool swapped;

	__asm__ volatile("cmpxchg16b %1"
			 : "=@ccz"(swapped), "+m"(*window), "+a"(cursor), "+d"(key)
			 : "b"(new_cursor), "c"(new_key)
			 : "memory");
	return swapped;
}

#define local_add(place, value) \
	__asm__ volatile("addq %1, %0" : "+m"(place) : "r"((u64)(value)) : "memory")

void xcap_window_open(struct xcap_window *window, const struct xcap_buffer *buffer, u32 chunk,
		      u32 generation)
{
	u64 start = (uintptr_t)xcap_buffer_records(buffer, chunk);

	window->cursor = start;
	window->committed = start;
	window->key = NO_KEY;
	window->end = start + buffer->geometry.chunk_size;
	__atomic_store_n(&window->limit, buffer->clock == XCAP_CLOCK_TSC ? window->end : 0,
			 __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&xcap_calls_listener, __ATOMIC_SEQ_CST))
		WRITE_ONCE(window->limit, 0);
	window->quiet = 0;
	window->generation = generation;
	window->chunk = chunk;
}

bool xcap_window_put(struct xcap_window *window, enum xcap_clock clock, u32 generation,
		     const struct xcap_entry *entry)
{
	u64 slots, cursor, old_key, key, now;
	struct xcap_record *slot;
	int tries = 0;

	do {
		if (tries++ == TRIES_MAX)
			return false;
		cursor = READ_ONCE(window->cursor);
		barrier();
		if (!cursor || READ_ONCE(window->generation) != generation)
			return false;
		old_key = READ_ONCE(window->key);
		now = xcap_clock_ticks(clock);
		key = (entry->sp >> 32) << 32 | (u32)((now >> 32) + generation);
		slots = (key != old_key) + 1 + xcap_text_slots(entry->text_size);
		if (cursor + slots * SLOT > READ_ONCE(window->end))
			return false;
	} while (!swap_cursor_and_key(window, cursor, old_key, cursor + slots * SLOT,
				      key == old_key ? key : NO_KEY));

	slot = (struct xcap_record *)cursor;
	if (key != old_key) {
		xcap_record_store(slot++, now, now >> 32,
				  XCAP_RECORD_WORD(XCAP_RECORD_BASE, entry->sp >> 32));
		/* Only now may others rely on it, and only if no handler has written its own. */
		swap_cursor_and_key(window, cursor + slots * SLOT, NO_KEY, cursor + slots * SLOT,
				    key);
	}
	xcap_record_store_text(slot, &(struct xcap_record){ now, entry->arg, entry->word },
			       entry->text, entry->text_size);
	local_add(window->quiet, slots - xcap_record_is_event(entry->word));
	local_add(window->committed, slots * SLOT);
	return true;
}

static u32 slots_up_to(const struct xcap_window *window, const struct xcap_buffer *buffer, u64 at)
{
	return (at - (uintptr_t)xcap_buffer_records(buffer, window->chunk)) / SLOT;
}

static u32 events_written(const struct xcap_window *window, const struct xcap_buffer *buffer)
{
	u32 slots = slots_up_to(window, buffer, window->committed);

	return slots - min((u64)slots, window->quiet);
}

void xcap_window_seal(struct xcap_window *window, const struct xcap_buffer *buffer)
{
	u64 cursor = window->cursor;

	if (!cursor)
		return;
	/* This fails the swap of any probe that has been interrupted before it. */
	window->cursor = 0;
	window->limit = 0;
	window->held_cursor = window->committed == cursor ? 0 : cursor;
	xcap_chunk_seal(buffer, window->chunk, slots_up_to(window, buffer, cursor),
			events_written(window, buffer),
			window->held_cursor ? XCAP_CHUNK_HELD : XCAP_CHUNK_FULL);
}

void xcap_window_settle(struct xcap_window *window, const struct xcap_buffer *buffer, bool give_up)
{
	if (!window->held_cursor || (window->committed != window->held_cursor && !give_up))
		return;
	window->held_cursor = 0;
	xcap_chunk_release(buffer, window->chunk, events_written(window, buffer));
}
