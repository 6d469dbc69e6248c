/* SPDX-License-Identifier: MIT */
/* One node dominates another if every path from the roots to the other passes through it. */
#ifndef XCAP_HEAP_DOMINATORS_H
#define XCAP_HEAP_DOMINATORS_H

#include "heap/graph.h"

/*
 * The tree's vertices are the graph's nodes, numbered so that each comes after its dominator.
 * Vertex 0 stands above the holders, and is no node.
 */
struct xcap_heap_dominators {
	u32 count;
	u32 *node;
	u32 *dominator; /* the nearest */
};

void xcap_heap_dominators_build(struct xcap_heap_dominators *tree,
				const struct xcap_heap_graph *graph);
void xcap_heap_dominators_free(struct xcap_heap_dominators *tree);

#endif
