// SPDX-License-Identifier: MIT
/*
 * Perfetto's own format. Each living thread, and each track of interrupts, has a sequence of
 * packets with a default track, a clock that counts from the packet before, and numbers for the
 * names that it has used. So a call's begin takes 13 bytes, and its end 10.
 */
#include <endian.h>

#include "analysis/shortcuts.h"
#include "export/perfetto_fields.h"
#include "export/perfetto_sched.h"
#include "export/protobuf.h"
#include "export/tracks.h"

/* Small enough to stay in the cache until it is written. */
#define BUFFER_SIZE (256 << 10)
#define QUICK_PACKET_ROOM 16
#define ONE_BYTE_LIMIT (1U << 7)
#define TWO_BYTE_LIMIT (1U << 14)

#define CLOCK_OF_TRACE 6 /* BOOTTIME, which ftrace's events are taken to be on */
#define CLOCK_OF_SEQUENCE 64
#define SEQUENCE_STATE_CLEARED 1
/* The one for descriptions and comments. */
#define SHARED_SEQUENCE 1

enum event_type {
	SLICE_BEGIN = 1,
	SLICE_END,
	INSTANT,
};

/* A slice's arguments. */
enum note {
	NO_NOTE,
	SUSPENDED,
	ENTRY_UNSEEN,
	EXIT_UNSEEN,
	VALUE,
	TRIGGER,
	TID,
	NOTES,
};

struct sequence {
	u32 id;
	u64 track;
	u64 time;
	XCAP_ARRAY(u64) named; /* a bit for each name that it has defined */
	u32 noted;	       /* likewise for notes */
};

struct perfetto {
	struct xcap_tracks tracks;
	struct xcap_bytes out;
	struct xcap_perfetto_sched sched;
	struct sequence *shared;
	XCAP_ARRAY(struct sequence *) sequences;
	XCAP_ARRAY(struct sequence *) spare; /* of threads that have ended */
	struct xcap_map interrupt_sequences;
	struct xcap_map processes;
};

struct event {
	struct sequence *sequence;
	u64 track;
	u64 time;
	enum event_type type;
	const char *name;
	u32 name_id; /* 0 if the name is not worth a number */
	struct {
		enum note note;
		u64 value;
	} notes[3];
};

#define perfetto_of(pointer) container_of(pointer, struct perfetto, tracks)

static void flush(struct perfetto *perfetto)
{
	fwrite(perfetto->out.at, 1, perfetto->out.count, perfetto->tracks.export->out);
	perfetto->out.count = 0;
}

static size_t open_packet(struct perfetto *perfetto, const struct sequence *sequence)
{
	size_t packet;

	if (perfetto->out.count >= BUFFER_SIZE)
		flush(perfetto);
	packet = xcap_pb_open(&perfetto->out, TRACE_PACKET);
	xcap_pb_number(&perfetto->out, PACKET_SEQUENCE_ID, sequence->id);
	return packet;
}

static void put_clock(struct xcap_bytes *out, u32 id)
{
	size_t clock = xcap_pb_open(out, SNAPSHOT_CLOCK);

	xcap_pb_number(out, CLOCK_ID, id);
	xcap_pb_number(out, CLOCK_TIMESTAMP, 0);
	xcap_pb_number(out, CLOCK_IS_INCREMENTAL, id == CLOCK_OF_SEQUENCE);
	xcap_pb_close(out, clock);
}

