// SPDX-License-Identifier: MIT
#include "lib/collect/authors.h"
#include "lib/collect/decoder.h"
#include "lib/collect/runs.h"
#include "lib/collect/span_events.h"
#include "lib/collect/system_events.h"
#include "lib/collect/value_events.h"
#include "runtime/buffer/chunk.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/buffer/fetch_table.h"

/* A time this far in the future can only come from a damaged record. */
#define GARBAGE_TICKS (1ULL << 33)

/* is_call() tests for a range, and xcap_record_is_exit() needs entries and exits to alternate. */
XCAP_ASSERT_FOLLOWS(EXIT, ENTER);
XCAP_ASSERT_FOLLOWS(CALLCAP_ENTER, EXIT);
XCAP_ASSERT_FOLLOWS(CALLCAP_EXIT, CALLCAP_ENTER);
XCAP_ASSERT_FOLLOWS(FASTCAP_ENTER, CALLCAP_EXIT);
XCAP_ASSERT_FOLLOWS(FASTCAP_EXIT, FASTCAP_ENTER);

/* is_repeat() indexes an array by these kinds. */
XCAP_ASSERT_FOLLOWS(SIGNAL_STACK, STACK);

/* take_marker() takes a step kind of 0 to mean that the record is no marker. */
_Static_assert(XCAP_STEP_ENTER == 0, "no marker's step kind may be 0");

void xcap_decoder_begin_slice(struct xcap_decoder *decoder)
{
	xcap_slice_clear(&decoder->slice);
	xcap_step_table_reset(&decoder->steps);
	decoder->slices++;
}

static bool is_call(u64 word)
{
	return XCAP_RECORD_KIND(xcap_record_as_timed(word)) - XCAP_RECORD_ENTER <=
	       XCAP_RECORD_FASTCAP_EXIT - XCAP_RECORD_ENTER;
}

static bool has_filters(const struct xcap_decoder *decoder)
{
	return decoder->parking && xcap_parking_filters(decoder->parking->settings);
}

static bool is_excluded(const struct xcap_decoding *work, u64 word, u64 ticks)
{
	struct xcap_decoder *decoder = work->decoder;

	return has_filters(decoder) &&
	       xcap_parking_excludes(decoder->parking, &decoder->producers, work->producer,
				     xcap_record_as_timed(word),
				     xcap_stream_module_ticks(work->stream, word, ticks),
				     xcap_timescale_ns(&decoder->scale, ticks));
}

/* Each chunk repeats the bounds of its thread's stacks. Returns whether they have not changed. */
static bool is_repeat(struct xcap_producer_thread *thread, const struct xcap_record *record)
{
	u64 *known = &thread->stack_words[XCAP_RECORD_KIND(record->word) - XCAP_RECORD_STACK];
	u64 seen = record->word ^ (u64)record->arg << 24;
	bool repeat = *known == seen;

	*known = seen;
	return repeat;
}

/* Returns false if the record is not a marker. */
static bool take_marker(struct xcap_decoding *work, const struct xcap_record *record, u64 ticks,
			u64 time)
{
	static const u8 step_of[] = {
		[XCAP_RECORD_GAP] = XCAP_STEP_GAP,
		[XCAP_RECORD_STACK] = XCAP_STEP_STACK,
		[XCAP_RECORD_SIGNAL_STACK] = XCAP_STEP_SIGNAL_STACK,
		[XCAP_RECORD_JUMP] = XCAP_STEP_JUMP,
		[XCAP_RECORD_NEW_STACK] = XCAP_STEP_NEW_STACK,
		[XCAP_RECORD_FIBER] = XCAP_STEP_FIBER,
		[XCAP_RECORD_FORK] = XCAP_STEP_FORK,
		[XCAP_RECORD_FORKED] = XCAP_STEP_FORKED,
	};
	u32 kind = XCAP_RECORD_KIND(record->word);
	struct xcap_step step = { .value = XCAP_RECORD_DATA(record->word), .size = record->arg };

	if (kind == XCAP_RECORD_PROCESS_END) {
		work->producer->ended = ticks;
		work->producer->said_end = true;
		return true;
	}
	if (kind == XCAP_RECORD_THREAD_END) {
		xcap_authors_end(work, work->thread, time);
		return true;
	}
	step.kind = kind < ARRAY_SIZE(step_of) ? step_of[kind] : 0;
	if (!step.kind)
		return false;
	if (step.kind == XCAP_STEP_FIBER)
		step = (struct xcap_step){ work->stream->sp_high | record->arg, step.value, 0,
					   step.kind };
	if ((kind != XCAP_RECORD_STACK && kind != XCAP_RECORD_SIGNAL_STACK) ||
	    !is_repeat(work->thread, record))
		xcap_runs_add_marker(work->decoder, work->thread, time, step);
	return true;
}

static bool is_in_future(const struct xcap_decoder *decoder, u64 ticks)
{
	/* The collector may have been stopped or suspended since it looked at the clock. */
	return ticks > decoder->now + GARBAGE_TICKS &&
	       (!xcap_buffer_running(decoder->buffer) ||
		ticks > xcap_buffer_ticks(decoder->buffer) + GARBAGE_TICKS);
}

