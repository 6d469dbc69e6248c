// SPDX-License-Identifier: MIT
/* The report by path of calls. */
#include "lib/analysis/tree.h"
#include "lib/symbols/choice.h"
#include "tools/xcapctl/report.h"
#include "tools/xcapctl/table.h"

/* Rows below this depth are not indented further, and give their depth as a number. */
#define INDENT_MAX 24

static void print_json(const struct xcap_trace *trace, const struct xcap_tree *tree,
		       const struct xcap_tree_rows *rows)
{
	struct xcap_json json;

	reading_begin_json(&json, trace);
	xcap_json_open(&json, "tree", '[');
	xcap_array_for_each(row, &rows->shown) {
		const struct xcap_node *node = &tree->nodes.at[row->node];

		xcap_json_open(&json, NULL, '{');
		xcap_json_number(&json, "depth", row->depth);
		xcap_json_string(&json, "name", xcap_function_name(&trace->names, node->function));
		reading_names_json(&json, &trace->names, node->function);
		xcap_json_number(&json, "calls", node->calls);
		xcap_json_number(&json, "total_ns", node->total);
		xcap_json_number(&json, "self_ns", node->self);
		xcap_json_close(&json, '}');
	}
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}

static void print_text(const struct report *report, const struct xcap_tree *tree,
		       const struct xcap_tree_rows *rows)
{
	const struct xcap_names *names = &report->reading.trace.names;
	struct table table = { 0 };

	reading_print_heading(&report->reading);
	table_add_column(&table, "total", 0);
	table_add_column(&table, "self", 0);
	table_add_column(&table, "calls", 0);
	table_add_column(&table, "function", 0);
	xcap_array_for_each(row, &rows->shown) {
		const struct xcap_node *node = &tree->nodes.at[row->node];
		char *name = xcap_function_caption(names, node->function);
		const char *caveat = report_caveat(names, node->function);

		table_add_duration(&table, true, node->total);
		table_add_duration(&table, true, node->self);
		table_add(&table, "%s", count_text(node->calls));
		if (row->depth <= INDENT_MAX)
			table_add(&table, "%*s%s%s", (int)row->depth * 2, "", name, caveat);
		else
			table_add(&table, "%*u: %s%s", INDENT_MAX * 2, row->depth, name, caveat);
		free(name);
	}
	putchar('\n');
	table_print(&table);
	report_print_rest(rows->shown.count, rows->all, "shorter path");
}

int report_tree(struct report *report)
{
	struct xcap_walk walk = { .trace = &report->reading.trace,
				  .filter = report->reading.filter };
	struct xcap_tree_rows rows = { 0 };
	struct xcap_tree tree;

	xcap_tree_build(&tree, &walk);
	reading_tell_doubts(walk.doubts, cli_say);
	if (tree.full || walk.too_deep)
		cli_say("warning: the tree is limited to %s call paths; the rest count as their callers' self time",
			count_text(XCAP_TREE_NODES_MAX));
	xcap_tree_choose_rows(&rows, &tree, report->limit);
	if (report->reading.json)
		print_json(walk.trace, &tree, &rows);
	else
		print_text(report, &tree, &rows);
	xcap_array_free(&rows.shown);
	xcap_tree_free(&tree);
	return EXIT_SUCCESS;
}