/* Gives it that default track, and sets its clock to 0. It keeps the names that it has. */
static void restart(struct perfetto *perfetto, struct sequence *sequence, u64 track, bool is_new)
{
	struct xcap_bytes *out = &perfetto->out;
	size_t packet = open_packet(perfetto, sequence), outer, inner;

	if (is_new)
		xcap_pb_number(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	outer = xcap_pb_open(out, PACKET_DEFAULTS);
	xcap_pb_number(out, DEFAULTS_CLOCK_ID, CLOCK_OF_SEQUENCE);
	inner = xcap_pb_open(out, DEFAULTS_TRACK_EVENT);
	xcap_pb_number(out, EVENT_TRACK, track);
	xcap_pb_close(out, inner);
	xcap_pb_close(out, outer);
	outer = xcap_pb_open(out, PACKET_CLOCK_SNAPSHOT);
	put_clock(out, CLOCK_OF_TRACE);
	put_clock(out, CLOCK_OF_SEQUENCE);
	xcap_pb_close(out, outer);
	xcap_pb_close(out, packet);
	sequence->track = track;
	sequence->time = 0;
}

static struct sequence *new_sequence(struct perfetto *perfetto, u64 track)
{
	struct sequence *sequence = xcap_new(struct sequence);

	sequence->id = SHARED_SEQUENCE + perfetto->sequences.count;
	*xcap_array_add(&perfetto->sequences) = sequence;
	restart(perfetto, sequence, track, true);
	return sequence;
}

static struct sequence *sequence_of(struct perfetto *perfetto, struct xcap_thread *thread)
{
	struct sequence *sequence = (struct sequence *)(uintptr_t)thread->tag;

	if (sequence)
		return sequence;
	if (thread->ended)
		return perfetto->shared;
	if (perfetto->spare.count) {
		sequence = perfetto->spare.at[--perfetto->spare.count];
		restart(perfetto, sequence, thread->own->tag, false);
	} else {
		sequence = new_sequence(perfetto, thread->own->tag);
	}
	thread->tag = (uintptr_t)sequence;
	return sequence;
}

static void retire(struct xcap_tracks *tracks, struct xcap_thread *thread)
{
	if (thread->tag)
		*xcap_array_add(&perfetto_of(tracks)->spare) =
			(struct sequence *)(uintptr_t)thread->tag;
}

static always_inline bool has_name(const struct sequence *sequence, u32 id)
{
	return id / 64 < sequence->named.count && (sequence->named.at[id / 64] >> id % 64 & 1);
}

static void put_definition(struct xcap_bytes *out, u32 field, u32 id, const char *name)
{
	size_t entry = xcap_pb_open(out, field);

	xcap_pb_number(out, INTERNED_ID, id);
	xcap_pb_string(out, INTERNED_NAME, name);
	xcap_pb_close(out, entry);
}

/* Those that the event is the first of its sequence to use. */
static void define_names(struct xcap_bytes *out, const struct event *event)
{
	static const char *const notes[NOTES] = {
		NULL, "suspended_ns", "entry_unseen", "exit_unseen", "value", "trigger", "tid",
	};
	struct sequence *sequence = event->sequence;
	size_t before = out->count, data = xcap_pb_open(out, PACKET_INTERNED_DATA);
	u32 id = event->name_id;

	if (id && !has_name(sequence, id)) {
		put_definition(out, INTERNED_EVENT_NAME, id, event->name);
		xcap_array_extend(&sequence->named, id / 64 + 1);
		sequence->named.at[id / 64] |= 1ULL << id % 64;
	}
	for (size_t i = 0; i < ARRAY_SIZE(event->notes); i++) {
		enum note note = event->notes[i].note;

		if (note && !(sequence->noted >> note & 1))
			put_definition(out, INTERNED_ANNOTATION_NAME, note, notes[note]);
		sequence->noted |= 1U << note;
	}
	if (out->count == data)
		out->count = before;
	else
		xcap_pb_close(out, data);
}

static void put_note(struct xcap_bytes *out, enum note note, u64 value)
{
	size_t annotation = xcap_pb_open(out, EVENT_ANNOTATION);

	xcap_pb_number(out, ANNOTATION_NAME_ID, note);
	xcap_pb_number(out, ANNOTATION_NUMBER, value);
	xcap_pb_close(out, annotation);
}

static void put_event(struct perfetto *perfetto, const struct event *event)
{
	struct sequence *sequence = event->sequence;
	struct xcap_bytes *out = &perfetto->out;
	size_t packet = open_packet(perfetto, sequence), body;

	if (event->time >= sequence->time) {
		xcap_pb_number(out, PACKET_TIMESTAMP, event->time - sequence->time);
		sequence->time = event->time;
	} else {
		xcap_pb_number(out, PACKET_TIMESTAMP, event->time);
		xcap_pb_number(out, PACKET_CLOCK_ID, CLOCK_OF_TRACE);
	}
	define_names(out, event);
	body = xcap_pb_open(out, PACKET_TRACK_EVENT);
	xcap_pb_number(out, EVENT_TYPE, event->type);
	if (event->track != sequence->track)
		xcap_pb_number(out, EVENT_TRACK, event->track);
	if (event->name_id)
		xcap_pb_number(out, EVENT_NAME_ID, event->name_id);
	else if (event->name)
		xcap_pb_string(out, EVENT_NAME, event->name);
	for (size_t i = 0; i < ARRAY_SIZE(event->notes); i++) {
		if (event->notes[i].note)
			put_note(out, event->notes[i].note, event->notes[i].value);
	}
	xcap_pb_close(out, body);
	xcap_pb_close(out, packet);
}

/* `name` is NULL until its first thread is seen. */
static void describe_process(struct perfetto *perfetto, u32 pid, const char *name)
{
	struct xcap_bytes *out = &perfetto->out;
	size_t packet = open_packet(perfetto, perfetto->shared);
	size_t track = xcap_pb_open(out, PACKET_TRACK_DESCRIPTOR), process;

	xcap_pb_number(out, TRACK_UUID, xcap_track_of_thread(pid, 0));
	process = xcap_pb_open(out, TRACK_PROCESS);
	xcap_pb_number(out, PROCESS_PID, pid);
	if (name)
		xcap_pb_string(out, PROCESS_NAME, name);
	xcap_pb_close(out, process);
	xcap_pb_close(out, track);
	xcap_pb_close(out, packet);
	xcap_map_set(&perfetto->processes, pid, true);
}

static void describe(struct xcap_tracks *tracks, const struct xcap_track_info *track)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	struct xcap_bytes *out = &perfetto->out;
	size_t packet, body, thread;

	if (track->pid && track->tid == track->pid)
		describe_process(perfetto, track->pid, track->name);
	else if (track->pid && !xcap_map_get(&perfetto->processes, track->pid))
		describe_process(perfetto, track->pid, NULL);
	packet = open_packet(perfetto, perfetto->shared);
	body = xcap_pb_open(out, PACKET_TRACK_DESCRIPTOR);
	xcap_pb_number(out, TRACK_UUID, track->id);
	if (track->tid) {
		thread = xcap_pb_open(out, TRACK_THREAD);
		xcap_pb_number(out, THREAD_PID, track->pid);
		xcap_pb_number(out, THREAD_TID, track->tid);
		xcap_pb_string(out, THREAD_NAME, track->name);
		xcap_pb_close(out, thread);
	} else {
		xcap_pb_string(out, TRACK_NAME, track->name);
		if (track->pid)
			xcap_pb_number(out, TRACK_PARENT, xcap_track_of_thread(track->pid, 0));
	}
	xcap_pb_close(out, body);
	xcap_pb_close(out, packet);
}