static u64 ticks_of(const struct xcap_decoder *decoder, const struct xcap_stream *stream,
		    const struct xcap_record *record)
{
	u64 ticks;

	if (likely(record->time) || !xcap_record_is_untimed(record->word))
		return stream->time_high | record->time;
	ticks = xcap_untimed_look_ahead(record, stream->end, stream->time_high, &stream->bounds);
	return ticks && !is_in_future(decoder, ticks) ? ticks : stream->time_high;
}

/*
 * A base record gives the high halves of the times and stack pointers that follow. If its time is
 * impossible, the records up to the next base are counted as lost.
 */
static void take_base(const struct xcap_decoding *work, const struct xcap_record *record)
{
	struct xcap_stream *stream = work->stream;
	u64 ticks = (u64)record->arg << 32 | record->time;

	stream->has_base = !is_in_future(work->decoder, ticks) &&
			   !(work->producer && xcap_timescale_rejects(&work->decoder->scale,
								      stream->time_high, ticks));
	if (stream->has_base) {
		stream->base_ticks = ticks;
		stream->time_high = (u64)record->arg << 32;
	}
	stream->sp_high = record->word << 32;
	work->decoder->garbled += !stream->has_base;
}

/* Decodes any record but a call or a base. Returns the slots used, or 0 to wait for more text. */
static size_t take_other(struct xcap_decoding *work, const struct xcap_record *record, u64 ticks)
{
	u64 time = xcap_timescale_ns(&work->decoder->scale, ticks);
	u32 kind = XCAP_RECORD_KIND(record->word);

	if (kind == XCAP_RECORD_NAME || (xcap_record_has_details(kind) && !work->producer) ||
	    (kind >= XCAP_RECORD_COMMENT && kind <= XCAP_RECORD_COUNTER) ||
	    xcap_record_is_span(kind))
		return xcap_system_take_text(work, record, time);
	if (kind == XCAP_RECORD_THREAD && work->producer)
		xcap_authors_change(work, record->arg, record->word, time);
	else if ((kind == XCAP_RECORD_PAUSE || kind == XCAP_RECORD_RESUME) && work->producer)
		xcap_system_take_pause(work, record, time);
	else if (kind == XCAP_RECORD_PARKED && work->thread && work->decoder->parking)
		xcap_system_take_parked(work, record, time);
	else if (work->producer ? !work->thread || !take_marker(work, record, ticks, time) :
				  !xcap_system_take_kernel(work, record, time))
		work->decoder->garbled++;
	return 1;
}

bool xcap_decoder_take(struct xcap_decoder *decoder, struct xcap_stream *stream, u64 limit)
{
	struct xcap_decoding work = { .decoder = decoder, .stream = stream };

	if (stream->process && stream->next != stream->end) {
		work.producer = xcap_producers_get(&decoder->producers, stream->process);
		work.thread = xcap_map_find(&work.producer->threads, stream->author);
	}
	while (stream->next != stream->end) {
		const struct xcap_record *record = stream->next;
		u32 kind = XCAP_RECORD_KIND(record->word);
		u64 ticks = ticks_of(decoder, stream, record);
		size_t slots = 1;

		/*
		 * A longjmp out of a probe leaves an empty slot, or text with no record before it.
		 */
		if (!record->word || kind == XCAP_RECORD_TEXT) {
			stream->next++;
			continue;
		}
		if (kind == XCAP_RECORD_BASE) {
			take_base(&work, record);
		} else if (!stream->has_base) {
			decoder->garbled++;
		} else if (ticks >= limit || xcap_decoder_full(decoder) ||
			   xcap_authors_must_wait(&work, record, ticks)) {
			return false;
		} else if (is_call(record->word) && work.producer) {
			/* The process may go on making calls after it has recorded its end. */
			if (!work.thread)
				xcap_authors_begin(&work, stream->author, 0);
			if (is_excluded(&work, record->word, ticks))
				stream->next++;
			else
				xcap_runs_take_calls(&work, ticks, limit);
			continue;
		} else if (xcap_record_has_values(kind) && work.producer) {
			if (!work.thread)
				xcap_authors_begin(&work, stream->author, 0);
			if (has_filters(decoder))
				xcap_parking_match(decoder->parking, &decoder->producers,
						   work.producer,
						   xcap_record_without_values(record->word), ticks);
			slots = xcap_value_events_take(&work, record, ticks);
		} else {
			slots = take_other(&work, record, ticks);
		}
		if (!slots)
			break;
		stream->next += slots;
	}
	return true;
}

void xcap_decoder_free(struct xcap_decoder *decoder)
{
	xcap_slice_free(&decoder->slice);
	xcap_timescale_free(&decoder->scale);
	xcap_producers_free(&decoder->producers);
	xcap_map_free(&decoder->span_ids);
	xcap_notes_free(&decoder->notes);
	xcap_step_table_free(&decoder->steps);
	xcap_map_free(&decoder->span_names);
}
