// SPDX-License-Identifier: MIT
/*
 * Each entry's site has a score, which its short calls raise and its long ones lower. A function
 * gets its turn only once its callees are cheap enough for it to be short too, so the choice
 * spreads upwards from the leaves.
 */
#include "runtime/base/sys.h"
#include "runtime/probe/pairing.h"
#include "runtime/probe/untimed.h"

#define SITES (UNTIMED_OFFSET_MASK / sizeof(u32) + 1)
#define SCORE_WANTED 100
/* A function is not chosen unless it has this many short calls for each long one. */
#define LONG_CALL_PENALTY 8
/* While searches find nothing, they are spread out, up to one in this many chunks. */
#define SPACING_MAX 16U
/* The key 0, which a thunk's exit has, belongs in place 0. So 0 can't mean empty there. */
#define NO_FIRST_KEY UINT32_MAX

const u32 *xcap_untimed_sites;
u32 xcap_untimed_serial;

static u32 keys[SITES];
static u64 table_capture; /* whose choice `keys` holds */

static struct {
	u32 spacing, chunks_passed;
	struct xcap_pairing pairing;
	u8 scores[SITES];
} search;

bool xcap_untimed_is_in_use(const struct xcap_buffer *buffer)
{
	return load_acquire(table_capture) == buffer->id;
}

static size_t place_of(const struct xcap_record *record)
{
	return (record->word & UNTIMED_OFFSET_MASK) / sizeof(u32);
}

/* Returns false if its place is taken, by this site or by another. */
static bool choose(const struct xcap_record *record)
{
	return !READ_ONCE(keys[place_of(record)]) &&
	       compare_swap(keys[place_of(record)], 0, (u32)record->word);
}

/* Returns whether it has chosen a site. */
static bool judge_call(const struct xcap_record *entry, const struct xcap_record *exit, u32 limit)
{
	u8 *score = &search.scores[place_of(entry)];

	/* A function may have many exits, and each is chosen when it is first seen. */
	if (xcap_record_is_untimed(entry->word))
		return !xcap_record_is_untimed(exit->word) && choose(exit);
	if (xcap_record_is_untimed(exit->word))
		return false;
	if (exit->time - entry->time >= limit) {
		*score -= min(*score, (u8)LONG_CALL_PENALTY);
		return false;
	}
	if (*score < SCORE_WANTED)
		++*score;
	if (*score < SCORE_WANTED || !choose(entry))
		return false;
	choose(exit);
	return true;
}

static bool search_chunk(const struct xcap_record *records, u32 count, u32 limit)
{
	bool has_chosen = false;

	search.pairing.depth = 0;
	for (const struct xcap_record *record = records; record < records + count; record++) {
		const struct xcap_record *entry = xcap_pairing_take(&search.pairing, record);

		has_chosen |= entry && judge_call(entry, record, limit);
	}
	return has_chosen;
}

static void clear(void)
{
	WRITE_ONCE(keys[0], NO_FIRST_KEY);
	/* The tables begin as zeroes, and writing those again would only fault in their pages. */
	if (!READ_ONCE(table_capture))
		return;
	xcap_zero(keys + 1, sizeof(keys) - sizeof(*keys));
	xcap_zero(search.scores, sizeof(search.scores));
	WRITE_ONCE(search.spacing, 0);
}

void xcap_untimed_review(const struct xcap_buffer *buffer, const struct xcap_record *records,
			 u32 count)
{
	if (table_capture != buffer->id) {
		clear();
		WRITE_ONCE(xcap_untimed_sites, keys);
		store_release(table_capture, buffer->id);
	}
	if (++search.chunks_passed < search.spacing)
		return;
	search.chunks_passed = 0;
	if (search_chunk(records, count, READ_ONCE(buffer->header->untimed_below)))
		search.spacing = 0;
	else
		search.spacing = min(search.spacing + 1, SPACING_MAX);
}

void xcap_untimed_forget(void)
{
	fetch_add(xcap_untimed_serial, 1);
	if (READ_ONCE(table_capture))
		clear();
}
