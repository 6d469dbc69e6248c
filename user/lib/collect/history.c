// SPDX-License-Identifier: MIT
#include "lib/collect/history.h"
#include "lib/slow/slow.h"

/* Slices and runs count as this many events, so that many tiny slices still take bounded memory. */
#define SLICE_OVERHEAD 32
#define RUN_OVERHEAD 4
#define SEGMENTS 16
#define EXCERPTS_MAX 8

#define history_of(pointer) container_of(pointer, struct xcap_history, sink)

struct kept_slice {
	struct xcap_slice slice;
	struct xcap_typical_counts typical;
	u64 events_before;
};

struct xcap_segment {
	struct xcap_bytes checkpoint; /* empty at the start of the capture */
	XCAP_ARRAY(struct xcap_earlier_calls) earlier;
	XCAP_ARRAY(struct kept_slice) slices;
	u64 weight;
};

/* A slice's place in the history. */
struct position {
	const struct xcap_segment *segment;
	size_t slice;
};

u64 xcap_slice_weight(const struct xcap_slice *slice)
{
	return SLICE_OVERHEAD + slice->runs.count * RUN_OVERHEAD + slice->codes.count +
	       slice->system.count;
}

static void remove_segment(struct xcap_segments *segments, size_t index)
{
	struct xcap_segment *segment = &segments->at[index];

	xcap_array_for_each(kept, &segment->slices)
		xcap_slice_free(&kept->slice);
	xcap_array_free(&segment->slices);
	xcap_array_free(&segment->checkpoint);
	xcap_array_free(&segment->earlier);
	xcap_array_remove(segments, index, 1);
}

/*
 * Adds the calls of the slices from `first` to before `end`. Returns whether any were still
 * lacking.
 */
static bool count_typical(struct xcap_typical_counts *counts, const struct xcap_segment *segment,
			  size_t first, size_t end)
{
	bool helps = false;

	for (size_t i = first; i < end; i++) {
		for (int class = 0; class < XCAP_HISTORY_CLASSES; class ++) {
			u32 calls = segment->slices.at[i].typical.of[class];

			helps |= calls && counts->of[class] < XCAP_TYPICAL_CALLS;
			counts->of[class] = min(counts->of[class] + calls, (u32)XCAP_TYPICAL_CALLS);
		}
	}
	return helps;
}

static struct xcap_typical_counts typical_from(const struct xcap_history *history,
					       struct position from)
{
	struct xcap_typical_counts counts = { 0 };

	for (; from.segment <= xcap_array_last(&history->segments); from.segment++, from.slice = 0)
		count_typical(&counts, from.segment, from.slice, from.segment->slices.count);
	return counts;
}

/* The first segment becomes the newest excerpt. Then all excerpts go that are not needed. */
static void retire_segment(struct xcap_history *history)
{
	struct xcap_typical_counts counts =
		typical_from(history, (struct position){ history->segments.at + 1 });
	struct xcap_segments *excerpts = &history->excerpts;

	*xcap_array_add(excerpts) = *history->segments.at;
	xcap_array_remove(&history->segments, 0, 1);
	history->dropped = 0;
	for (size_t i = excerpts->count; i--;) {
		if (!count_typical(&counts, &excerpts->at[i], 0, excerpts->at[i].slices.count))
			remove_segment(excerpts, i);
	}
	if (excerpts->count > EXCERPTS_MAX)
		remove_segment(excerpts, 0);
}

/* Returns NULL if all slices are dropped. */
static const struct xcap_slice *oldest(const struct xcap_history *history)
{
	const struct xcap_segment *first = history->segments.at;

	return history->dropped < first->slices.count ? &first->slices.at[history->dropped].slice :
							NULL;
}

static void retire_if_dropped(struct xcap_history *history)
{
	if (!oldest(history) && history->segments.count > 1)
		retire_segment(history);
}

static void drop_oldest(struct xcap_history *history)
{
	history->weight -= xcap_slice_weight(oldest(history));
	history->dropped++;
	retire_if_dropped(history);
}

/* The newest slice always stays. */
void xcap_history_trim(struct xcap_history *history, u64 needed)
{
	while (history->weight > history->capacity &&
	       history->weight > xcap_slice_weight(oldest(history)) &&
	       (oldest(history)->end < needed || history->weight / 2 > history->capacity))
		drop_oldest(history);
}

