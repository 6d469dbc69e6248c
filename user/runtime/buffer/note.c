// SPDX-License-Identifier: MIT
#include "runtime/base/sys.h"
#include "runtime/base/text.h"
#include "runtime/buffer/note.h"

static void copy_wrapped(const struct xcap_buffer *buffer, u64 position, char *outside, size_t size,
			 bool inwards)
{
	char *area = (char *)xcap_note_tag(buffer, 0);

	while (size) {
		size_t offset = position & (buffer->geometry.notes_size - 1);
		size_t part = min(size, buffer->geometry.notes_size - offset);

		if (inwards)
			xcap_copy(area + offset, outside, part);
		else
			xcap_copy(outside, area + offset, part);
		position += part;
		outside += part;
		size -= part;
	}
}

void xcap_note_read(const struct xcap_buffer *buffer, u64 position, void *to, size_t size)
{
	copy_wrapped(buffer, position, to, size, false);
}

/* Only a drained buffer is allocated lazily, and only until its notes have gone round once. */
static bool populate(const struct xcap_buffer *buffer, u64 position, u64 stride)
{
	u64 size = buffer->geometry.notes_size;

	return position >= size || !(buffer->flags & XCAP_START_DRAIN) ||
	       xcap_buffer_populate(buffer, xcap_note_tag(buffer, position),
				    min(stride, size - position));
}

static bool reserve(const struct xcap_buffer *buffer, u64 stride, bool urgent, u64 *position)
{
	struct xcap_header *header = buffer->header;
	u64 size = buffer->geometry.notes_size, room = size - (urgent ? 0 : size / 8);

	do {
		u64 tail = load_acquire(header->notes_tail);

		*position = READ_ONCE(header->notes_head);
		if (*position + stride - tail > room)
			return false;
		if (!populate(buffer, *position, stride))
			return false;
	} while (!compare_swap(header->notes_head, *position, *position + stride));
	return true;
}

bool xcap_note_write(const struct xcap_buffer *buffer, struct xcap_note *note, size_t size,
		     const char *text, bool urgent)
{
	size_t length = xcap_text_length(text, XCAP_NOTE_MAX - size);
	u64 position;

	if (!reserve(buffer, xcap_note_stride(size + length), urgent, &position)) {
		fetch_add(buffer->header->notes_lost, 1);
		return false;
	}
	note->tag = 0;
	note->size = size + length;
	copy_wrapped(buffer, position, (char *)note, size, true);
	copy_wrapped(buffer, position + size, (char *)text, length, true);
	/* Whoever sees the tag must see the note. */
	store_release(*xcap_note_tag(buffer, position), ~position);
	return true;
}

bool xcap_note_renew(const struct xcap_buffer *buffer, u64 tail, u64 stride)
{
	u64 position;

	if (!reserve(buffer, stride, true, &position))
		return false;
	/* The old tag comes along, and is not valid here. */
	for (u64 done = 0; done < stride; done += XCAP_NOTE_ALIGN)
		xcap_copy(xcap_note_tag(buffer, position + done),
			  xcap_note_tag(buffer, tail + done), XCAP_NOTE_ALIGN);
	/* Once the tail has moved on, the original may have been overwritten during the copy. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (READ_ONCE(buffer->header->notes_tail) != tail)
		return false;
	store_release(*xcap_note_tag(buffer, position), ~position);
	return true;
}
