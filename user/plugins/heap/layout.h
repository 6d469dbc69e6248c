/* SPDX-License-Identifier: MIT */
/* What the loader and libc know of the process. Asking takes their locks, so it precedes the stop. */
#ifndef XCAP_PLUGINS_HEAP_LAYOUT_H
#define XCAP_PLUGINS_HEAP_LAYOUT_H

#include "heap/format.h"

#define MODULE_DATA_SEGMENTS 8

struct span {
	uintptr_t start, end;
};

static inline bool span_has(struct span span, uintptr_t address)
{
	return address >= span.start && address < span.end;
}

struct module {
	struct span span;
	uintptr_t bias;
	struct span data[MODULE_DATA_SEGMENTS];
	u32 data_count;
	bool is_xcaps;	   /* so its variables are no roots */
	u32 number;	   /* in the shot */
	size_t tls_offset; /* below the thread pointer; 0 if its block is not there */
	size_t tls_size;
	struct xcap_heap_module identity;
};

struct layout {
	struct module *modules;
	size_t count, capacity;
	size_t tls_size;	/* of all that lies below a thread pointer */
	size_t descriptor_size; /* of libc's own part above it */
	uintptr_t in_libc, in_loader;
};

/* Call it on a thread that pthread_create() has made. */
int layout_read(struct layout *layout, uintptr_t in_agent);
void layout_free(struct layout *layout);
struct module *layout_find(const struct layout *layout, uintptr_t address);
/* Whether the loader still lists no other module. Takes no lock. */
bool layout_is_current(const struct layout *layout);

#endif
