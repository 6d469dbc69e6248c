// SPDX-License-Identifier: MIT
/*
 * Lengauer and Tarjan's algorithm with path compression, O(m log n) on any graph. Nothing recurses,
 * as a list may be as long as the heap. Vertices are numbered in depth-first order; 0 also ends lists.
 */
#include "heap/dominators.h"

/* On a large heap nearly every step would miss the cache, so each loop fetches this far ahead. */
#define AHEAD 12
#define PREFETCHED_STEPS 4

struct vertex {
	u32 ancestor; /* its parent, until the path is compressed */
	u32 best;     /* the vertex with the least semidominator on the path up to that ancestor */
	u32 best_semi;
	u32 semi;
};

/* An edge that the depth-first search did not take. */
struct crossing {
	u32 from; /* a vertex */
	u32 to;	  /* a node, and later its vertex */
};

struct frame {
	u32 vertex;
	u32 edge, end;
};

struct builder {
	const struct xcap_heap_graph *graph;
	struct xcap_heap_dominators *tree;
	struct vertex *vertices;
	u64 *seen; /* a bit for each node */
	XCAP_ARRAY(struct frame) stack;
	XCAP_ARRAY(struct crossing) crossings;
	u32 *sources; /* of the crossings, in order of the vertex that they lead to */
	u32 *first_source;
	XCAP_ARRAY(u32) path;
};

static struct frame discover(struct builder *builder, u32 node, u32 parent)
{
	const struct xcap_heap_graph *graph = builder->graph;
	u32 vertex = builder->tree->count++;

	builder->seen[node / 64] |= 1ULL << node % 64;
	builder->tree->node[vertex] = node;
	builder->vertices[vertex] = (struct vertex){ parent, vertex, .semi = parent };
	return (struct frame){ vertex, graph->first[node], graph->first[node + 1] };
}

static void number_from(struct builder *builder, u32 holder)
{
	const struct xcap_heap_graph *graph = builder->graph;
	struct frame frame = discover(builder, holder, 0);

	while (frame.edge != frame.end || builder->stack.count) {
		u32 to;

		if (frame.edge == frame.end) {
			size_t top = --builder->stack.count;

			frame = builder->stack.at[top];
			if (top >= AHEAD)
				__builtin_prefetch(
					&graph->edges.at[builder->stack.at[top - AHEAD].edge]);
		}
		to = graph->edges.at[frame.edge++].to;
		__builtin_prefetch(&graph->first[to]);
		if (frame.edge != frame.end)
			__builtin_prefetch(&graph->first[graph->edges.at[frame.edge].to]);
		if (builder->seen[to / 64] >> to % 64 & 1) {
			*xcap_array_add(&builder->crossings) =
				(struct crossing){ frame.vertex, to };
			continue;
		}
		if (frame.edge != frame.end)
			*xcap_array_add(&builder->stack) = frame;
		frame = discover(builder, to, frame.vertex);
	}
}

static void renumber_crossings(struct builder *builder)
{
	u32 *vertex_of = xcap_zalloc_table(builder->graph->nodes, sizeof(u32));

	for (u32 vertex = 1; vertex < builder->tree->count; vertex++)
		vertex_of[builder->tree->node[vertex]] = vertex;
	xcap_array_for_each(crossing, &builder->crossings)
		crossing->to = vertex_of[crossing->to];
	free(vertex_of);
}

/* A counting sort, which fills each vertex's stretch from its end. */
static void sort_crossings(struct builder *builder)
{
	const struct crossing *crossings = builder->crossings.at;
	size_t count = builder->crossings.count;
	u32 *first = xcap_zalloc_table((size_t)builder->tree->count + 1, sizeof(u32));

	for (size_t i = 0; i < count; i++)
		first[crossings[i].to]++;
	for (u32 vertex = 0; vertex < builder->tree->count; vertex++)
		first[vertex + 1] += first[vertex];
	builder->sources = xcap_zalloc_table(count, sizeof(u32));
	for (size_t i = 0; i < count; i++) {
		if (i + AHEAD + AHEAD < count) {
			__builtin_prefetch(&first[crossings[i + AHEAD + AHEAD].to]);
			__builtin_prefetch(&builder->sources[first[crossings[i + AHEAD].to] - 1]);
		}
		builder->sources[--first[crossings[i].to]] = crossings[i].from;
	}
	builder->first_source = first;
	xcap_array_free(&builder->crossings);
}