static void begin(struct xcap_tracks *tracks, struct xcap_thread *thread,
		  const struct xcap_stack *stack, const struct xcap_frame *frame)
{
	struct perfetto *perfetto = perfetto_of(tracks);

	put_event(perfetto,
		  &(struct event){ sequence_of(perfetto, thread), stack->tag, frame->entered,
				   SLICE_BEGIN, xcap_function_name(tracks->names, frame->function),
				   frame->function + 1 });
}

static void end(struct xcap_tracks *tracks, struct xcap_thread *thread,
		const struct xcap_stack *stack, u64 time, const struct xcap_slice_notes *notes)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	struct event event = {
		sequence_of(perfetto, thread),
		stack->tag,
		time,
		SLICE_END,
		.notes = { { notes->suspended ? SUSPENDED : NO_NOTE, notes->suspended },
			   { notes->entry_unseen ? ENTRY_UNSEEN : NO_NOTE, 1 },
			   { notes->exit_unseen ? EXIT_UNSEEN : NO_NOTE, 1 } },
	};

	put_event(perfetto, &event);
}

static void interrupt(struct xcap_tracks *tracks, u64 track, const struct xcap_interrupt *interrupt,
		      u64 time)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	struct sequence *sequence = xcap_map_find(&perfetto->interrupt_sequences, track);
	struct xcap_handler handler = interrupt->handler;

	if (!sequence) {
		sequence = new_sequence(perfetto, track);
		xcap_map_put(&perfetto->interrupt_sequences, track, sequence);
	}
	put_event(perfetto, &(struct event){ sequence, track, interrupt->begin, SLICE_BEGIN,
					     xcap_handler_name(tracks->names, handler),
					     handler.id < TWO_BYTE_LIMIT ? handler.id + 1 : 0 });
	put_event(perfetto, &(struct event){ sequence, track, time, SLICE_END });
}

