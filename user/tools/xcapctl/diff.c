// SPDX-License-Identifier: MIT
/* `xcapctl diff`: what changed between two traces. */
#include "lib/analysis/gate.h"
#include "lib/symbols/choice.h"
#include "tools/xcapctl/diff_gates.h"
#include "tools/xcapctl/report.h"
#include "tools/xcapctl/table.h"

#define FAILURES_NAMED 5

static const char help[] =
	"Usage: xcapctl diff OLD NEW [OPTIONS]\n"
	"       xcapctl diff --gate GATE... --old TRACE... --new TRACE... [OPTIONS]\n"
	"\n"
	"Compares two traces function by function, and lists the greatest change first.\n"
	"It compares running time, which leaves out waiting. If either trace has no\n"
	"kernel events, it compares total time, as it always does for spans. Functions\n"
	"and spans are matched by name.\n"
	"\n"
	"With --gate it is a check for CI instead, on several runs of each version. It\n"
	"exits with status 3 if a figure has grown by more than the gate allows, and by\n"
	"more than the runs vary.\n"
	"\n"
	"  --gate GATE              'NAME:FIGURE>PERCENT', where NAME is a function,\n"
	"                           zone, frame or span, and FIGURE is a percentile such\n"
	"                           as p99, or max, mean or calls; can be repeated\n"
	"  --old TRACE...           the runs to compare with; five are a good number\n"
	"  --new TRACE...           the runs to judge\n"
	"  --fail-above PERCENT     exit with status 3 if the time of any function grew\n"
	"                           by more than PERCENT; such rows are marked with !\n"
	"  --min-share PERCENT      make --fail-above ignore functions that take less\n"
	"                           than PERCENT of the longest function's time (default:\n"
	"                           1); those under 1 ms are always ignored\n"
	"  -n N                     show N rows, or all with 0 (default: a screenful in a\n"
	"                           terminal, and all in a pipe)\n"
	"  --json                   print JSON instead of text\n" READING_HELP "\n"
	"Examples:\n"
	"  xcapctl diff before.bin after.bin\n"
	"  xcapctl diff --gate 'frame:p99>20%' --old old*.bin --new new*.bin\n";

static const struct option long_options[] = {
	READING_OPTIONS,
	JSON_OPTION,
	{ "gate", required_argument, NULL, OPTION_GATE },
	{ "old", required_argument, NULL, OPTION_OLD },
	{ "new", required_argument, NULL, OPTION_NEW },
	{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE },
	{ "min-share", required_argument, NULL, OPTION_MIN_SHARE },
	{ NULL },
};

struct comparison {
	struct reading sides[XCAP_SIDES];
	struct xcap_diff diff;
	size_t limit;
	bool has_gate;
	struct xcap_gate gate;
};

static const struct xcap_function_profile *profile_of(const struct xcap_diff *diff,
						      const struct xcap_pair *pair, int side)
{
	static const struct xcap_function_profile absent;

	return pair->function[side] ? &diff->profiles[side].functions[pair->function[side]] :
				      &absent;
}

static bool is_over(const struct comparison *comparison, const struct xcap_pair *pair)
{
	return comparison->has_gate &&
	       xcap_gate_is_over(&comparison->gate, &comparison->diff, pair);
}

static void print_json(const struct comparison *comparison, size_t count)
{
	const struct xcap_diff *diff = &comparison->diff;
	struct xcap_json json;

	xcap_json_begin(&json, stdout);
	xcap_json_string(&json, "measure", diff->by_running ? "running_ns" : "total_ns");
	xcap_json_open(&json, "functions", '[');
	for (const struct xcap_pair *pair = diff->pairs.at; count--; pair++) {
		xcap_json_open(&json, NULL, '{');
		xcap_json_string(&json, "name", pair->name);
		xcap_json_bool(&json, "over_threshold", is_over(comparison, pair));
		for (int side = 0; side < XCAP_SIDES; side++) {
			const char *key = side == XCAP_OLD ? "old" : "new";

			if (pair->function[side])
				report_function_json(&json, key, diff->traces[side],
						     &diff->profiles[side], pair->function[side]);
			else
				xcap_json_string(&json, key, NULL);
		}
		xcap_json_close(&json, '}');
	}
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}

static void add_change(struct table *table, bool known, u64 before, u64 after)
{
	if (!known)
		table_add(table, "-");
	else if (before == after)
		table_add(table, "0");
	else
		table_add(table, "%c%s", after > before ? '+' : '-',
			  duration_text(max(before, after) - min(before, after)));
}

static struct xcap_label percent_label(const struct xcap_pair *pair)
{
	double before = (double)max(pair->time[XCAP_OLD], 1ULL);
	double percent = (double)xcap_pair_change(pair) * 100 / before;
	struct xcap_label label = { "0%" };

	if (percent > 0.5)
		snprintf(label.text, sizeof(label.text), "%c%.0f%%",
			 pair->time[XCAP_NEW] > pair->time[XCAP_OLD] ? '+' : '-', percent);
	return label;
}

