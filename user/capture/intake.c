// SPDX-License-Identifier: MIT
#include <smmintrin.h>

#include "capture/intake.h"
#include "control/chunk.h"
#include "control/clock.h"

/* How long a signal handler may keep a probe from its slot before the collector goes on. */
#define HOLE_PATIENCE_NS (50 * NSEC_PER_MSEC)

void xcap_intake_init(struct xcap_intake *intake, const struct xcap_capture *capture, bool consumes)
{
	*intake = (struct xcap_intake){
		.capture = capture,
		.consumes = consumes,
		.seen_use = xcap_zalloc(capture->buffer.geometry.chunk_count, sizeof(u32)),
	};
}

static struct xcap_stream *stream_for(struct xcap_intake *intake, const struct xcap_chunk *chunk)
{
	struct xcap_stream *stream = xcap_map_find(&intake->by_writer, chunk->writer);

	if (!stream) {
		stream = xcap_new(struct xcap_stream);
		stream->writer = chunk->writer;
		stream->process = chunk->process;
		stream->pid = chunk->pid;
		xcap_map_put(&intake->by_writer, chunk->writer, stream);
		*xcap_array_add(&intake->streams) = stream;
	}
	return stream;
}

static void discover(struct xcap_intake *intake, u32 index)
{
	const struct xcap_chunk *shared = xcap_buffer_chunk(&intake->capture->buffer, index);
	u64 state = load_acquire(shared->state);
	struct xcap_chunk chunk;

	if (XCAP_STATE_PHASE(state) < XCAP_CHUNK_OPEN ||
	    XCAP_STATE_USE(state) == intake->seen_use[index])
		return;
	chunk = *shared;
	/* The description is this use's only if the use is still the same after the copy. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (XCAP_STATE_USE(READ_ONCE(shared->state)) != XCAP_STATE_USE(state))
		return;
	intake->seen_use[index] = XCAP_STATE_USE(state);
	*xcap_array_add(&stream_for(intake, &chunk)->queue) =
		(struct xcap_queued_chunk){ chunk.sequence, chunk.start_time, index,
					    XCAP_STATE_USE(state) };
}

static int by_sequence(const void *left, const void *right)
{
	return compare(((const struct xcap_queued_chunk *)left)->sequence,
		       ((const struct xcap_queued_chunk *)right)->sequence);
}

static int by_value(const void *left, const void *right)
{
	return compare(*(const u64 *)left, *(const u64 *)right);
}

static u32 count_events(const struct xcap_record *records, u32 slots)
{
	u32 events = 0;

	for (u32 i = 0; i < slots; i++)
		events += xcap_record_is_event(READ_ONCE(records[i].word));
	return events;
}

static void recycle(const struct xcap_intake *intake, u32 index, u32 use)
{
	const struct xcap_buffer *buffer = &intake->capture->buffer;
	struct xcap_chunk *chunk = xcap_buffer_chunk(buffer, index);
	u64 state = READ_ONCE(chunk->state);

	if (!intake->consumes || XCAP_STATE_USE(state) != use)
		return;
	if (buffer->flags & XCAP_START_DRAIN) {
		WRITE_ONCE(chunk->state, XCAP_STATE(use, 0, XCAP_CHUNK_FREE));
		/* Here its lines are in the cache, and the program does not wait for them. */
		xcap_chunk_wipe(buffer, index);
		/* The copy and the wipe are done before the next owner can see the bit. */
		__atomic_fetch_or(&xcap_buffer_recycled(buffer)[index / 64], 1ULL << index % 64,
				  __ATOMIC_RELEASE);
		fetch_add(buffer->header->recycled, 1);
	} else if (XCAP_STATE_PHASE(state) != XCAP_CHUNK_FULL) {
		/* Its writer is dead, and the ring takes only sealed chunks. */
		chunk->events = 0;
		compare_swap(chunk->state, state, XCAP_STATE(use, 0, XCAP_CHUNK_FULL));
	}
}

static void unpark(struct xcap_intake *intake, u32 dead_process)
{
	const struct xcap_buffer *buffer = &intake->capture->buffer;

	for (size_t i = intake->parked.count; i--;) {
		struct xcap_parked_chunk parked = intake->parked.at[i];
		u64 state = load_acquire(xcap_buffer_chunk(buffer, parked.index)->state);
		u32 events;

		if (XCAP_STATE_USE(state) == parked.use) {
			if (XCAP_STATE_PHASE(state) == XCAP_CHUNK_HELD && !intake->final &&
			    (!dead_process || parked.process != dead_process))
				continue;
			events = count_events(xcap_buffer_records(buffer, parked.index),
					      xcap_buffer_chunk_slots(buffer));
			intake->late += events - min(events, parked.taken);
			recycle(intake, parked.index, parked.use);
		}
		xcap_array_remove(&intake->parked, i, 1);
	}
}

