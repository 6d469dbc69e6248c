// SPDX-License-Identifier: MIT
#include "heap/graph.h"
#include "heap/holding.h"

#define AHEAD 16

/* Turns each target into an object's number, and counts each node's edges, two places on. */
static void resolve_references(struct xcap_heap_graph *graph, const struct xcap_heap_places *places)
{
	struct xcap_heap_reference *references = graph->shot.references.at;
	size_t count = graph->shot.references.count;

	for (size_t i = 0; i < count; i++) {
		const struct xcap_heap_reference *soon = &references[min(i + AHEAD, count - 1)];

		xcap_heap_places_prefetch(places, soon->target,
					  references[min(i + AHEAD + AHEAD, count - 1)].target);
		__builtin_prefetch(&graph->first[soon->from + 2]);
		references[i].target = xcap_heap_places_find(places, references[i].target);
		graph->first[references[i].from + 2] += references[i].target != XCAP_HEAP_NONE;
	}
}

static void resolve_roots(struct xcap_heap_graph *graph, const struct xcap_heap_places *places,
			  struct xcap_heap_claims *claims)
{
	xcap_array_for_each(root, &graph->shot.roots) {
		u32 object = xcap_heap_places_find(places, root->target);
		u32 label = graph->holders.of_entry[root->holder];

		if (object == XCAP_HEAP_NONE)
			continue;
		*xcap_array_add(claims) = (struct xcap_heap_claim){
			.object = object,
			.holder = label,
			.offset = min(root->place, (u64)XCAP_HEAP_NO_OFFSET),
			.kind = graph->shot.holders.at[root->holder].kind,
			.interior = root->target != places->objects[object].address,
		};
		graph->first[xcap_heap_holder_node(graph, label) + 2]++;
	}
}

/* Each node's cursor lies one place on, so that it ends as the next node's start. */
static void add_edge(struct xcap_heap_graph *graph, u32 from, u32 to, u32 offset)
{
	graph->edges.at[graph->first[from + 1]++] = (struct xcap_heap_edge){ to, offset };
}

static void add_references(struct xcap_heap_graph *graph)
{
	const struct xcap_heap_reference *references = graph->shot.references.at;
	size_t count = graph->shot.references.count;

	for (size_t i = 0; i < count; i++) {
		u32 later = references[min(i + AHEAD + AHEAD, count - 1)].from;
		u32 soon = references[min(i + AHEAD, count - 1)].from;

		__builtin_prefetch(&graph->first[later + 1]);
		__builtin_prefetch(&graph->edges.at[graph->first[soon + 1]]);
		if (references[i].target != XCAP_HEAP_NONE)
			add_edge(graph, references[i].from, references[i].target,
				 references[i].offset);
	}
}

/* An inner object comes after its outer one, so its size is still whole when it is taken off. */
static void add_nesting(struct xcap_heap_graph *graph, const u32 *outer)
{
	struct xcap_heap_object *objects = graph->shot.objects.at;

	for (u32 i = 0; outer && i < graph->objects; i++) {
		if (outer[i] == XCAP_HEAP_NONE)
			continue;
		add_edge(graph, i, outer[i], XCAP_HEAP_NO_OFFSET);
		objects[outer[i]].size -= min(objects[outer[i]].size, objects[i].size);
	}
}

static void connect(struct xcap_heap_graph *graph, struct xcap_heap_claims *claims)
{
	struct xcap_heap_places places;

	xcap_heap_places_init(&places, &graph->shot);
	graph->first = xcap_zalloc_table((size_t)graph->nodes + 2, sizeof(u32));
	resolve_references(graph, &places);
	resolve_roots(graph, &places, claims);
	for (u32 i = 0; places.outer && i < graph->objects; i++)
		graph->first[i + 2] += places.outer[i] != XCAP_HEAP_NONE;
	for (u32 node = 0; node < graph->nodes; node++)
		graph->first[node + 2] += graph->first[node + 1];

	graph->edges.count = graph->edges.capacity = graph->first[graph->nodes + 1];
	graph->edges.at = xcap_zalloc_table(graph->edges.count, sizeof(*graph->edges.at));
	add_references(graph);
	add_nesting(graph, places.outer);
	xcap_array_for_each(claim, claims)
		add_edge(graph, xcap_heap_holder_node(graph, claim->holder), claim->object,
			 claim->offset);
	xcap_heap_places_free(&places);
	xcap_array_free(&graph->shot.references);
	xcap_array_free(&graph->shot.roots);
}

static u64 field_key(u32 type_label, u32 offset)
{
	return (u64)type_label << 32 | offset;
}

const char *xcap_heap_field_name(const struct xcap_heap_graph *graph, u32 node, u32 offset)
{
	if (node >= graph->objects)
		return NULL;
	return xcap_map_find(&graph->fields, field_key(xcap_heap_type_label(graph, node), offset));
}

int xcap_heap_graph_open(struct xcap_heap_graph *graph, const char *path, u32 depth,
			 struct xcap_error *error)
{
	struct xcap_heap_shot *shot = &graph->shot;
	struct xcap_heap_claims claims = { 0 };
	int err;

	memset(graph, 0, sizeof(*graph));
	err = xcap_heap_load(shot, path, error);
	if (err)
		return err;
	xcap_heap_label_types(&graph->types, shot);
	xcap_heap_label_sites(&graph->sites, shot, depth);
	xcap_heap_label_holders(&graph->holders, shot);
	xcap_array_for_each(field, &shot->fields)
		xcap_map_put(&graph->fields,
			     field_key(graph->types.of_entry[field->type], field->offset),
			     field->name);
	graph->objects = shot->objects.count;
	graph->nodes = graph->objects + graph->holders.texts.count;
	connect(graph, &claims);
	xcap_heap_find_holders(graph, &claims);
	xcap_array_free(&claims);
	xcap_array_for_each(object, &shot->objects)
		graph->bytes += object->size;
	return 0;
}

void xcap_heap_graph_free(struct xcap_heap_graph *graph)
{
	xcap_heap_shot_free(&graph->shot);
	xcap_heap_labels_free(&graph->types);
	xcap_heap_labels_free(&graph->sites);
	xcap_heap_labels_free(&graph->holders);
	xcap_map_free(&graph->fields);
	xcap_array_free(&graph->edges);
	free(graph->first);
	free(graph->holder);
	free(graph->parent);
	free(graph->order);
}