static void begin_segment(struct xcap_history *history)
{
	struct xcap_segment *segment = xcap_array_add(&history->segments);

	xcap_replay_save(history->replay, &segment->checkpoint);
	for (u32 function = 0; function < history->entries.count; function++) {
		if (history->entries.at[function])
			*xcap_array_add(&segment->earlier) =
				(struct xcap_earlier_calls){ function,
							     history->entries.at[function] };
	}
}

static void add(struct xcap_sink *sink, const struct xcap_slice *slice)
{
	struct xcap_history *history = history_of(sink);
	struct xcap_segment *segment = xcap_array_last(&history->segments);
	struct kept_slice *kept;

	if (history->replay && segment->weight > history->capacity / SEGMENTS) {
		begin_segment(history);
		retire_if_dropped(history);
		segment = xcap_array_last(&history->segments);
	}
	kept = xcap_array_add(&segment->slices);
	xcap_slice_copy(&kept->slice, slice);
	kept->events_before = history->events;
	/* Its lost events count too, as the slices that come after it are not missing them. */
	history->events += xcap_tallies_sum(slice->tallies) + slice->lost + slice->kernel_lost;
	segment->weight += xcap_slice_weight(slice);
	history->weight += xcap_slice_weight(slice);
	if (!history->replay)
		return;
	history->typical = (struct xcap_typical_counts){ 0 };
	xcap_array_extend(&history->entries, history->names->functions.count);
	xcap_replay_slice(history->replay, slice);
	kept->typical = history->typical;
}

static void forget(struct xcap_sink *sink, u64 time)
{
	struct xcap_history *history = history_of(sink);

	history->has_gap = true;
	while (oldest(history) && oldest(history)->begin < time)
		drop_oldest(history);
}

void xcap_history_init(struct xcap_history *history, const struct xcap_names *names, u64 capacity,
		       struct xcap_visitor *visitor)
{
	*history = (struct xcap_history){ .sink = { add, forget },
					  .names = names,
					  .capacity = capacity };
	xcap_array_add(&history->segments);
	if (visitor)
		history->replay = xcap_replay_new(names, NULL, XCAP_FILTER_ALL, visitor);
}

u64 xcap_history_slice_at(const struct xcap_history *history, u64 time)
{
	for (size_t i = history->segments.count; i--;) {
		const struct xcap_segment *segment = &history->segments.at[i];
		size_t later = xcap_bisect(j, segment->slices.count,
					   segment->slices.at[j].slice.begin > time);

		if (later)
			return segment->slices.at[later - 1].slice.begin;
	}
	return 0;
}

/* It is just past the last slice if none begins that late. */
static struct position find_slice(const struct xcap_history *history, u64 from)
{
	struct position at = { history->segments.at, history->dropped };

	for (;; at = (struct position){ at.segment + 1 }) {
		while (at.slice < at.segment->slices.count &&
		       at.segment->slices.at[at.slice].slice.begin < from)
			at.slice++;
		if (at.slice < at.segment->slices.count ||
		    at.segment == xcap_array_last(&history->segments))
			return at;
	}
}

struct entry_counter {
	struct xcap_visitor visitor;
	u64 *entries; /* by function; NULL while a checkpoint is being restored */
};

#define counter_of(pointer) container_of(pointer, struct entry_counter, visitor)

static void count_call(struct xcap_visitor *visitor, struct xcap_thread *thread,
		       struct xcap_stack *stack)
{
	if (counter_of(visitor)->entries && !(stack->top->flags & XCAP_FRAME_INHERITED))
		counter_of(visitor)->entries[stack->top->function]++;
}

static void count_span(struct xcap_visitor *visitor, struct xcap_thread *thread,
		       struct xcap_span *span)
{
	counter_of(visitor)->entries[span->function]++;
}

/* Begins the trace with the stacks, and the counts of calls, as they are at that position. */
static void begin_trace(const struct xcap_history *history, struct position first,
			struct xcap_recorder *recorder, int fd, const struct xcap_setup *setup)
{
	struct xcap_input checkpoint = xcap_input_of(&first.segment->checkpoint);
	struct entry_counter counter = {
		{ .whole_calls = history->replay, .enter = count_call, .begin_span = count_span }
	};
	size_t functions = history->names->functions.count;
	struct xcap_replay *before = NULL;

