/* SPDX-License-Identifier: MIT */
/*
 * Writes the shot, in a copy-on-write clone of the process that has one thread. Any lock may have
 * been held when it was made, so nothing here allocates with malloc() or calls the loader.
 */
#ifndef XCAP_PLUGINS_HEAP_SCAN_H
#define XCAP_PLUGINS_HEAP_SCAN_H

#include "heap/writer.h"
#include "plugins/heap/freeze.h"
#include "plugins/heap/memory.h"
#include "plugins/heap/objects.h"

struct scan {
	struct layout *layout;
	const struct freeze *freeze;
	struct xcap_heap_outcome outcome;

	struct xcap_heap_writer *writer;
	struct memory memory;
	struct object *objects; /* by address; an outer one before those in it */
	size_t count;
	struct span all_objects;
	struct span last_hit; /* a mapping that has some */
	struct named_site *sites;
	struct named_vtable *vtables;
};

/* Fill in the first three fields. Returns 0 or -errno. */
int scan_write(struct scan *scan, int fd, const struct xcap_heap_setup *setup);

/* Readers drop a reference that leads to no object, so this need not be exact. */
static inline bool scan_may_be_pointer(struct scan *scan, uintptr_t word)
{
	const struct mapping *mapping;

	if (!span_has(scan->all_objects, word))
		return false;
	if (span_has(scan->last_hit, word))
		return true;
	mapping = memory_find(&scan->memory, word);
	if (mapping && mapping->has_objects)
		scan->last_hit = mapping->span;
	return !mapping || mapping->has_objects;
}

/* The last object that starts at or below the address, if the address is in it. */
struct object *scan_object_at(const struct scan *scan, uintptr_t address);

/* The aligned words that lie wholly in a span. */
#define for_each_word(word, span)                                                 \
	for (const uintptr_t *(word) = (const void *)(((span).start + 7) & -8UL); \
	     (uintptr_t)((word) + 1) <= (span).end; (word)++)

/* roots.c */
void roots_write(struct scan *scan);

/* names.c. The last two return a number in the shot, or 0. */
int names_begin(struct scan *scan);
u32 names_site(struct scan *scan, const struct object *object);
u32 names_type(struct scan *scan, const struct object *object, bool may_have_vtable);

#endif
