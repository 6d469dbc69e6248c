// SPDX-License-Identifier: MIT
#include "control/chunk.h"
#include "control/clock.h"
#include "control/sys.h"
#include "control/text.h"

#define RING_TRIES 256

/* Stores to write-combined memory are not ordered by a release alone. */
static void fence_payload(const struct xcap_buffer *buffer)
{
	if (xcap_buffer_write_combined(buffer))
		__asm__ volatile("sfence" ::: "memory");
}

/* The lowest first, so that the pages in use stay few and warm while the collector keeps up. */
static int take_recycled(const struct xcap_buffer *buffer)
{
	u64 *words = xcap_buffer_recycled(buffer);

	if (!READ_ONCE(buffer->header->recycled))
		return -1;
	for (u32 i = 0; i < buffer->geometry.chunk_count / 64; i++) {
		u64 word;

		while ((word = READ_ONCE(words[i]))) {
			if (!compare_swap(words[i], word, word & (word - 1)))
				continue;
			fetch_add(buffer->header->recycled, -1);
			return (int)i * 64 + __builtin_ctzll(word);
		}
	}
	return -1;
}

struct xcap_chunk_contents xcap_chunk_survey(const struct xcap_buffer *buffer, u32 index)
{
	const struct xcap_record *records = xcap_buffer_records(buffer, index);
	struct xcap_chunk_contents found = { xcap_buffer_chunk(buffer, index)->start_time };
	u64 time_high = 0;

	for (u32 i = 0; i < xcap_buffer_chunk_slots(buffer); i++) {
		u64 word = READ_ONCE(records[i].word);

		if (!word)
			continue;
		found.slots = i + 1;
		found.events += xcap_record_is_event(word);
		if (XCAP_RECORD_KIND(word) == XCAP_RECORD_BASE)
			time_high = (u64)records[i].arg << 32;
		if (XCAP_RECORD_KIND(word) != XCAP_RECORD_TEXT)
			found.end_time = max(found.end_time, (time_high | records[i].time) + 1);
	}
	return found;
}

/* A process that was killed leaves its chunks open, and a ring may have no collector to see it. */
static void seal_if_orphaned(const struct xcap_buffer *buffer, u64 ticket, u64 state)
{
	u32 count = buffer->geometry.chunk_count;
	struct xcap_chunk *chunk = xcap_buffer_chunk(buffer, ticket % count);
	const struct xcap_chunk *opposite = xcap_buffer_chunk(buffer, (ticket + count / 2) % count);
	struct xcap_chunk_contents found;

	if ((int)chunk->pid <= 0 || xcap_sys(SYS_kill, chunk->pid, 0) != -ESRCH)
		return;
	found = xcap_chunk_survey(buffer, ticket % count);
	chunk->slots = found.slots;
	chunk->events = found.events;
	chunk->end_time = found.end_time;
	/* It is as old as its last record, or a ring of nothing but orphans would have no room. */
	chunk->sealed_head = found.end_time <= opposite->start_time ? ticket - count / 2 : ticket;
	compare_swap(chunk->state, state, state - XCAP_STATE_PHASE(state) + XCAP_CHUNK_FULL);
}

void xcap_chunk_raise_horizon(const struct xcap_buffer *buffer, u64 time)
{
	u64 horizon;

	do {
		horizon = READ_ONCE(buffer->header->horizon);
	} while (horizon < time && !compare_swap(buffer->header->horizon, horizon, time));
}

static bool evict(const struct xcap_buffer *buffer, u64 ticket, bool sees_pids)
{
	struct xcap_chunk *chunk = xcap_buffer_chunk(buffer, ticket % buffer->geometry.chunk_count);
	u64 state = load_acquire(chunk->state);
	u32 phase = XCAP_STATE_PHASE(state);

	if (sees_pids && (phase == XCAP_CHUNK_OPEN || phase == XCAP_CHUNK_HELD)) {
		seal_if_orphaned(buffer, ticket, state);
		state = load_acquire(chunk->state);
	}
	/* A slow writer's chunk comes up just after it was sealed, and would take the newest. */
	if (XCAP_STATE_PHASE(state) != XCAP_CHUNK_FULL ||
	    (s64)(ticket - chunk->sealed_head) < buffer->geometry.chunk_count / 2)
		return false;
	if (!compare_swap(chunk->state, state,
			  XCAP_STATE(XCAP_STATE_USE(state) + 1, 0, XCAP_CHUNK_CLAIMED)))
		return false;
	if (chunk->events > XCAP_STATE_TAKEN(state)) {
		fetch_add(buffer->header->overwritten, chunk->events - XCAP_STATE_TAKEN(state));
		xcap_chunk_raise_horizon(buffer, chunk->end_time);
	}
	return true;
}

static bool fresh_chunks_left(const struct xcap_buffer *buffer)
{
	return READ_ONCE(buffer->header->head) < buffer->geometry.chunk_count;
}

bool xcap_chunk_available(const struct xcap_buffer *buffer)
{
	return (buffer->flags & XCAP_START_RING) || fresh_chunks_left(buffer) ||
	       ((buffer->flags & XCAP_START_DRAIN) && (s64)READ_ONCE(buffer->header->recycled) > 0);
}

void xcap_chunk_wipe(const struct xcap_buffer *buffer, u32 index)
{
	xcap_zero(xcap_buffer_records(buffer, index), buffer->geometry.chunk_size);
	fence_payload(buffer);
}

