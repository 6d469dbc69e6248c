// SPDX-License-Identifier: MIT
#include "control/note.h"
#include "control/sys.h"
#include "control/text.h"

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

bool xcap_note_write(const struct xcap_buffer *buffer, struct xcap_note *note, size_t size,
		     const char *text, bool urgent)
{
	struct xcap_header *header = buffer->header;
	size_t length = xcap_text_length(text, XCAP_NOTE_MAX - size);
	u64 stride = xcap_note_stride(size + length), position;
	u64 room = buffer->geometry.notes_size - (urgent ? 0 : buffer->geometry.notes_size / 8);

	do {
		u64 tail = load_acquire(header->notes_tail);

		position = READ_ONCE(header->notes_head);
		if (position + stride - tail > room) {
			fetch_add(header->notes_lost, 1);
			return false;
		}
	} while (!compare_swap(header->notes_head, position, position + stride));

	note->tag = 0;
	note->size = size + length;
	copy_wrapped(buffer, position, (char *)note, size, true);
	copy_wrapped(buffer, position + size, (char *)text, length, true);
	/* Whoever sees the tag must see the note. */
	store_release(*xcap_note_tag(buffer, position), ~position);
	return true;
}
