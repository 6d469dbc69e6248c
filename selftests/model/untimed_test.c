// SPDX-License-Identifier: GPL-2.0
/* The times that the collector gives to untimed records, against a plain walk through each gap. */
#include <string.h>

#include "lib/collect/untimed.h"
#include "lib/symbols/binaries.h"
#include "runtime/base/hash.h"

#undef min
#undef max
#undef ARRAY_SIZE
#include "kselftest_harness.h"

#define SLOTS (XCAP_CHUNK_MAX / sizeof(struct xcap_record))
#define CHUNKS 3000
#define BEFORE 100
#define AFTER 1000000

static struct xcap_record records[SLOTS];
static u32 wanted[SLOTS];

static struct xcap_record untimed(bool is_entry, u64 probe)
{
	u32 kind = XCAP_RECORD_UNTIMED_ENTER + 2 * (probe % 3) + !is_entry;

	return (struct xcap_record){ .word = XCAP_RECORD_WORD(kind, 0x401000) };
}

/* Works out the times from `first` to before `end`, which are all untimed. */
static void walk_gap(size_t first, size_t end, u32 earlier, u32 later)
{
	size_t shallowest = first;
	int depth = 0, least = 0;

	for (size_t i = first; i < end; i++) {
		depth += xcap_record_is_exit(xcap_record_as_timed(records[i].word)) ? -1 : 1;
		if (depth <= least) {
			least = depth;
			shallowest = i + 1;
		}
	}
	for (size_t i = first; i < end; i++)
		wanted[i] = i < shallowest ? earlier : later;
}

static size_t count_wrong_times(size_t count)
{
	struct xcap_untimed_bounds bounds = { .before = BEFORE, .after = AFTER };
	size_t first = 0, wrong = 0;
	u32 earlier = BEFORE;

	for (size_t i = 0; i < count; i++) {
		if (xcap_record_is_untimed(records[i].word))
			continue;
		walk_gap(first, i, earlier, records[i].time);
		wanted[i] = records[i].time;
		earlier = records[i].time;
		first = i + 1;
	}
	walk_gap(first, count, earlier, AFTER);
	xcap_untimed_fill_in(records, count, &bounds);
	for (size_t i = 0; i < count; i++)
		wrong += records[i].time != wanted[i];
	return wrong;
}

TEST(the_time_goes_to_the_call_that_was_open_throughout)
{
	struct xcap_untimed_bounds bounds = { 0 };

	records[0] = (struct xcap_record){ 100, 0, XCAP_RECORD_WORD(XCAP_RECORD_ENTER, 1) };
	records[1] = untimed(true, 0);
	records[2] = untimed(false, 0);
	records[3] = untimed(true, 0);
	records[4] = (struct xcap_record){ 900, 0, XCAP_RECORD_WORD(XCAP_RECORD_ENTER, 1) };
	xcap_untimed_fill_in(records, 5, &bounds);
	EXPECT_EQ(100, records[1].time);
	EXPECT_EQ(100, records[2].time);
	EXPECT_EQ(900, records[3].time);
	EXPECT_EQ(900, bounds.before);
}

TEST(a_time_that_may_have_another_high_half_is_left_for_the_decoder)
{
	struct xcap_untimed_bounds bounds = { .before = BEFORE,
					      .after = 5ULL << 32,
					      .is_far = true };

	records[0] = untimed(false, 0);
	records[1] = untimed(true, 0);
	records[2] = (struct xcap_record){ 7, 3, XCAP_RECORD_WORD(XCAP_RECORD_BASE, 0) };
	records[3] = untimed(true, 0);
	xcap_untimed_fill_in(records, 4, &bounds);
	EXPECT_EQ(BEFORE, records[0].time);
	EXPECT_EQ(0, records[1].time);
	EXPECT_EQ(0, records[3].time);
	EXPECT_EQ(3ULL << 32 | 7, xcap_untimed_look_ahead(&records[1], &records[4], 0, &bounds));
	EXPECT_EQ(5ULL << 32, xcap_untimed_look_ahead(&records[3], &records[4], 0, &bounds));
}

TEST(a_whole_chunk_may_lead_in_one_direction)
{
	for (size_t i = 0; i < SLOTS; i++)
		records[i] = untimed(true, i);
	EXPECT_EQ(0, count_wrong_times(SLOTS));
	EXPECT_EQ(AFTER, records[0].time);
	for (size_t i = 0; i < SLOTS; i++)
		records[i] = untimed(false, i);
	EXPECT_EQ(0, count_wrong_times(SLOTS));
	EXPECT_EQ(BEFORE, records[SLOTS - 1].time);
}

TEST(gaps_of_any_length_and_shape)
{
	size_t wrong = 0;
	u64 seed = 0;

	for (int chunk = 0; chunk < CHUNKS; chunk++) {
		size_t count = xcap_hash(++seed) % (chunk % 2 ? SLOTS + 1 : 40);
		u64 usual_gap = 1ULL << chunk % 13;

		for (size_t i = 0; i < count; i++) {
			u64 random = xcap_hash(xcap_hash(++seed));

			records[i] = untimed(random >> 40 & 1, random >> 48);
			if (!(random % usual_gap))
				records[i] = (struct xcap_record){
					BEFORE + 1 + i, 0, xcap_record_as_timed(records[i].word)
				};
		}
		wrong += count_wrong_times(count);
	}
	EXPECT_EQ(0, wrong);
}

TEST_HARNESS_MAIN
