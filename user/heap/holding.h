/* SPDX-License-Identifier: MIT */
/* Gives each object one holder, though many roots may reach it, and finds the leaks. */
#ifndef XCAP_HEAP_HOLDING_H
#define XCAP_HEAP_HOLDING_H

#include "heap/graph.h"

/* A root that points to an object. */
struct xcap_heap_claim {
	u32 object;
	u32 holder; /* a label */
	u32 offset;
	u8 kind;
	bool interior;
};

struct xcap_heap_claims {
	struct xcap_heap_claim *at;
	size_t count;
	size_t capacity;
};

/* Sets the graph's holders, parents and order, and adds the edges of its last node. */
void xcap_heap_find_holders(struct xcap_heap_graph *graph, const struct xcap_heap_claims *claims);

#endif
