// SPDX-License-Identifier: MIT
/* The report by path of calls. */
#include "analysis/tree.h"
#include "xcapctl/report.h"
#include "xcapctl/table.h"

/* Deeper rows give their depth as a number. */
#define INDENT_MAX 24

struct row {
	u32 node;
	u32 depth;
};

struct rows {
	XCAP_ARRAY(struct row) shown;
	size_t all;
};

static int by_total_falling(const void *left, const void *right)
{
	return compare(*(const u64 *)right, *(const u64 *)left);
}

/* A parent's total is at least its child's, so the longest nodes form a tree by themselves. */
static u64 find_threshold(const struct xcap_tree *tree, size_t limit, size_t *ties)
{
	XCAP_ARRAY(u64) totals = { 0 };
	u64 threshold;

	*ties = limit;
	if (limit >= tree->nodes.count - 1)
		return 0;
	xcap_array_reserve(&totals, tree->nodes.count);
	for (size_t i = 1; i < tree->nodes.count; i++)
		*xcap_array_add(&totals) = tree->nodes.at[i].total;
	xcap_array_sort(&totals, by_total_falling);
	threshold = totals.at[limit - 1];
	xcap_array_for_each(total, &totals)
		*ties -= *total > threshold;
	xcap_array_free(&totals);
	return threshold;
}

/* Depth first, without recursion: a path may be millions of calls long. */
static void choose_rows(struct rows *rows, const struct xcap_tree *tree, size_t limit)
{
	const struct xcap_node *nodes = tree->nodes.at;
	u32 node = nodes[0].first_child, depth = 0;
	size_t ties;
	u64 threshold = find_threshold(tree, limit, &ties);

	while (node) {
		rows->all++;
		if (nodes[node].total > threshold ||
		    (nodes[node].total == threshold && ties && ties--))
			*xcap_array_add(&rows->shown) = (struct row){ node, depth };
		if (nodes[node].first_child) {
			node = nodes[node].first_child;
			depth++;
			continue;
		}
		for (; node && !nodes[node].next_sibling; depth--)
			node = nodes[node].parent;
		node = nodes[node].next_sibling;
	}
}

static void print_json(const struct xcap_trace *trace, const struct xcap_tree *tree,
		       const struct rows *rows)
{
	struct xcap_json json;

	reading_begin_json(&json, trace);
	xcap_json_open(&json, "tree", '[');
	xcap_array_for_each(row, &rows->shown) {
		const struct xcap_node *node = &tree->nodes.at[row->node];

		xcap_json_open(&json, NULL, '{');
		xcap_json_number(&json, "depth", row->depth);
		xcap_json_string(&json, "name", xcap_function_name(&trace->names, node->function));
		xcap_json_number(&json, "calls", node->calls);
		xcap_json_number(&json, "total_ns", node->total);
		xcap_json_number(&json, "self_ns", node->self);
		xcap_json_close(&json, '}');
	}
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}

static void print_text(const struct report *report, const struct xcap_tree *tree,
		       const struct rows *rows)
{
	struct table table = { 0 };

	reading_print_heading(&report->reading);
	table_add_column(&table, "total", 0);
	table_add_column(&table, "self", 0);
	table_add_column(&table, "calls", 0);
	table_add_column(&table, "function", 0);
	xcap_array_for_each(row, &rows->shown) {
		const struct xcap_node *node = &tree->nodes.at[row->node];
		const char *name = xcap_function_name(&report->reading.trace.names, node->function);

		table_add_duration(&table, true, node->total);
		table_add_duration(&table, true, node->self);
		table_add(&table, "%s", count_text(node->calls));
		if (row->depth <= INDENT_MAX)
			table_add(&table, "%*s%s", (int)row->depth * 2, "", name);
		else
			table_add(&table, "%*u: %s", INDENT_MAX * 2, row->depth, name);
	}
	putchar('\n');
	table_print(&table);
	report_print_rest(rows->shown.count, rows->all, "shorter path");
}

int report_tree(struct report *report)
{
	struct xcap_walk walk = { .trace = &report->reading.trace,
				  .filter = report->reading.filter };
	struct rows rows = { 0 };
	struct xcap_tree tree;

	xcap_tree_build(&tree, &walk);
	if (tree.full || walk.too_deep)
		cli_say("warning: the trace has over %s paths; calls on the others count as their callers' own time",
			count_text(XCAP_TREE_NODES_MAX));
	choose_rows(&rows, &tree, report->limit);
	if (report->reading.json)
		print_json(walk.trace, &tree, &rows);
	else
		print_text(report, &tree, &rows);
	xcap_array_free(&rows.shown);
	xcap_tree_free(&tree);
	return EXIT_SUCCESS;
}