static void search(struct builder *builder)
{
	const struct xcap_heap_graph *graph = builder->graph;

	builder->seen = xcap_zalloc(graph->nodes / 64 + 1, sizeof(u64));
	xcap_array_reserve(&builder->stack, 1);
	for (u32 holder = graph->objects; holder < graph->nodes; holder++)
		number_from(builder, holder);
	free(builder->seen);
	xcap_array_free(&builder->stack);
	renumber_crossings(builder);
	sort_crossings(builder);
}

/* The first steps of the paths that are next to be compressed, a little further for each. */
static void prefetch_paths(const struct builder *builder, u32 source)
{
	const struct vertex *vertices = builder->vertices;

	for (u32 steps = 0; steps < PREFETCHED_STEPS && source >= PREFETCHED_STEPS * AHEAD;
	     steps++) {
		u32 vertex = builder->sources[source - (PREFETCHED_STEPS - steps) * AHEAD];

		for (u32 i = 0; i < steps; i++)
			vertex = vertices[vertex].ancestor;
		__builtin_prefetch(&vertices[vertex]);
	}
}

/* Compresses the path from `vertex` up through the vertices after `current`, which are done. */
static const struct vertex *evaluate(struct builder *builder, u32 vertex, u32 current)
{
	struct vertex *vertices = builder->vertices;

	for (u32 at = vertex; vertices[at].ancestor > current; at = vertices[at].ancestor)
		*xcap_array_add(&builder->path) = at;
	while (builder->path.count) {
		struct vertex *below = &vertices[builder->path.at[--builder->path.count]];
		const struct vertex *above = &vertices[below->ancestor];

		if (above->best_semi < below->best_semi) {
			below->best = above->best;
			below->best_semi = above->best_semi;
		}
		below->ancestor = above->ancestor;
	}
	return &vertices[vertex];
}

/*
 * Until a vertex's turn, its own place in `dominator` heads the list of those whose semidominator
 * it is. Their places link that list, until they get their dominator or a vertex that shares it.
 */
static void settle_waiting(struct builder *builder, u32 current)
{
	u32 *dominator = builder->tree->dominator;

	for (u32 waiting = dominator[current], next; waiting; waiting = next) {
		const struct vertex *vertex = evaluate(builder, waiting, current);

		next = dominator[waiting];
		dominator[waiting] = vertex->best_semi < current ? vertex->best : current;
	}
}

static void find_semidominator(struct builder *builder, u32 current)
{
	struct vertex *vertex = &builder->vertices[current];
	u32 *dominator = builder->tree->dominator;

	for (u32 i = builder->first_source[current + 1]; i-- > builder->first_source[current];) {
		u32 from = builder->sources[i];
		u32 semi = from <= current ? from : evaluate(builder, from, current)->best_semi;

		prefetch_paths(builder, i);
		vertex->semi = min(vertex->semi, semi);
	}
	vertex->best_semi = vertex->semi;
	if (vertex->semi == vertex->ancestor) {
		dominator[current] = vertex->semi;
	} else {
		dominator[current] = dominator[vertex->semi];
		dominator[vertex->semi] = current;
	}
}

void xcap_heap_dominators_build(struct xcap_heap_dominators *tree,
				const struct xcap_heap_graph *graph)
{
	size_t count = (size_t)graph->nodes + 1;
	struct builder builder = { graph, tree, xcap_zalloc_table(count, sizeof(struct vertex)) };

	*tree = (struct xcap_heap_dominators){ 1, xcap_zalloc_table(count, sizeof(u32)) };
	search(&builder);
	tree->dominator = xcap_zalloc_table(count, sizeof(u32));
	for (u32 current = tree->count - 1; current; current--) {
		settle_waiting(&builder, current);
		find_semidominator(&builder, current);
	}
	settle_waiting(&builder, 0);
	tree->dominator[0] = 0;
	for (u32 vertex = 1; vertex < tree->count; vertex++) {
		if (tree->dominator[vertex] != builder.vertices[vertex].semi)
			tree->dominator[vertex] = tree->dominator[tree->dominator[vertex]];
	}
	free(builder.vertices);
	free(builder.sources);
	free(builder.first_source);
	xcap_array_free(&builder.path);
}

void xcap_heap_dominators_free(struct xcap_heap_dominators *tree)
{
	free(tree->node);
	free(tree->dominator);
}
