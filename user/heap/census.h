/* SPDX-License-Identifier: MIT */
/* A heap's objects, added up in groups. A census outlives its graph. */
#ifndef XCAP_HEAP_CENSUS_H
#define XCAP_HEAP_CENSUS_H

#include "heap/graph.h"

/* Groups are always by holder. */
#define XCAP_HEAP_BY_TYPE (1U << 0)
#define XCAP_HEAP_BY_SITE (1U << 1)

struct xcap_heap_group {
	const char *type, *site; /* NULL if unknown, or not grouped by */
	const char *holder;	 /* NULL for leaks */
	s64 objects, bytes;
	/* Of all that its objects dominate, each counted once; by holder alone, that the holder does. */
	s64 retained;
};

struct xcap_heap_census {
	XCAP_ARRAY(struct xcap_heap_group) groups;
	s64 objects, bytes;
	s64 leaked_objects, leaked_bytes;
	struct xcap_heap_labels types, sites,
		holders; /* the groups' texts, unless it is a change */
};

/* Sorted by retained size. Takes the labels away from the graph. */
void xcap_heap_census_take(struct xcap_heap_census *census, struct xcap_heap_graph *graph, u32 by);
/* The groups that differ, by growth in bytes. It borrows the texts of both, and reorders `new`. */
void xcap_heap_census_compare(struct xcap_heap_census *change, const struct xcap_heap_census *old,
			      struct xcap_heap_census *new);
void xcap_heap_census_free(struct xcap_heap_census *census);

#endif