/* A ring's chunk has long left the cache. Streaming stores don't wait for it to come back. */
static void wipe_cold(const struct xcap_buffer *buffer, u32 index)
{
	struct xcap_record *slot = xcap_buffer_records(buffer, index);

	for (struct xcap_record *end = slot + xcap_buffer_chunk_slots(buffer); slot < end; slot++)
		__asm__ volatile("movnti %1, (%0); movnti %1, 8(%0)"
				 :
				 : "r"(slot), "r"(0UL)
				 : "memory");
	__asm__ volatile("sfence" ::: "memory");
}

/*
 * One call for all its pages, and an error where a store would get SIGBUS. Asked for reading,
 * tmpfs maps 16 pages with one fault, and makes them writable all the same.
 */
static bool populate(const struct xcap_buffer *buffer, u32 index)
{
	long err = buffer->in_module ? 0 :
				       xcap_sys(SYS_madvise, xcap_buffer_records(buffer, index),
						buffer->geometry.chunk_size, MADV_POPULATE_READ);

	return err != -EFAULT && err != -ENOMEM;
}

/* Returns a zeroed chunk, or -1. */
static int take(const struct xcap_buffer *buffer, bool sees_pids)
{
	bool ring = buffer->flags & XCAP_START_RING;
	int index = buffer->flags & XCAP_START_DRAIN ? take_recycled(buffer) : -1;

	for (int try = 0; index < 0 && try < RING_TRIES && (ring || fresh_chunks_left(buffer));
	     try++) {
		u64 ticket = fetch_add(buffer->header->head, 1);

		if (ticket < buffer->geometry.chunk_count) {
			index = populate(buffer, ticket) ? (int)ticket : -1;
		} else if (ring && evict(buffer, ticket, sees_pids)) {
			index = (int)(ticket % buffer->geometry.chunk_count);
			wipe_cold(buffer, index);
		}
	}
	return index;
}

int xcap_chunk_claim(const struct xcap_buffer *buffer, struct xcap_claimant *claimant, u64 now)
{
	int index = take(buffer, claimant->pid);
	struct xcap_chunk *chunk;

	if (index < 0)
		return -1;
	chunk = xcap_buffer_chunk(buffer, index);
	chunk->writer = claimant->writer;
	chunk->sequence = claimant->sequence++;
	chunk->start_time = now;
	chunk->process = claimant->process;
	chunk->pid = claimant->pid;
	/* Whoever sees the chunk open sees it described. */
	store_release(chunk->state,
		      XCAP_STATE(XCAP_STATE_USE(READ_ONCE(chunk->state)) + 1, 0, XCAP_CHUNK_OPEN));
	return index;
}

void xcap_chunk_seal(const struct xcap_buffer *buffer, u32 index, u32 slots, u32 events,
		     enum xcap_chunk_phase phase)
{
	struct xcap_chunk *chunk = xcap_buffer_chunk(buffer, index);

	chunk->slots = slots;
	chunk->events = events;
	chunk->end_time = xcap_clock_ticks(buffer->clock);
	chunk->sealed_head = READ_ONCE(buffer->header->head);
	/* Whoever sees it sealed must see its records. An add, as a collector may change TAKEN. */
	fence_payload(buffer);
	fetch_add(chunk->state, phase - XCAP_CHUNK_OPEN);
}

void xcap_chunk_release(const struct xcap_buffer *buffer, u32 index, u32 events)
{
	struct xcap_chunk *chunk = xcap_buffer_chunk(buffer, index);

	chunk->events = events;
	fence_payload(buffer);
	fetch_add(chunk->state, XCAP_CHUNK_FULL - XCAP_CHUNK_HELD);
}

void xcap_chunk_count_loss(const struct xcap_buffer *buffer, u64 writer)
{
	struct xcap_header *header = buffer->header;

	if (xcap_buffer_stops_when_full(buffer) && !READ_ONCE(header->full_time))
		compare_swap(header->full_time, 0, xcap_clock_ticks(buffer->clock));
	fetch_add(header->lost[writer % XCAP_LOSS_STRIPES].events, 1);
}

void xcap_record_store_text(struct xcap_record *slot, const struct xcap_record *head,
			    const void *text, size_t size)
{
	struct xcap_record *next = slot + 1;

	for (size_t done = 0; done < size; done += XCAP_TEXT_PER_RECORD) {
		struct xcap_record part = { .word = XCAP_RECORD_WORD(XCAP_RECORD_TEXT, 0) };

		xcap_copy(&part, (const char *)text + done,
			  min(size - done, (size_t)XCAP_TEXT_PER_RECORD));
		xcap_record_store(next++, part.time, part.arg, part.word);
	}
	xcap_record_store(slot, head->time, head->arg, head->word);
}

size_t xcap_remark_init(struct xcap_remark *remark, u64 value, const char *text)
{
	size_t length = text ? xcap_text_length(text, XCAP_COMMENT_MAX) : 0;

	for (int back = 0; back < 3 && length + back == XCAP_COMMENT_MAX; back++)
		length -= (text[length] & 0xc0) == 0x80;
	xcap_zero(remark, sizeof(*remark));
	remark->value = value;
	xcap_copy(remark->text, text, length);
	return sizeof(remark->value) + length;
}
