/* SPDX-License-Identifier: MIT */
/* Which object an address belongs to. */
#ifndef XCAP_HEAP_PLACES_H
#define XCAP_HEAP_PLACES_H

#include "heap/shot.h"
#include "util/map.h"

#define XCAP_HEAP_NONE UINT32_MAX

struct xcap_heap_places {
	const struct xcap_heap_object *objects;
	u32 count;
	u32 *outer;	       /* the object that each lies in; NULL if none does */
	struct xcap_map pages; /* the objects that begin in each: the first, and how many above */
};

/* Renumbers the shot's objects in order of address, an outer one before those inside it. */
void xcap_heap_places_init(struct xcap_heap_places *places, struct xcap_heap_shot *shot);
/* The innermost object there, or XCAP_HEAP_NONE. */
u32 xcap_heap_places_find(const struct xcap_heap_places *places, u64 address);
/* Makes coming finds quicker. Give each address as `later`, and some finds on as `soon`. */
void xcap_heap_places_prefetch(const struct xcap_heap_places *places, u64 soon, u64 later);
void xcap_heap_places_free(struct xcap_heap_places *places);

#endif
