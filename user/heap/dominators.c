// SPDX-License-Identifier: MIT
/*
 * Lengauer and Tarjan's algorithm with path compression, O(m log n) on any graph. Nothing recurses,
 * as a list may be as long as the heap. Vertices are numbered in depth-first order; 0 also ends lists.
 */
#include "heap/dominators.h"

struct vertex {
	u32 ancestor; /* its parent, until the path is compressed */
	u32 best;     /* the vertex with the least semidominator on the path up to that ancestor */
	u32 best_semi;
	u32 semi;
};

/* An edge from a later vertex. Those from earlier ones are settled as they are met. */
struct back_edge {
	u32 from;
	u32 next;
};

struct builder {
	const struct xcap_heap_graph *graph;
	struct xcap_heap_dominators *tree;
	struct vertex *vertices;
	u32 *first_back; /* by vertex */
	XCAP_ARRAY(struct back_edge) back;
	XCAP_ARRAY(u32) path;
};

struct frame {
	u32 vertex;
	u32 edge, end;
};

static struct frame discover(struct builder *builder, u32 *numbers, u32 node, u32 parent)
{
	const struct xcap_heap_graph *graph = builder->graph;
	u32 vertex = numbers[node] = builder->tree->count++;

	builder->tree->node[vertex] = node;
	builder->vertices[vertex] = (struct vertex){ parent, vertex, .semi = parent };
	return (struct frame){ vertex, graph->first[node], graph->first[node + 1] };
}

static void meet_again(struct builder *builder, u32 from, u32 to)
{
	if (from < to) {
		builder->vertices[to].semi = min(builder->vertices[to].semi, from);
	} else if (from > to) {
		*xcap_array_add(&builder->back) =
			(struct back_edge){ from, builder->first_back[to] };
		builder->first_back[to] = builder->back.count - 1;
	}
}

static void number_from(struct builder *builder, u32 *numbers, u32 holder)
{
	const struct xcap_heap_graph *graph = builder->graph;
	struct frame frame = discover(builder, numbers, holder, 0);
	XCAP_ARRAY(struct frame) stack = { 0 };

	xcap_array_reserve(&stack, 1);
	while (frame.edge != frame.end || stack.count) {
		u32 to;

		if (frame.edge == frame.end)
			frame = stack.at[--stack.count];
		to = graph->edges.at[frame.edge++].to;
		__builtin_prefetch(&graph->first[to]);
		if (frame.edge < frame.end) {
			__builtin_prefetch(&numbers[graph->edges.at[frame.edge].to]);
			__builtin_prefetch(&graph->first[graph->edges.at[frame.edge].to]);
		}
		if (numbers[to]) {
			meet_again(builder, frame.vertex, numbers[to]);
			continue;
		}
		if (frame.edge < frame.end)
			*xcap_array_add(&stack) = frame;
		frame = discover(builder, numbers, to, frame.vertex);
	}
	xcap_array_free(&stack);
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

	for (u32 i = builder->first_back[current]; i; i = builder->back.at[i].next) {
		u32 semi = evaluate(builder, builder->back.at[i].from, current)->best_semi;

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
	u32 *numbers = xcap_zalloc(graph->nodes, sizeof(u32));
	struct builder builder = { graph, tree, xcap_zalloc(count, sizeof(struct vertex)),
				   xcap_zalloc(count, sizeof(u32)) };

	*tree = (struct xcap_heap_dominators){ 1, xcap_zalloc(count, sizeof(u32)) };
	xcap_array_add(&builder.back);
	for (u32 holder = graph->objects; holder < graph->nodes; holder++)
		number_from(&builder, numbers, holder);
	free(numbers);

	tree->dominator = xcap_zalloc(count, sizeof(u32));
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
	free(builder.first_back);
	xcap_array_free(&builder.back);
	xcap_array_free(&builder.path);
}

void xcap_heap_dominators_free(struct xcap_heap_dominators *tree)
{
	free(tree->node);
	free(tree->dominator);
}