/* Adds a cell with "old -> new", or with one value if the two read the same. */
static void add_both(struct table *table, const struct xcap_label both[XCAP_SIDES])
{
	if (strcmp(both[XCAP_OLD].text, both[XCAP_NEW].text) != 0)
		table_add(table, "%s -> %s", both[XCAP_OLD].text, both[XCAP_NEW].text);
	else
		table_add(table, "%s", both[XCAP_NEW].text);
}

/* Returns the function's name as the newer trace that has it shows it. The caller frees it. */
static char *caption_of(const struct xcap_diff *diff, const struct xcap_pair *pair)
{
	int side = pair->function[XCAP_NEW] ? XCAP_NEW : XCAP_OLD;

	return xcap_function_caption(&diff->traces[side]->names, pair->function[side]);
}

static const char *remark_on(const struct xcap_diff *diff, const struct xcap_pair *pair)
{
	const char *remark = "";

	for (int side = 0; side < XCAP_SIDES && !*remark; side++) {
		remark = profile_of(diff, pair, side)->is_span ?
				 " (span, total time)" :
				 report_caveat(&diff->traces[side]->names, pair->function[side]);
	}
	return remark;
}

/* Adds the first three cells. */
static void add_changes(struct table *table, const struct xcap_diff *diff,
			const struct xcap_pair *pair)
{
	add_change(table, !pair->untimed, pair->time[XCAP_OLD], pair->time[XCAP_NEW]);
	if (pair->function[XCAP_OLD] && pair->function[XCAP_NEW])
		table_add(table, "%s", pair->untimed ? "-" : percent_label(pair).text);
	else
		table_add(table, pair->function[XCAP_NEW] ? "new" : "gone");
	add_change(table, !pair->untimed, profile_of(diff, pair, XCAP_OLD)->self,
		   profile_of(diff, pair, XCAP_NEW)->self);
}

static void add_row(struct table *table, const struct comparison *comparison,
		    const struct xcap_pair *pair)
{
	struct xcap_label calls[XCAP_SIDES], each[XCAP_SIDES], tail[XCAP_SIDES], none = { "-" };
	const struct xcap_diff *diff = &comparison->diff;
	char *caption = caption_of(diff, pair);

	for (int side = 0; side < XCAP_SIDES; side++) {
		const struct xcap_function_profile *function = profile_of(diff, pair, side);
		const struct xcap_histogram *durations = &function->durations;

		calls[side] = xcap_count_label(function->calls);
		each[side] = tail[side] = none;
		if (function->calls &&
		    !diff->traces[side]->names.functions.at[pair->function[side]].untimed)
			each[side] = xcap_duration_label(pair->time[side] / function->calls);
		if (durations->size)
			tail[side] = xcap_duration_label(xcap_histogram_percentile(durations, 99));
	}
	add_changes(table, diff, pair);
	add_both(table, calls);
	add_both(table, each);
	add_both(table, tail);
	table_add(table, "%s%s%s", is_over(comparison, pair) ? "! " : "", caption,
		  remark_on(diff, pair));
	free(caption);
}

static void print_text(const struct comparison *comparison, size_t count)
{
	static const struct column columns[] = {
		{ "change" },	   { "self", 3 }, { "calls" },
		{ "per call", 1 }, { "p99", 2 },  { "function" },
	};
	const struct xcap_diff *diff = &comparison->diff;
	struct table table = { 0 };

	for (int side = 0; side < XCAP_SIDES; side++)
		reading_print_heading(&comparison->sides[side]);
	if (!diff->by_running)
		print_prose(
			"Note: at least one trace has no kernel events, so this compares total times, including waits.");
	putchar('\n');
	table_add_column(&table, diff->by_running ? "running" : "total", 0);
	table_add_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < count; i++)
		add_row(&table, comparison, &diff->pairs.at[i]);
	table_print(&table);
	report_print_rest(count, diff->pairs.count, "function");
}

static void name_failures(const struct comparison *comparison)
{
	const struct xcap_diff *diff = &comparison->diff;
	size_t over = 0;

	xcap_array_for_each(pair, &diff->pairs) {
		char *caption;

		if (!is_over(comparison, pair) || over++ >= FAILURES_NAMED)
			continue;
		caption = caption_of(diff, pair);
		cli_say("%s is over the threshold: %s -> %s, %s", caption,
			duration_text(pair->time[XCAP_OLD]), duration_text(pair->time[XCAP_NEW]),
			percent_label(pair).text);
		free(caption);
	}
	if (over > FAILURES_NAMED)
		cli_say("... and %s more", count_text(over - FAILURES_NAMED));
}

static void tell_skipped(const struct xcap_diff *diff)
{
	size_t count = 0;

	xcap_array_for_each(pair, &diff->pairs)
		count += xcap_gate_skips(diff, pair);
	if (count)
		cli_say("note: --fail-above did not judge %s parked, counted or partly patched function%s",
			count_text(count), plural(count));
}

