// SPDX-License-Identifier: MIT
#include "analysis/tree.h"

/* Its tag is its caller's node. */
#define FRAME_MERGED XCAP_FRAME_VISITOR

#define tree_of(pointer) container_of(pointer, struct xcap_tree, visitor)

static void enter(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack)
{
	struct xcap_tree *tree = tree_of(visitor);
	struct xcap_frame *frame = stack->top;
	u64 parent = frame[-1].tag, key = parent << 32 | frame->function;

	frame->tag = frame[-1].flags & FRAME_MERGED ? 0 : xcap_map_get(&tree->children, key);
	if (likely(frame->tag))
		return;
	if (tree->nodes.count >= XCAP_TREE_NODES_MAX) {
		tree->full = true;
		frame->tag = parent;
		frame->flags |= FRAME_MERGED;
		return;
	}
	frame->tag = tree->nodes.count;
	*xcap_array_add(&tree->nodes) = (struct xcap_node){ frame->function, parent };
	xcap_map_set(&tree->children, key, frame->tag);
}

static void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack, const struct xcap_call *call)
{
	const struct xcap_frame *frame = stack->top;
	struct xcap_node *node = &tree_of(visitor)->nodes.at[frame->tag];

	if (!(frame->flags & XCAP_FRAME_SELECTED))
		return;
	node->calls += !(frame->flags & (XCAP_FRAME_INHERITED | FRAME_MERGED));
	node->self += call->total - frame->callees;
}

static void wait(struct xcap_visitor *visitor, struct xcap_thread *thread,
		 const struct xcap_wait *wait)
{
	const struct xcap_frame *frame = thread->stack->top;

	if (frame->flags & XCAP_FRAME_SELECTED)
		tree_of(visitor)->nodes.at[frame->tag].self_away[wait->state] +=
			wait->end - wait->begin;
}

static int by_total(const void *left, const void *right, void *nodes)
{
	u32 a = *(const u32 *)left, b = *(const u32 *)right;

	return compare(((struct xcap_node *)nodes)[a].total, ((struct xcap_node *)nodes)[b].total) ?:
		       compare(b, a);
}

static void link_children(struct xcap_tree *tree)
{
	struct xcap_node *nodes = tree->nodes.at;
	u32 *order = xcap_zalloc(tree->nodes.count, sizeof(*order));
	size_t count = 0;

	for (u32 i = tree->nodes.count; i--;) {
		nodes[i].total += nodes[i].self;
		if (!i || (!nodes[i].total && !nodes[i].calls))
			continue;
		nodes[nodes[i].parent].total += nodes[i].total;
		order[count++] = i;
	}
	qsort_r(order, count, sizeof(*order), by_total, nodes);
	for (size_t i = 0; i < count; i++) {
		struct xcap_node *parent = &nodes[nodes[order[i]].parent];

		nodes[order[i]].next_sibling = parent->first_child;
		parent->first_child = order[i];
	}
	free(order);
}

void xcap_tree_build(struct xcap_tree *tree, struct xcap_walk *walk)
{
	*tree = (struct xcap_tree){ .visitor = { .enter = enter, .leave = leave, .wait = wait } };
	xcap_array_add(&tree->nodes);
	walk->visitor = &tree->visitor;
	xcap_walk_run(walk);
	xcap_map_free(&tree->children);
	link_children(tree);
}

void xcap_tree_free(struct xcap_tree *tree)
{
	xcap_array_free(&tree->nodes);
}
