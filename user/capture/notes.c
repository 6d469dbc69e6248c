// SPDX-License-Identifier: MIT
#include "capture/notes.h"
#include "control/clock.h"
#include "control/note.h"

/* After this long, its writer is taken to have been killed. */
#define HOLE_PATIENCE_NS (10 * NSEC_PER_SEC)
#define HOLES_MAX 1024
#define POSITION_MAX (1ULL << 62)
#define ALIGNED (~(XCAP_NOTE_ALIGN - 1ULL))

union note {
	struct xcap_note head;
	struct xcap_note_process process;
	struct xcap_note_module module;
	struct xcap_note_name name;
	struct xcap_note_function function;
	char bytes[XCAP_NOTE_MAX + 1];
};

static void add_handler(struct xcap_notes *notes, struct xcap_names *names, u32 id,
			const char *name)
{
	size_t number = 1;

	if (xcap_map_get(&notes->handlers, id))
		return;
	/* A module that is loaded again brings the same names under new ids. */
	while (number < names->handlers.count && strcmp(names->handlers.at[number], name) != 0)
		number++;
	xcap_map_set(&notes->handlers, id,
		     number < names->handlers.count ? number : xcap_names_add_handler(names, name));
}

static void add_function(struct xcap_peers *peers, const union note *note, u32 size)
{
	const char *module = note->bytes + sizeof(note->function);
	const char *name = module + strlen(module) + 1;

	if (name < note->bytes + size)
		xcap_peers_add_function(peers, &note->function, module, name);
}

/* Returns its size, or 0 if no whole note is there. */
static u32 copy_note(union note *note, const struct xcap_buffer *buffer, u64 position)
{
	u32 size;

	if (load_acquire(*xcap_note_tag(buffer, position)) != ~position)
		return 0;
	xcap_note_read(buffer, position, &note->head, sizeof(note->head));
	size = note->head.size;
	if (size < sizeof(note->head) || size > XCAP_NOTE_MAX)
		return 0;
	xcap_note_read(buffer, position + sizeof(note->head), note->bytes + sizeof(note->head),
		       size - sizeof(note->head));
	note->bytes[size] = '\0';
	return size;
}

/* A sweep can leave a process's note behind those of its modules, which are opened as its user. */
static void take_processes(const struct xcap_buffer *buffer, u64 position, u64 end,
			   struct xcap_peers *peers)
{
	while (position < end) {
		union note note;
		u32 size = copy_note(&note, buffer, position);

		if (size >= sizeof(note.process) && note.head.type == XCAP_NOTE_PROCESS)
			xcap_peers_add_process(peers, &note.process);
		position += xcap_note_stride(size) ?: XCAP_NOTE_ALIGN;
	}
}

/* Returns its stride, or 0 if no whole note is there. */
static u64 take_note(struct xcap_notes *notes, const struct xcap_buffer *buffer, u64 position,
		     struct xcap_peers *peers)
{
	union note note;
	u32 size = copy_note(&note, buffer, position);

	if (!size)
		return 0;
	if (note.head.type == XCAP_NOTE_PROCESS && size >= sizeof(note.process))
		xcap_peers_add_process(peers, &note.process);
	else if (note.head.type == XCAP_NOTE_MODULE && size >= sizeof(note.module))
		xcap_peers_add_module(peers, &note.module, note.bytes + sizeof(note.module));
	else if (note.head.type == XCAP_NOTE_NAME && size >= sizeof(note.name))
		add_handler(notes, peers->binaries.names, note.name.id,
			    note.bytes + sizeof(note.name));
	else if (note.head.type == XCAP_NOTE_FUNCTION && size >= sizeof(note.function))
		add_function(peers, &note, size);
	return xcap_note_stride(size);
}

static void read_range(struct xcap_notes *notes, const struct xcap_buffer *buffer,
		       struct xcap_note_hole range, struct xcap_peers *peers)
{
	for (u64 position = range.begin; position < range.end;) {
		u64 stride = take_note(notes, buffer, position, peers);
		struct xcap_note_hole *last =
			notes->holes.count ? xcap_array_last(&notes->holes) : NULL;

		if (!stride && last && last->end == position && last->seen_ns == range.seen_ns)
			last->end += XCAP_NOTE_ALIGN;
		else if (!stride && notes->holes.count < HOLES_MAX)
			*xcap_array_add(&notes->holes) =
				(struct xcap_note_hole){ position, position + XCAP_NOTE_ALIGN,
							 range.seen_ns };
		position += stride ?: XCAP_NOTE_ALIGN;
	}
}

void xcap_notes_read(struct xcap_notes *notes, const struct xcap_buffer *buffer, bool consumes,
		     struct xcap_peers *peers)
{
	u64 head = load_acquire(buffer->header->notes_head), now = xcap_clock_monotonic();
	__auto_type earlier = notes->holes;

	if (!consumes)
		notes->position =
			min(READ_ONCE(buffer->header->notes_tail), POSITION_MAX) & ALIGNED;
	head = min(max(head, notes->position), notes->position + buffer->geometry.notes_size) &
	       ALIGNED;
	if (!consumes)
		take_processes(buffer, notes->position, head, peers);
	memset(&notes->holes, 0, sizeof(notes->holes));
	xcap_array_for_each(hole, &earlier) {
		if (now - hole->seen_ns < HOLE_PATIENCE_NS)
			read_range(notes, buffer, *hole, peers);
	}
	xcap_array_free(&earlier);
	read_range(notes, buffer, (struct xcap_note_hole){ notes->position, head, now }, peers);
	notes->position = head;
	/* The copies are done before a writer can see the room. */
	if (consumes)
		store_release(buffer->header->notes_tail,
			      notes->holes.count ? notes->holes.at[0].begin : head);
}

void xcap_notes_free(struct xcap_notes *notes)
{
	xcap_array_free(&notes->holes);
	xcap_map_free(&notes->handlers);
}
