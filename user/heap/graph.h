/* SPDX-License-Identifier: MIT */
/*
 * A shot as a graph. Its nodes are the objects, in order of address; then one for each holder's
 * label; and last one that stands for no holder, with edges to where the leaks begin.
 */
#ifndef XCAP_HEAP_GRAPH_H
#define XCAP_HEAP_GRAPH_H

#include "heap/labels.h"
#include "heap/places.h"

/* Of the edge from an object to the one that it lies in, and of one to a leak. */
#define XCAP_HEAP_NO_OFFSET UINT32_MAX

struct xcap_heap_edge {
	u32 to;
	u32 offset;
};

struct xcap_heap_graph {
	/* Without its references and roots, and with no byte in two objects' sizes. */
	struct xcap_heap_shot shot;
	struct xcap_heap_labels types, sites, holders;
	struct xcap_map fields; /* names, by a type's label and an offset */
	u32 objects, nodes;
	u64 bytes;

	u32 *first; /* edge, by node */
	/* Leaks keep nothing alive: an edge from one to a live object leads back to its own node. */
	XCAP_ARRAY(struct xcap_heap_edge) edges;

	/* By object, from a breadth-first search. */
	u32 *holder; /* a label; 0 for a leak */
	u32 *parent; /* the node before it on a shortest path from that holder */
	u32 *order;  /* all objects, each after its parent */
};

/* "-" is standard input. `depth` frames make a site's label. Free the graph even if this fails. */
int xcap_heap_graph_open(struct xcap_heap_graph *graph, const char *path, u32 depth,
			 struct xcap_error *error);
void xcap_heap_graph_free(struct xcap_heap_graph *graph);

static inline u32 xcap_heap_holder_node(const struct xcap_heap_graph *graph, u32 label)
{
	return label ? graph->objects + label - 1 : graph->nodes - 1;
}

static inline u32 xcap_heap_holder_label(const struct xcap_heap_graph *graph, u32 node)
{
	return node == graph->nodes - 1 ? 0 : node - graph->objects + 1;
}

static inline u32 xcap_heap_type_label(const struct xcap_heap_graph *graph, u32 object)
{
	return graph->types.of_entry[graph->shot.objects.at[object].type];
}

static inline u32 xcap_heap_site_label(const struct xcap_heap_graph *graph, u32 object)
{
	return graph->sites.of_entry[graph->shot.objects.at[object].site];
}

/* The same for objects whose types and sites have the same names. */
static inline u64 xcap_heap_kind(const struct xcap_heap_graph *graph, u32 object)
{
	return (u64)xcap_heap_type_label(graph, object) << 32 | xcap_heap_site_label(graph, object);
}

/* The name of what lies at that offset in a node, or NULL. */
const char *xcap_heap_field_name(const struct xcap_heap_graph *graph, u32 node, u32 offset);

/* Where a node's edges begin, and those of the node before it end. */
static inline struct xcap_heap_edge *xcap_heap_edges(const struct xcap_heap_graph *graph, u32 node)
{
	return graph->edges.at + graph->first[node];
}

#endif
