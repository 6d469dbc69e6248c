// SPDX-License-Identifier: MIT
/*
 * A slice does not hold a call's record as it is. It lists each distinct step once: an entry or
 * exit at some site, with its change of the stack pointer. An event is then the number of a step,
 * its "code", and a delay since the thread's last event. Consecutive events of one thread form a
 * run. Steps that are not calls, such as a longjmp or a thread's end, are called markers here.
 *
 * Nearly all records are calls whose step is in the slice already, and known_calls.c handles those.
 * This file is the slow path.
 */
#include "lib/collect/known_calls.h"
#include "lib/collect/known_values.h"
#include "lib/collect/runs.h"
#include "runtime/buffer/chunk.h"

#define MARKER_CONTEXT UINT64_MAX

/*
 * Returns the run to which the thread's event at `time` is appended. It begins a new one if another
 * thread has come between, or if the delay would not fit in 32 bits.
 */
static struct xcap_run *open_run(struct xcap_decoder *decoder, struct xcap_producer_thread *thread,
				 u64 time)
{
	struct xcap_slice *slice = &decoder->slice;

	time = max(time, thread->last_time);
	if (thread->slice != decoder->slices || thread->run != slice->runs.count - 1 ||
	    time - thread->last_time > UINT32_MAX) {
		thread->slice = decoder->slices;
		thread->run = slice->runs.count;
		thread->last_time = time;
		decoder->run_sp = 0;
		*xcap_array_add(&slice->runs) =
			(struct xcap_run){ thread->identity, time, slice->codes.count };
	}
	return xcap_array_last(&slice->runs);
}

static u32 add_call_step(const struct xcap_decoding *work, struct xcap_step_entry key, size_t epoch)
{
	struct xcap_producers *producers = &work->decoder->producers;
	struct xcap_names *names = producers->binaries.names;
	struct xcap_step step = {
		.sp_change = key.detail,
		.value = xcap_producer_site(producers, work->producer, epoch,
					    xcap_record_as_timed(key.word)),
		.kind = xcap_record_is_exit(key.word) ? XCAP_STEP_EXIT : XCAP_STEP_ENTER,
	};

	if (xcap_record_is_untimed(key.word))
		xcap_names_add_untimed(names, xcap_names_site(names, step.value)->function);
	return xcap_decoder_add_step(work->decoder, key, step);
}

void xcap_runs_take_calls(const struct xcap_decoding *work, u64 ticks, u64 limit)
{
	struct xcap_decoder *decoder = work->decoder;
	struct xcap_stream *stream = work->stream;
	struct xcap_slice *slice = &decoder->slice;
	const struct xcap_record *record = stream->next;
	u64 time = xcap_timescale_ns(&decoder->scale, ticks), sp = stream->sp_high | record->arg;
	struct xcap_run *run = open_run(decoder, work->thread, time);
	size_t count = 1, at_hand = stream->end - record;
	struct xcap_step_entry key = { record->word, sp - decoder->run_sp };
	const struct xcap_step_entry *entry;
	struct xcap_stretch stretch;
	u64 line_end;

	stretch.epoch = xcap_producer_epoch(work->producer,
					    xcap_stream_module_ticks(stream, record->word, ticks),
					    &stretch.until);
	stretch.slope = xcap_timescale_line(&decoder->scale, ticks, &line_end)->slope;
	limit = min(limit, line_end);
	stretch.until = min(stretch.until, limit);
	stretch.context =
		xcap_step_table_context(&decoder->steps,
					(u64)work->producer->serial << 32 | stretch.epoch);
	key.context = stretch.context;
	entry = xcap_step_table_find(&decoder->steps, key.word, key.detail, key.context);
	key.code = entry->context == key.context ? entry->code :
						   add_call_step(work, key, stretch.epoch);

	xcap_array_reserve(&slice->codes, slice->codes.count + at_hand);
	xcap_array_reserve(&slice->delays, slice->codes.count + at_hand);
	slice->delays.at[slice->codes.count] = time - min(time, work->thread->last_time);
	slice->codes.at[slice->codes.count++] = key.code;
	decoder->run_sp = sp;
	if (time >= work->thread->last_time) {
		work->thread->last_time = time;
		if (stretch.slope < XCAP_KNOWN_SLOPE_MAX && at_hand > 1 && ticks < stretch.until)
			count += xcap_known_calls_take(work, &stretch, record + 1, at_hand - 1);
	}

	stream->next += count;
	run->count += count;
	slice->codes.count += count - 1;
	slice->delays.count += count;
	slice->tallies[xcap_record_is_exit(record->word) ? XCAP_TALLY_EXIT : XCAP_TALLY_ENTER]++;
}

static u32 marker_code(struct xcap_decoder *decoder, struct xcap_step step)
{
	struct xcap_step_entry key = { XCAP_RECORD_WORD(step.kind, step.value), step.size,
				       xcap_step_table_context(&decoder->steps, MARKER_CONTEXT) };
	const struct xcap_step_entry *entry;

	if (step.kind == XCAP_STEP_FIBER) {
		step.sp_change -= decoder->run_sp;
		decoder->run_sp += step.sp_change;
		key.detail = step.sp_change;
	}
	entry = xcap_step_table_find(&decoder->steps, key.word, key.detail, key.context);
	return entry->context == key.context ? entry->code :
					       xcap_decoder_add_step(decoder, key, step);
}

void xcap_runs_add_marker(struct xcap_decoder *decoder, struct xcap_producer_thread *thread,
			  u64 time, struct xcap_step step)
{
	struct xcap_run *run = open_run(decoder, thread, time);
	u32 code = xcap_step_is_value(&step) ? xcap_known_values_code(decoder, step) :
					       marker_code(decoder, step);

	time = max(time, thread->last_time);
	*xcap_array_add(&decoder->slice.codes) = code;
	*xcap_array_add(&decoder->slice.delays) = time - thread->last_time;
	thread->last_time = time;
	run->count++;
}