	if (checkpoint.at || first.slice)
		before = xcap_replay_new(history->names, NULL, XCAP_FILTER_ALL, &counter.visitor);
	if (checkpoint.at)
		xcap_replay_restore(before, &checkpoint);
	counter.entries = xcap_zalloc(functions, sizeof(*counter.entries));
	xcap_array_for_each(earlier, &first.segment->earlier)
		counter.entries[earlier->function] = earlier->calls;
	for (size_t i = 0; i < first.slice; i++)
		xcap_replay_slice(before, &first.segment->slices.at[i].slice);
	xcap_recorder_init(recorder, fd, setup, history->names, before);
	/* A dump has not seen the calls that its ring has overwritten, nor has a late collector. */
	for (u32 function = 0; history->replay && !history->has_gap && function < functions;
	     function++) {
		if (counter.entries[function])
			*xcap_array_add(&recorder->summarizer.summary.earlier) =
				(struct xcap_earlier_calls){ function, counter.entries[function] };
	}
	xcap_replay_free(before);
	free(counter.entries);
}

static void write_excerpt(struct xcap_recorder *recorder, const struct xcap_segment *segment,
			  size_t slices)
{
	struct xcap_bytes excerpt = { 0 }, encoded = { 0 };

	xcap_put_blob(&excerpt, segment->checkpoint.at, segment->checkpoint.count);
	for (size_t i = 0; i < slices; i++) {
		xcap_slice_encode(&segment->slices.at[i].slice, &encoded);
		xcap_put_blob(&excerpt, encoded.at, encoded.count);
	}
	if (excerpt.count <= XCAP_BLOCK_MAX)
		xcap_trace_write_excerpt(&recorder->writer, &excerpt);
	xcap_array_free(&encoded);
	xcap_array_free(&excerpt);
}

/* Goes back from `first` for as long as typical calls are lacking, and writes the oldest first. */
static void write_excerpts(const struct xcap_history *history, struct position first,
			   struct xcap_recorder *recorder)
{
	struct xcap_typical_counts counts = typical_from(history, first);
	size_t left = history->excerpts.count + (first.segment - history->segments.at) + 1;
	struct position ends[EXCERPTS_MAX];
	size_t count = 0;

	while (left-- && count < EXCERPTS_MAX) {
		const struct xcap_segment *segment =
			left < history->excerpts.count ?
				&history->excerpts.at[left] :
				&history->segments.at[left - history->excerpts.count];
		size_t end = segment == first.segment ? first.slice : segment->slices.count;

		if (count_typical(&counts, segment, 0, end))
			ends[count++] = (struct position){ segment, end };
	}
	while (count--)
		write_excerpt(recorder, ends[count].segment, ends[count].slice);
}

int xcap_history_write(const struct xcap_history *history, u64 from, struct xcap_recorder *recorder,
		       int fd, const struct xcap_setup *setup, struct xcap_outcome outcome)
{
	const struct position first = find_slice(history, from);

	begin_trace(history, first, recorder, fd, setup);
	recorder->summarizer.has_slice &= !outcome.overwritten;
	for (struct position at = first; at.segment <= xcap_array_last(&history->segments);
	     at = (struct position){ at.segment + 1 }) {
		for (; at.slice < at.segment->slices.count; at.slice++)
			recorder->sink.add(&recorder->sink, &at.segment->slices.at[at.slice].slice);
	}
	write_excerpts(history, first, recorder);
	outcome.overwritten += first.slice < first.segment->slices.count ?
				       first.segment->slices.at[first.slice].events_before :
				       history->events;
	return xcap_recorder_finish(recorder, &outcome);
}

void xcap_history_free(struct xcap_history *history)
{
	while (history->segments.count)
		remove_segment(&history->segments, history->segments.count - 1);
	while (history->excerpts.count)
		remove_segment(&history->excerpts, history->excerpts.count - 1);
	xcap_array_free(&history->segments);
	xcap_array_free(&history->excerpts);
	xcap_array_free(&history->entries);
	xcap_replay_free(history->replay);
}
