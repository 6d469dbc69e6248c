// SPDX-License-Identifier: GPL-2.0
/*
 * A ring's chunk is zeroed before it is reused: by the collector that has read it, or else by its
 * next writer.
 */
#include <string.h>

#include "model/stage.h"
#include "runtime/buffer/chunk.h"

#undef min
#undef max
#undef ARRAY_SIZE
#include "kselftest_harness.h"

#define CHUNKS 64
#define SLOTS (STAGE_CHUNK_SIZE / sizeof(struct xcap_record))
#define EVENTS (SLOTS - 1)

FIXTURE(ring)
{
	struct stage stage;
	struct xcap_buffer *buffer;
	struct xcap_claimant claimant;
	u64 stale_slots; /* that writers have found in their new chunks */
};

FIXTURE_SETUP(ring)
{
	stage_ticks = 1000;
	stage_ticks_per_ns = 1;
	stage_init(&self->stage, CHUNKS, XCAP_START_RING);
	stage_attach(&self->stage, true);
	self->buffer = &self->stage.capture.buffer;
	self->claimant = (struct xcap_claimant){ .writer = 1, .process = 1 };
}

FIXTURE_TEARDOWN(ring)
{
	stage_finish(&self->stage);
	stage_free(&self->stage);
}

static u32 used_slots(const struct xcap_buffer *buffer, u32 index)
{
	const struct xcap_record *records = xcap_buffer_records(buffer, index), zero = { 0 };
	u32 used = 0;

	for (size_t i = 0; i < SLOTS; i++)
		used += memcmp(&records[i], &zero, sizeof(zero)) != 0;
	return used;
}

/* Returns the chunk's index, or -1. */
static int fill_chunk(FIXTURE_DATA(ring) * self, enum xcap_chunk_phase phase)
{
	int index = xcap_chunk_claim(self->buffer, &self->claimant, stage_ticks);
	struct xcap_record *records;

	if (index < 0)
		return index;
	self->stale_slots += used_slots(self->buffer, index);
	records = xcap_buffer_records(self->buffer, index);
	xcap_record_store(records, stage_ticks, 0, XCAP_RECORD_WORD(XCAP_RECORD_BASE, 0));
	for (size_t i = 1; i < SLOTS; i++)
		xcap_record_store(&records[i], ++stage_ticks, 0x1000,
				  XCAP_RECORD_WORD(i % 2 ? XCAP_RECORD_ENTER : XCAP_RECORD_EXIT,
						   1));
	if (phase != XCAP_CHUNK_OPEN)
		xcap_chunk_seal(self->buffer, index, SLOTS, EVENTS, phase);
	return index;
}

static void collect(FIXTURE_DATA(ring) * self)
{
	stage_ticks += NSEC_PER_MSEC;
	stage_collect(&self->stage, false);
}

static u64 events_collected(const FIXTURE_DATA(ring) * self)
{
	return xcap_tallies_sum(xcap_recorder_summary(&self->stage.recorder)->tallies);
}

TEST_F(ring, the_collector_zeroes_what_it_has_read)
{
	u64 left = 0;

	for (int i = 0; i < 3 * CHUNKS; i++) {
		ASSERT_EQ(i % CHUNKS, fill_chunk(self, XCAP_CHUNK_FULL));
		collect(self);
		left += used_slots(self->buffer, i % CHUNKS);
	}
	EXPECT_EQ(0, left);
	EXPECT_EQ(3 * CHUNKS * EVENTS, events_collected(self));
	EXPECT_EQ(0, self->buffer->header->overwritten);
}

TEST_F(ring, a_writer_does_not_zero_it_again)
{
	for (int i = 0; i < CHUNKS; i++)
		fill_chunk(self, XCAP_CHUNK_FULL);
	collect(self);
	xcap_buffer_records(self->buffer, 0)[1].time = 1;
	ASSERT_EQ(0, fill_chunk(self, XCAP_CHUNK_FULL));
	EXPECT_EQ(1, self->stale_slots);
}

TEST_F(ring, a_writer_zeroes_and_counts_what_was_not_read)
{
	for (int i = 0; i < CHUNKS / 4; i++)
		fill_chunk(self, XCAP_CHUNK_FULL);
	collect(self);
	for (int i = CHUNKS / 4; i < 3 * CHUNKS; i++)
		ASSERT_EQ(i % CHUNKS, fill_chunk(self, XCAP_CHUNK_FULL));
	collect(self);
	EXPECT_EQ(0, self->stale_slots);
	EXPECT_EQ((2 * CHUNKS - CHUNKS / 4) * EVENTS, self->buffer->header->overwritten);
	EXPECT_EQ((CHUNKS / 4 + CHUNKS) * EVENTS, events_collected(self));
}

TEST_F(ring, a_chunk_that_may_still_be_written_is_left_alone)
{
	struct xcap_chunk_use held = { .index = fill_chunk(self, XCAP_CHUNK_HELD) };
	int open = fill_chunk(self, XCAP_CHUNK_OPEN);

	collect(self);
	EXPECT_EQ(2 * EVENTS, events_collected(self));
	EXPECT_EQ(SLOTS, used_slots(self->buffer, held.index));
	EXPECT_EQ(SLOTS, used_slots(self->buffer, open));

	held.use = XCAP_STATE_USE(xcap_buffer_chunk(self->buffer, held.index)->state);
	xcap_chunk_release(self->buffer, held);
	collect(self);
	EXPECT_EQ(0, used_slots(self->buffer, held.index));
	EXPECT_EQ(SLOTS, used_slots(self->buffer, open));
}

TEST_HARNESS_MAIN