void xcap_intake_scan(struct xcap_intake *intake)
{
	const struct xcap_buffer *buffer = &intake->capture->buffer;
	u32 used = min(load_acquire(buffer->header->head), (u64)buffer->geometry.chunk_count);

	unpark(intake, 0);
	for (u32 index = 0; index < used; index++)
		discover(intake, index);

	intake->start_times.count = 0;
	xcap_array_for_each(place, &intake->streams) {
		struct xcap_stream *stream = *place;
		size_t begun = stream->copied > 0;

		xcap_array_remove(&stream->queue, 0, stream->first);
		stream->first = 0;
		if (stream->queue.count > begun + 1)
			qsort(stream->queue.at + begun, stream->queue.count - begun,
			      sizeof(*stream->queue.at), by_sequence);
		for (size_t i = begun; i < stream->queue.count; i++)
			*xcap_array_add(&intake->start_times) = stream->queue.at[i].start_time;
	}
	xcap_array_sort(&intake->start_times, by_value);
}

/* Plain loads from write-combined memory fetch a few bytes at a time; these fetch a line. */
static __attribute__((target("sse4.1"))) void copy_streaming(struct xcap_record *to,
							     struct xcap_record *from, u32 slots)
{
	_mm_mfence();
	for (u32 i = 0; i < slots; i++)
		_mm_storeu_si128((__m128i *)&to[i], _mm_stream_load_si128((__m128i *)&from[i]));
	_mm_mfence();
}

static void copy_slots(const struct xcap_intake *intake, struct xcap_stream *stream, u32 index,
		       u32 end)
{
	const struct xcap_buffer *buffer = &intake->capture->buffer;
	struct xcap_record *from = xcap_buffer_records(buffer, index) + stream->copied;

	if (!stream->copy)
		stream->copy = xcap_realloc(NULL, buffer->geometry.chunk_size, 1);
	if (xcap_buffer_write_combined(buffer) && __builtin_cpu_supports("sse4.1"))
		copy_streaming(stream->copy + stream->copied, from, end - stream->copied);
	else
		memcpy(stream->copy + stream->copied, from, (end - stream->copied) * sizeof(*from));
}

/* Where the written slots end: at the first empty one, or, past the holes, at the last. */
static u32 written_end(const struct xcap_record *records, u32 from, u32 slots, bool past_holes)
{
	u32 end = past_holes ? slots : from;

	while (past_holes && end > from && !load_acquire(records[end - 1].word))
		end--;
	while (!past_holes && end < slots && load_acquire(records[end].word))
		end++;
	return end;
}

static bool out_of_patience(const struct xcap_intake *intake, struct xcap_stream *stream)
{
	u64 now = xcap_clock_monotonic();

	stream->stalled_since = stream->stalled_since ?: now;
	return now - stream->stalled_since > HOLE_PATIENCE_NS ||
	       stream->queue.count - stream->first >
		       intake->capture->buffer.geometry.chunk_count / 8;
}

/* Returns how far the chunk can be read, and whether that is all there will be. */
static u32 readable_end(struct xcap_intake *intake, struct xcap_stream *stream, u32 index,
			u32 phase, bool *whole)
{
	const struct xcap_buffer *buffer = &intake->capture->buffer;
	const struct xcap_record *records = xcap_buffer_records(buffer, index);
	u32 slots = xcap_buffer_chunk_slots(buffer), end;

	if (phase != XCAP_CHUNK_OPEN)
		slots = min(slots, READ_ONCE(xcap_buffer_chunk(buffer, index)->slots));
	slots = max(slots, stream->copied);
	*whole = true;
	if (phase == XCAP_CHUNK_FULL)
		return slots;
	if (intake->final || stream->dead) {
		end = written_end(records, stream->copied, slots, true);
	} else {
		end = written_end(records, stream->copied, slots, false);
		*whole = phase == XCAP_CHUNK_HELD && end == slots;
		if (!*whole && stream->first + 1 < stream->queue.count &&
		    out_of_patience(intake, stream)) {
			end = written_end(records, end, slots, true);
			*whole = true;
		}
	}
	/* In write-combined memory a record's word can arrive before its other half. */
	if (end > stream->copied && xcap_buffer_running(buffer))
		xcap_capture_sync(intake->capture);
	return end;
}

/* In a ring, whoever changes the state first has the events. False if a writer did. */
static bool claim_copy(struct xcap_intake *intake, struct xcap_stream *stream,
		       const struct xcap_queued_chunk *queued, u32 end, u32 phase)
{
	const struct xcap_buffer *buffer = &intake->capture->buffer;
	struct xcap_chunk *chunk = xcap_buffer_chunk(buffer, queued->index);
	bool ring = buffer->flags & XCAP_START_RING;
	u32 taken = stream->taken;
	u64 state;

	if (ring && phase == XCAP_CHUNK_FULL)
		taken = min(READ_ONCE(chunk->events), end);
	else if (phase != XCAP_CHUNK_FULL)
		taken += count_events(stream->copy + stream->copied, end - stream->copied);
	do {
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		state = READ_ONCE(chunk->state);
		if (XCAP_STATE_USE(state) != queued->use)
			return false;
	} while (ring && intake->consumes &&
		 !compare_swap(chunk->state, state,
			       XCAP_STATE(queued->use, taken, XCAP_STATE_PHASE(state))));
	stream->taken = taken;
	return true;
}

