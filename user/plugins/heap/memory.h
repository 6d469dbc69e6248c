/* SPDX-License-Identifier: MIT */
/* The scanning clone's view of its own address space: what is mapped, and what may be read. */
#ifndef XCAP_PLUGINS_HEAP_MEMORY_H
#define XCAP_PLUGINS_HEAP_MEMORY_H

#include "plugins/heap/layout.h"

struct mapping {
	struct span span;
	const char *path; /* or "[stack]" and the like, or "" */
	u64 inode;
	bool readable;
	bool anonymous;
	bool has_objects;
	struct module *module;
};

struct memory {
	struct mapping *mappings;
	size_t count;
	int pagemap;
};

/* Also makes a page that faults read as zeroes. Nothing is freed: the clone exits. */
int memory_open(struct memory *memory);
/* The one that holds the address, or NULL. */
struct mapping *memory_find(const struct memory *memory, uintptr_t address);
/* Takes the next piece worth reading off the front of `rest`. Returns false if there is none. */
bool memory_next_piece(const struct memory *memory, struct span *rest, struct span *piece);
/* Whether any part that was asked for is missing from the clone. */
bool memory_had_holes(void);

#endif
