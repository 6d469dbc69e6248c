// SPDX-License-Identifier: MIT
/*
 * Records are taken in batches. The arithmetic is done in passes of its own, which have no branch,
 * so that the compiler can vectorize them. That leaves only the looking up of each step. A record
 * that is no call ends the loop there, as its word is not in the table under this context.
 *
 * Batches start small and grow, so that little is wasted where calls come only a few at a time.
 */
#include "arch/vector.h"
#include "lib/collect/known_calls.h"
#include "lib/collect/known_values.h"
#include "lib/collect/record_columns.h"

#define BATCH_MIN 16
#define BATCH_MAX 256UL

_Static_assert((KNOWN_SPAN_MAX * XCAP_KNOWN_SLOPE_MAX >> XCAP_SLOPE_SHIFT) <= INT32_MAX,
	       "known_ns_of() converts to a signed 32-bit number");
_Static_assert(XCAP_RECORD_ENTER & 1 && !(XCAP_RECORD_EXIT & 1), "see count_entries()");

/* The first three begin with the record before the batch. */
struct batch {
	u32 times[1 + BATCH_MAX];
	u32 ns[1 + BATCH_MAX];
	u32 sps[1 + BATCH_MAX];
	u32 lows[BATCH_MAX]; /* the halves of the words */
	u32 highs[BATCH_MAX];
	s32 sp_changes[BATCH_MAX];
	u32 offsets[BATCH_MAX]; /* in the step table */
};

/* Negative if the record is out of order, or its change of the stack pointer may not fit. */
static always_inline s32 unfitness(struct known_clock clock, const struct batch *batch, size_t i)
{
	return known_disorder(clock, batch->times[i] - clock.first,
			      batch->times[i + 1] - clock.first) |
	       (s32)(batch->sps[i + 1] ^ batch->sps[i]);
}

/* Fills in the batch and the delays. Returns how many of the records come before an unfit one. */
static vectorized size_t prepare(struct batch *restrict batch, u32 *restrict delays,
				 const struct xcap_record *restrict records, size_t count,
				 struct known_clock clock, struct xcap_step_hash hash)
{
	s32 any_unfit = 0;
	size_t fit = 0;

	batch->times[0] = records[-1].time;
	batch->ns[0] = known_ns_at(clock, &records[-1]);
	batch->sps[0] = records[-1].arg;
	split_records((struct record_columns){ batch->times + 1, batch->sps + 1, batch->lows,
					       batch->highs },
		      records, count);
	for (size_t i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): a vector's store has filled it in */
		batch->ns[i + 1] = known_ns_of(clock, batch->times[i + 1] - clock.first);
	}
	for (size_t i = 0; i < count; i++) {
		u32 folded_word = xcap_step_fold(batch->lows[i], batch->highs[i]);

		batch->sp_changes[i] = (s32)(batch->sps[i + 1] - batch->sps[i]);
		batch->offsets[i] = xcap_step_place(hash, folded_word, batch->sp_changes[i]) *
				    (u32)sizeof(struct xcap_step_entry);
		delays[i] = batch->ns[i + 1] - batch->ns[i];
		any_unfit |= unfitness(clock, batch, i);
	}
	if (any_unfit >= 0)
		return count;
	while (fit < count && unfitness(clock, batch, fit) >= 0)
		fit++;
	return fit;
}

static vectorized u32 count_entries(const struct batch *batch, size_t count)
{
	u32 entries = 0;

	for (size_t i = 0; i < count; i++)
		entries += batch->highs[i] >> (XCAP_KIND_SHIFT - 32) & 1;
	return entries;
}

/*
 * Being cold, it makes the compiler lay out its caller for the steps that are in their first place.
 */
static noinline __attribute__((cold)) const struct xcap_step_entry *
find_elsewhere(const struct xcap_step_table *table, u64 word, u64 detail, u32 context)
{
	return xcap_step_table_find(table, word, detail, context);
}

/* Fills in the codes, and returns how many of the records come before an unknown one. */
static noinline size_t look_up(const struct batch *batch, u32 *restrict codes,
			       const struct xcap_record *record, size_t count,
			       const struct xcap_step_table *table, u32 context)
{
	const char *entries = (const char *)table->entries;
	size_t i;

	for (i = 0; i < count; i++, record++) {
		const struct xcap_step_entry *entry = (const void *)(entries + batch->offsets[i]);
		u64 detail = (s64)batch->sp_changes[i];

		if (unlikely(!xcap_step_entry_is(entry, record->word, detail, context))) {
			entry = find_elsewhere(table, record->word, detail, context);
			if (entry->context != context)
				break;
		}
		codes[i] = entry->code;
	}
	return i;
}

static struct known_taken take_batches(struct xcap_decoder *decoder, struct known_clock clock,
				       u32 context, const struct xcap_record *records, size_t count)
{
	const struct xcap_step_hash hash = xcap_step_table_hash(&decoder->steps, context);
	u32 *codes = decoder->slice.codes.at + decoder->slice.codes.count;
	u32 *delays = decoder->slice.delays.at + decoder->slice.codes.count;
	size_t done = 0, entries = 0;
	struct batch batch;

	for (size_t size = BATCH_MIN; done < count; size = min(2 * size, BATCH_MAX)) {
		size_t wanted = min(size, count - done), got;

		got = prepare(&batch, delays + done, records + done, wanted, clock, hash);
		got = look_up(&batch, codes + done, records + done, got, &decoder->steps, context);
		entries += count_entries(&batch, got);
		done += got;
		if (got < size)
			break;
	}
	return (struct known_taken){ records + done - 1, done, entries };
}

size_t xcap_known_calls_take(const struct xcap_decoding *work, const struct xcap_stretch *stretch,
			     const struct xcap_record *records, size_t count)
{
	struct xcap_decoder *decoder = work->decoder;
	const u32 first = records[-1].time;
	const u64 reach =
		min(stretch->until - (work->stream->time_high | first), (u64)KNOWN_SPAN_MAX);
	const struct known_clock clock = { first, min(reach, (1ULL << 32) - first),
					   (double)stretch->slope / (1ULL << XCAP_SLOPE_SHIFT) };
	const struct known_taken taken =
		(decoder->args ? xcap_known_values_take :
				 take_batches)(decoder, clock, stretch->context, records, count);

	decoder->slice.tallies[XCAP_TALLY_ENTER] += taken.entries;
	decoder->slice.tallies[XCAP_TALLY_EXIT] += taken.records - taken.values - taken.entries;
	work->thread->last_time += known_ns_at(clock, taken.last);
	decoder->run_sp = work->stream->sp_high | taken.last->arg;
	return taken.records;
}