static void next_chunk(struct xcap_stream *stream)
{
	stream->next_sequence = stream->queue.at[stream->first++].sequence + 1;
	stream->copied = 0;
	stream->taken = 0;
	stream->stalled_since = 0;
	stream->more_to_come = false;
}

/* Returns whether it has brought records. */
static bool read_chunk(struct xcap_intake *intake, struct xcap_stream *stream, bool *stalled)
{
	const struct xcap_queued_chunk queued = stream->queue.at[stream->first];
	u64 state = load_acquire(xcap_buffer_chunk(&intake->capture->buffer, queued.index)->state);
	u32 phase = XCAP_STATE_PHASE(state), begin = stream->copied, end = begin;
	bool whole = true, valid = XCAP_STATE_USE(state) == queued.use &&
				   phase >= XCAP_CHUNK_OPEN && phase <= XCAP_CHUNK_FULL;

	if (valid)
		end = readable_end(intake, stream, queued.index, phase, &whole);
	*stalled = !whole;
	if (end == begin && !whole)
		return false;
	if (valid) {
		copy_slots(intake, stream, queued.index, end);
		valid = claim_copy(intake, stream, &queued, end, phase);
	}
	if (!begin) {
		stream->broken |= queued.sequence != stream->next_sequence;
		stream->chunk_start = queued.start_time;
		stream->has_base = false;
	}
	if (!valid) {
		stream->broken = true;
		stream->next = stream->end;
		*stalled = false;
		next_chunk(stream);
		return false;
	}

	/* The decoder may have left the head of a record whose text had not come. */
	stream->next = stream->copy + begin - (begin ? stream->end - stream->next : 0);
	stream->end = stream->copy + end;
	stream->copied = end;
	stream->more_to_come = !whole;
	if (!whole)
		return true;
	if (phase == XCAP_CHUNK_FULL || stream->dead)
		recycle(intake, queued.index, queued.use);
	else if (phase == XCAP_CHUNK_HELD && !intake->final)
		*xcap_array_add(&intake->parked) =
			(struct xcap_parked_chunk){ queued.index, queued.use, stream->taken,
						    stream->process };
	next_chunk(stream);
	return true;
}

bool xcap_intake_refill(struct xcap_intake *intake, struct xcap_stream *stream, u64 limit)
{
	bool stalled = false;

	while (!stalled && stream->first < stream->queue.count &&
	       (stream->copied || stream->queue.at[stream->first].start_time < limit)) {
		if (read_chunk(intake, stream, &stalled))
			return true;
	}
	/* Thousands of threads may be idle, and need no copy while they are. */
	if (stream->next == stream->end) {
		free(stream->copy);
		stream->copy = NULL;
		stream->next = NULL;
		stream->end = NULL;
	}
	return false;
}

void xcap_intake_mark_dead(struct xcap_intake *intake, u32 process)
{
	xcap_array_for_each(stream, &intake->streams)
		(*stream)->dead |= (*stream)->process == process;
	unpark(intake, process);
}

static void free_stream(struct xcap_stream *stream)
{
	xcap_array_free(&stream->queue);
	free(stream->copy);
	free(stream);
}

void xcap_intake_prune(struct xcap_intake *intake)
{
	size_t kept = 0;

	xcap_array_for_each(place, &intake->streams) {
		struct xcap_stream *stream = *place;
		/* A tool that leaves a comment writes one chunk. */
		bool done =
			stream->dead || (!stream->process && !(stream->writer & XCAP_WRITER_CPU));

		if (done && stream->first == stream->queue.count && stream->next == stream->end) {
			xcap_map_put(&intake->by_writer, stream->writer, NULL);
			free_stream(stream);
		} else {
			intake->streams.at[kept++] = stream;
		}
	}
	intake->streams.count = kept;
}

bool xcap_intake_has_process(const struct xcap_intake *intake, u32 process)
{
	xcap_array_for_each(stream, &intake->streams) {
		if ((*stream)->process == process)
			return true;
	}
	return false;
}

void xcap_intake_free(struct xcap_intake *intake)
{
	xcap_array_for_each(stream, &intake->streams)
		free_stream(*stream);
	xcap_array_free(&intake->streams);
	xcap_array_free(&intake->start_times);
	xcap_array_free(&intake->parked);
	xcap_map_free(&intake->by_writer);
	free(intake->seen_use);
}
