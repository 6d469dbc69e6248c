/* SPDX-License-Identifier: MIT */
/* The ways by which the roots reach the objects of one name. */
#ifndef XCAP_HEAP_ROUTES_H
#define XCAP_HEAP_ROUTES_H

#include "heap/graph.h"

/* Stands for the objects that one holder reaches through the same types and sites. */
struct xcap_heap_route {
	u32 holder;  /* a label; 0 for leaks */
	u32 objects; /* 0 for a holder that reaches only what counts under others */
	u64 bytes;
	u32 nearest; /* the object that its path leads to; without objects, the path's length */
};

struct xcap_heap_routes {
	const struct xcap_heap_graph *graph;
	XCAP_ARRAY(struct xcap_heap_route) all; /* the most bytes first */
	u64 objects, bytes;
	u32 *next; /* by node, the one after it on a shortest path to any of the objects */
};

/* An object on a path, or several that are folded. */
struct xcap_heap_step {
	u32 from;   /* the node before */
	u32 offset; /* of the reference in that node */
	u32 object;
	u32 folded; /* if not 0, the step stands for this many objects, from `object` on */
	u32 period; /* they repeat this many steps before them; 0 if they are merely left out */
};

struct xcap_heap_path {
	XCAP_ARRAY(struct xcap_heap_step) steps;
	u32 length; /* in objects */
};

/* `name` is a type's or a site's, or else that of any function in the objects' stacks. */
void xcap_heap_routes_find(struct xcap_heap_routes *routes, const struct xcap_heap_graph *graph,
			   const char *name);
/* The caller frees the steps. */
struct xcap_heap_path xcap_heap_route_path(const struct xcap_heap_routes *routes,
					   const struct xcap_heap_route *route);
void xcap_heap_routes_free(struct xcap_heap_routes *routes);

#endif