/* Says why the gate failed, if it did, and returns the exit status. */
static int report_gate(const struct comparison *comparison)
{
	switch (xcap_gate_check(&comparison->gate, &comparison->diff)) {
	case XCAP_GATE_SLOWER:
		name_failures(comparison);
		tell_skipped(&comparison->diff);
		return EXIT_OVER_THRESHOLD;
	case XCAP_GATE_NOTHING_IN_COMMON:
		return cli_fail("the traces have no function in common, so nothing was compared");
	case XCAP_GATE_CALLS_MISSING:
		return cli_fail(
			"calls are missing or mistimed in %s, so nothing was judged; record it again, with a larger --buffer if events were lost or overwritten",
			comparison
				->sides[xcap_gate_accepts(&comparison->diff.profiles[XCAP_NEW]) ?
						XCAP_OLD :
						XCAP_NEW]
				.path);
	case XCAP_GATE_ALL_SKIPPED:
		return cli_fail(
			"every function that the traces share is parked, counted or partly patched, so nothing was judged");
	case XCAP_GATE_PASSED:
		tell_skipped(&comparison->diff);
		break;
	}
	return EXIT_SUCCESS;
}

static int compare_sides(struct comparison *comparison)
{
	struct reading *sides = comparison->sides;
	int status;

	xcap_diff_build(&comparison->diff, &sides[XCAP_OLD].trace, &sides[XCAP_NEW].trace,
			sides->filter);
	(sides->json ? print_json : print_text)(comparison, min(comparison->diff.pairs.count,
								comparison->limit));
	fflush(stdout);
	for (int side = 0; side < XCAP_SIDES; side++)
		reading_warn(&sides[side]);
	status = comparison->has_gate ? report_gate(comparison) : EXIT_SUCCESS;
	xcap_diff_free(&comparison->diff);
	return status;
}

/* It takes the words that follow the option too, as a shell's wildcard gives several. */
static void add_traces(struct diff_gates *gates, enum xcap_side side, int argc, char **argv)
{
	*xcap_array_add(&gates->paths[side]) = optarg;
	while (optind < argc && *argv[optind] != '-')
		*xcap_array_add(&gates->paths[side]) = argv[optind++];
	if (gates->paths[side].count > XCAP_RUNS_MAX)
		cli_usage_error("a side takes at most %d traces", XCAP_RUNS_MAX);
}

static int run_gates(struct diff_gates *gates, const struct reading *options, int argc, char **argv)
{
	if (!gates->all.count)
		cli_usage_error("--old and --new go with --gate; without it, give just two traces");
	if (cli_given(OPTION_FAIL_ABOVE))
		cli_usage_error("give either --gate or --fail-above, not both");
	cli_no_effect('n', "--gate shows no table");
	for (int side = 0; side < XCAP_SIDES; side++) {
		if (!cli_given(OPTION_OLD) && !cli_given(OPTION_NEW) && optind < argc)
			*xcap_array_add(&gates->paths[side]) = argv[optind++];
		if (!gates->paths[side].count)
			cli_usage_error("--gate needs traces on both sides, with --old and --new");
	}
	cli_limit_operands(argc, argv, 0);
	return diff_gates_run(gates, options);
}

static int run(int argc, char **argv)
{
	struct comparison comparison = { { READING_INIT, READING_INIT },
					 .gate.min_share = XCAP_GATE_MIN_SHARE };
	struct reading *before = &comparison.sides[XCAP_OLD], *after = &comparison.sides[XCAP_NEW];
	static struct diff_gates gates;
	int option, status;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'n') {
			comparison.limit = cli_number("-n", optarg, 0, INT32_MAX) ?: SIZE_MAX;
		} else if (option == OPTION_FAIL_ABOVE) {
			comparison.gate.threshold = cli_percent("--fail-above", optarg);
			comparison.has_gate = true;
		} else if (option == OPTION_GATE) {
			diff_gates_add(&gates, optarg);
		} else if (option == OPTION_OLD || option == OPTION_NEW) {
			add_traces(&gates, option == OPTION_OLD ? XCAP_OLD : XCAP_NEW, argc, argv);
		} else if (option == OPTION_MIN_SHARE) {
			comparison.gate.min_share = cli_percent("--min-share", optarg);
		} else {
			reading_take_option(before, option);
			reading_take_option(after, option);
		}
	}
	if (gates.all.count || cli_given(OPTION_OLD) || cli_given(OPTION_NEW))
		return run_gates(&gates, before, argc, argv);
	cli_limit_operands(argc, argv, XCAP_SIDES);
	if (argc - optind < XCAP_SIDES)
		cli_usage_error("it takes two traces, the old and the new");
	if (!strcmp(argv[optind], "-") && !strcmp(argv[optind + 1], "-"))
		cli_usage_error("only one trace can come from standard input");
	comparison.limit = comparison.limit ?: report_default_limit(before, 1);

	if (reading_open(before, argc - 1, argv))
		return EXIT_FAILURE;
	optind++;
	status = reading_open(after, argc, argv);
	if (!status) {
		if (before->json) {
			reading_load_lines(before);
			reading_load_lines(after);
		}
		status = compare_sides(&comparison);
		reading_close(after);
	}
	reading_close(before);
	return status;
}

const struct command command_diff = {
	"diff", "show what changed between two traces", help, long_options, "n:", run,
};
