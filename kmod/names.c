// SPDX-License-Identifier: GPL-2.0
/*
 * Small ids for tasklet routines and interrupt handlers, and the notes that name them.
 *
 * The table is open-addressed, and a key only ever goes from free to used to retired, so it needs
 * no lock. Whoever wins the compare-and-swap for a key writes its note. Another CPU may use the id
 * a moment before that note is complete.
 *
 * A routine's key is its address, which has the top bit set; a text's key is a hash, which has it
 * clear. Keys stay in kernel memory, and their places depend on a secret, so that an id tells
 * nothing of the kernel's layout.
 */

#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/string.h>

#include "names.h"

#define XCAP_KEY_FREE 0
#define XCAP_KEY_RETIRED 1
#define XCAP_KEY_TEXT BIT_ULL(62)

#define XCAP_NAMES_TRIES 64
#define XCAP_NAMES_TEXT_MAX 256

/* Copies into the circular area. @position may be anything. */
static void xcap_note_copy(const struct xcap_buffer *buffer, u64 position, const void *data,
			   size_t size)
{
	size_t offset = position & (buffer->geometry.notes_size - 1);
	size_t first = min(size, buffer->geometry.notes_size - offset);

	memcpy(buffer->notes + offset, data, first);
	memcpy(buffer->notes, data + first, size - first);
}

static bool xcap_note_reserve(const struct xcap_buffer *buffer, u32 size, u64 *position)
{
	struct xcap_header *header = buffer->header;
	int tries;

	size = ALIGN(size, XCAP_NOTE_ALIGN);
	for (tries = 0; tries < XCAP_NAMES_TRIES; tries++) {
		/* The collector is done with the bytes before the tail; and head >= tail. */
		u64 tail = smp_load_acquire(&header->notes_tail);
		u64 head = READ_ONCE(header->notes_head);

		if (!IS_ALIGNED(head, XCAP_NOTE_ALIGN) ||
		    head - tail > buffer->geometry.notes_size - size)
			break;
		if (cmpxchg(&header->notes_head, head, head + size) == head) {
			*position = head;
			return true;
		}
	}
	atomic64_inc(xcap_atomic(&header->notes_lost));
	return false;
}

static bool xcap_note_write(const struct xcap_buffer *buffer, u32 id, const char *text,
			    size_t length)
{
	struct xcap_note_name name = {
		.note = { .size = sizeof(name) + length, .type = XCAP_NOTE_NAME },
		.id = id,
	};
	u64 position, *tag;

	if (!xcap_note_reserve(buffer, name.note.size, &position))
		return false;

	xcap_note_copy(buffer, position, &name, sizeof(name));
	xcap_note_copy(buffer, position + sizeof(name), text, length);
	tag = (u64 *)(buffer->notes + (position & (buffer->geometry.notes_size - 1)));
	/* The tag tells the collector that the rest is there. */
	smp_store_release(tag, ~position);
	return true;
}

/* Not inlined, so that only the first sight of a routine pays for the stack. */
static noinline bool xcap_note_write_symbol(const struct xcap_buffer *buffer, u32 id, void *routine)
{
	char symbol[KSYM_SYMBOL_LEN];

	sprint_symbol_no_offset(symbol, (unsigned long)routine);
	/* For want of a symbol, that printed the address. */
	if (!symbol[0] || str_has_prefix(symbol, "0x"))
		return false;
	/* A module's symbol is followed by " [module]". */
	return xcap_note_write(buffer, id, symbol, strcspn(symbol, " "));
}

/* Returns the id of @key, or 0. Sets @added if the caller is the one to write its note. */
static u32 xcap_names_find(struct xcap_names *names, u64 key, bool *added)
{
	u32 hash = siphash_1u64(key, &names->secret);
	int tries;

	*added = false;
	for (tries = 0; tries < XCAP_NAMES_TRIES; tries++) {
		u32 index = (hash + tries) % XCAP_NAMES;
		u64 seen = READ_ONCE(names->keys[index]);

		if (seen == XCAP_KEY_FREE && try_cmpxchg(&names->keys[index], &seen, key)) {
			*added = true;
			return index + 1;
		}
		if (seen == key)
			return test_bit(index, names->nameless) ? 0 : index + 1;
	}
	return 0;
}

static u32 xcap_names_give_up(struct xcap_names *names, u32 id)
{
	set_bit(id - 1, names->nameless);
	return 0;
}

void xcap_names_init(struct xcap_names *names)
{
	get_random_bytes(&names->secret, sizeof(names->secret));
}

/* Returns the id of the note that holds @routine's symbol, or 0. */
u32 xcap_names_routine(struct xcap_names *names, const struct xcap_buffer *buffer, void *routine)
{
	bool added;
	u32 id = xcap_names_find(names, (unsigned long)routine, &added);

	if (added && !xcap_note_write_symbol(buffer, id, routine))
		return xcap_names_give_up(names, id);
	return id;
}

/* Returns the id of the note that holds @text, or 0. */
u32 xcap_names_text(struct xcap_names *names, const struct xcap_buffer *buffer, const char *text)
{
	size_t length = text ? strnlen(text, XCAP_NAMES_TEXT_MAX) : 0;
	bool added;
	u32 id;

	if (!length)
		return 0;

	id = xcap_names_find(names, siphash(text, length, &names->secret) >> 2 | XCAP_KEY_TEXT,
			     &added);
	if (added && !xcap_note_write(buffer, id, text, length))
		return xcap_names_give_up(names, id);
	return id;
}

/* Retires the routines of @module, whose addresses are about to be free for other code. */
void xcap_names_forget(struct xcap_names *names, const struct module *module, bool init_only)
{
	int i;

	for (i = 0; i < XCAP_NAMES; i++) {
		u64 key = READ_ONCE(names->keys[i]);

		if (init_only ? within_module_init(key, module) : within_module(key, module))
			WRITE_ONCE(names->keys[i], XCAP_KEY_RETIRED);
	}
}
