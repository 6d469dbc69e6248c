// SPDX-License-Identifier: MIT
/*
 * Between two readings of the clock, calls may have begun and ended at any moment. The time goes to
 * the innermost call that was open for all of it, since only that one surely had it. So the records
 * up to the shallowest point get the earlier reading, and those after it the later one:
 *
 *	record	enter a	 enter b  exit b  | enter c  enter d
 *	clock	100	 -	  -	  | -	     900
 *	depth	1	 2	  1	  | 2	     3
 *	time	100	 100	  100	  | 900	     900	a has 800 of its own
 *
 * An untimed call's total is therefore too short, and what it lacks is its caller's.
 *
 * A record has room only for the low half of a time. If the later reading may have another high
 * half, as after a long sleep, the record is left with 0, and the decoder looks ahead for it.
 */
#include <endian.h>
#include <pthread.h>
#include <string.h>

#include "arch/vector.h"
#include "lib/collect/untimed.h"

#define SLOTS_MAX (XCAP_CHUNK_MAX / sizeof(struct xcap_record))
/* The depth is followed through this many records at once, by a table. */
#define GROUP 8
/*
 * A point's rank is its depth times this, less the number of records before it. So the least rank
 * is that of the last of the shallowest points, and one comparison finds it. The weight is a power
 * of two above any number of records, so that number can be read from the rank's low bits.
 */
#define DEPTH_WEIGHT (2 * (s32)SLOTS_MAX)

enum role {
	UNTIMED_EXIT,
	UNTIMED_ENTRY,
	OTHER
};

/* What a group of untimed records does to the rank, and the least rank that it passes through. */
struct group_effect {
	s32 change;
	s32 least;
};

/* Indexed by a bit for each record, which is set for an entry. */
static struct group_effect effects[1 << GROUP];
static pthread_once_t effects_once = PTHREAD_ONCE_INIT;

_Static_assert(XCAP_RECORD_UNTIMED_ENTER & 1 && !(XCAP_RECORD_UNTIMED_EXIT & 1),
	       "see find_roles()");

static void tabulate_effects(void)
{
	for (size_t entries = 0; entries < ARRAY_SIZE(effects); entries++) {
		struct group_effect *effect = &effects[entries];

		for (int i = 0; i < GROUP; i++) {
			effect->change += (entries >> i & 1 ? DEPTH_WEIGHT : -DEPTH_WEIGHT) - 1;
			effect->least = min(effect->least, effect->change);
		}
	}
}

static vectorized void find_roles(u8 *restrict roles, const struct xcap_record *restrict records,
				  size_t count)
{
	for (size_t i = 0; i < count; i++)
		roles[i] = xcap_record_is_untimed(records[i].word) ?
				   XCAP_RECORD_KIND(records[i].word) & 1 :
				   OTHER;
	/* This ends the last series, and lets a whole group be read there. */
	memset(roles + count, OTHER, GROUP);
}

/* The multiplication gathers the lowest bit of each byte in the top byte. */
static u8 entries_among(const u8 *roles)
{
	u64 bytes;

	memcpy(&bytes, roles, sizeof(bytes));
	return (le64toh(bytes) & 0x0101010101010101) * 0x0102040810204080 >> 56;
}

/* Takes a series of untimed records, and returns how many come before its shallowest point. */
static size_t find_shallowest(const u8 *roles, size_t count)
{
	s32 rank = 0, least = 0;
	size_t i;

	for (i = 0; i + GROUP <= count; i += GROUP) {
		const struct group_effect *effect = &effects[entries_among(roles + i)];

		least = min(least, rank + effect->least);
		rank += effect->change;
	}
	/* The last group is filled up with entries, which lead to no shallower point. */
	least = min(least,
		    rank + effects[(u8)(entries_among(roles + i) | ~0U << (count - i))].least);
	return -least & (DEPTH_WEIGHT - 1);
}

static void give_time(struct xcap_record *record, const struct xcap_record *end, u32 time)
{
#pragma GCC unroll 8
	for (; record < end; record++)
		record->time = time;
}

/*
 * Gives `time` to the untimed records that begin at *next, and moves *next past them. Returns the
 * first of them that comes after the shallowest point.
 */
static struct xcap_record *give_earlier(struct xcap_record **next, const u8 *roles, u32 time)
{
	struct xcap_record *first = *next;
	size_t count = (const u8 *)rawmemchr(roles, OTHER) - roles;

	*next += count;
	give_time(first, *next, time);
	return first + find_shallowest(roles, count);
}

static bool has_time(const struct xcap_record *record)
{
	return record->word && XCAP_RECORD_KIND(record->word) != XCAP_RECORD_TEXT;
}

static bool is_base(const struct xcap_record *record)
{
	return XCAP_RECORD_KIND(record->word) == XCAP_RECORD_BASE;
}

void xcap_untimed_fill_in(struct xcap_record *records, size_t count,
			  struct xcap_untimed_bounds *bounds)
{
	const struct xcap_record *end = records + count;
	struct xcap_record *next = records, *deeper;
	u8 roles[SLOTS_MAX + GROUP];

	pthread_once(&effects_once, tabulate_effects);
	find_roles(roles, records, count);
	deeper = give_earlier(&next, roles, bounds->before);
	while (next < end) {
		if (has_time(next)) {
			give_time(deeper, next, is_base(next) ? 0 : next->time);
			bounds->before = next->time;
		}
		next++;
		deeper = give_earlier(&next, roles + (next - records), bounds->before);
	}
	if (deeper == end || !bounds->after)
		return;
	if (!bounds->is_far)
		bounds->before = max(bounds->before, (u32)bounds->after);
	give_time(deeper, end, bounds->is_far ? 0 : bounds->before);
}

u64 xcap_untimed_look_ahead(const struct xcap_record *record, const struct xcap_record *end,
			    u64 time_high, const struct xcap_untimed_bounds *bounds)
{
	while (record < end && xcap_record_is_untimed(record->word))
		record++;
	if (record == end)
		return bounds->after;
	if (!has_time(record))
		return 0;
	return (is_base(record) ? (u64)record->arg << 32 : time_high) | record->time;
}