static void comment(struct xcap_tracks *tracks, u64 track, const struct xcap_system_event *comment,
		    const char *text)
{
	bool is_trigger = comment->kind == XCAP_SYSTEM_TRIGGER;
	struct event event = {
		perfetto_of(tracks)->shared,
		track,
		comment->time,
		INSTANT,
		text,
		.notes = { { is_trigger ? TRIGGER : VALUE, is_trigger ? 1 : comment->value },
			   { comment->tid != XCAP_TID_HIDDEN ? TID : NO_NOTE, comment->tid } },
	};

	put_event(perfetto_of(tracks), &event);
}

static void schedule(struct xcap_tracks *tracks, const struct xcap_system_event *event)
{
	struct perfetto *perfetto = perfetto_of(tracks);

	tracks->export->items += event->kind == XCAP_SYSTEM_SWITCH;
	xcap_perfetto_sched_add(&perfetto->sched, event);
	if (perfetto->out.count >= BUFFER_SIZE)
		flush(perfetto);
}

/*
 * What put_event() would write for a plain call on a thread's own stack, in two stores. A
 * `name_id` of 0 ends the slice. Returns false if the event is not that plain.
 */
static always_inline bool put_quickly(struct perfetto *perfetto, const struct xcap_thread *thread,
				      const struct xcap_stack *stack, u32 name_id)
{
	struct sequence *sequence = (struct sequence *)(uintptr_t)thread->tag;
	u64 delay, head, tail, name_size = name_id ? 3 : 0, is_long, size;
	size_t count = perfetto->out.count;

	if (unlikely(!sequence || sequence->track != stack->tag || count >= BUFFER_SIZE))
		return false;
	delay = thread->now - sequence->time;
	if (unlikely((delay | name_id) >= TWO_BYTE_LIMIT || sequence->id >= ONE_BYTE_LIMIT ||
		     (name_id && !has_name(sequence, name_id))))
		return false;
	is_long = delay >= ONE_BYTE_LIMIT;
	size = sizeof(head) + name_size + 2 + is_long;
	head = XCAP_PB_BYTES_TAG(TRACE_PACKET) | (size - 2) << 8 |
	       XCAP_PB_NUMBER_TAG(PACKET_SEQUENCE_ID) << 16 | (u64)sequence->id << 24 |
	       (u64)XCAP_PB_BYTES_TAG(PACKET_TRACK_EVENT) << 32 | (2 + name_size) << 40 |
	       (u64)XCAP_PB_NUMBER_TAG(EVENT_TYPE) << 48 |
	       (u64)(name_id ? SLICE_BEGIN : SLICE_END) << 56;
	tail = XCAP_PB_NUMBER_TAG(PACKET_TIMESTAMP) | ((delay & 0x7f) | is_long << 7) << 8 |
	       delay >> 7 << 16;
	if (name_id)
		tail = XCAP_PB_NUMBER_TAG(EVENT_NAME_ID) | ((name_id & 0x7f) | 0x80) << 8 |
		       name_id >> 7 << 16 | tail << 24;
	sequence->time = thread->now;
	perfetto->out.count = count + size;
	memcpy(perfetto->out.at + count, (u64[]){ htole64(head), htole64(tail) },
	       QUICK_PACKET_ROOM);
	return true;
}

static inline void enter_quickly(struct xcap_visitor *visitor, struct xcap_thread *thread,
				 struct xcap_stack *stack)
{
	struct perfetto *perfetto = container_of(visitor, struct perfetto, tracks.visitor);
	struct xcap_frame *frame = stack->top;

	/* Under a caller that is shown, the stack has a track. */
	if (likely((frame->flags & XCAP_FRAME_SELECTED) && (frame[-1].flags & XCAP_FRAME_SHOWN) &&
		   frame <= stack->base + XCAP_TRACK_DEPTH_MAX &&
		   put_quickly(perfetto, thread, stack, frame->function + 1))) {
		frame->flags |= XCAP_FRAME_SHOWN;
		perfetto->tracks.export->items++;
	} else {
		visitor->enter(visitor, thread, stack);
	}
}

static inline void leave_quickly(struct xcap_visitor *visitor, struct xcap_thread *thread,
				 struct xcap_stack *stack, const struct xcap_call *call)
{
	struct perfetto *perfetto = container_of(visitor, struct perfetto, tracks.visitor);
	u32 flags = stack->top->flags & (XCAP_FRAME_SHOWN | XCAP_FRAME_INHERITED);

	if (unlikely(flags != XCAP_FRAME_SHOWN || xcap_stack_away(stack, XCAP_SUSPENDED) ||
		     !put_quickly(perfetto, thread, stack, 0)))
		visitor->leave(visitor, thread, stack, call);
}

static __attribute__((flatten)) void take_quickly(struct xcap_replay *replay,
						  struct xcap_thread *thread, u32 last, u64 until)
{
	static const struct xcap_visitor quick = { .enter = enter_quickly, .leave = leave_quickly };

	take_shortcuts(replay, thread, last, until, &quick);
}

static void write_perfetto(struct xcap_export *export)
{
	static const struct xcap_tracks_format format = {
		describe, begin, end, interrupt, comment, retire, schedule,
	};
	struct perfetto perfetto = { .sched = { &export->walk, &perfetto.out } };

	xcap_tracks_init(&perfetto.tracks, &format, export);
	if (!export->min_duration)
		perfetto.tracks.visitor.take_shortcuts = take_quickly;
	xcap_array_reserve(&perfetto.out, BUFFER_SIZE + QUICK_PACKET_ROOM);
	perfetto.shared = new_sequence(&perfetto, 0);
	xcap_tracks_run(&perfetto.tracks);
	xcap_perfetto_sched_finish(&perfetto.sched);
	flush(&perfetto);

	xcap_array_for_each(sequence, &perfetto.sequences) {
		xcap_array_free(&(*sequence)->named);
		free(*sequence);
	}
	xcap_array_free(&perfetto.sequences);
	xcap_array_free(&perfetto.spare);
	xcap_array_free(&perfetto.out);
	xcap_map_free(&perfetto.interrupt_sequences);
	xcap_map_free(&perfetto.processes);
}

const struct xcap_format xcap_format_perfetto = {
	.name = "perfetto",
	.write = write_perfetto,
	.is_binary = true,
	.is_timeline = true,
	.depth_max = XCAP_TRACK_DEPTH_MAX,
	.items_viewable = 5000000,
};
