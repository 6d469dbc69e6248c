// SPDX-License-Identifier: MIT
/* `xcapctl report FUNCTION --by NAME`: a function's calls, grouped by a value. */
#include "lib/analysis/groups.h"
#include "lib/symbols/choice.h"
#include "tools/xcapctl/report.h"
#include "tools/xcapctl/table.h"
#include "tools/xcapctl/values.h"

static u64 rank_of(const struct xcap_group *group, const char *key)
{
	const struct xcap_histogram *durations = &group->durations;

	if (!strcmp(key, "calls"))
		return group->calls;
	if (!strcmp(key, "min") || !strcmp(key, "max"))
		return strcmp(key, "min") ? durations->max : durations->min;
	if (!strcmp(key, "p50") || !strcmp(key, "p99"))
		return xcap_histogram_percentile(durations, strcmp(key, "p50") ? 99 : 50);
	return strcmp(key, "name") ? group->total : 0;
}

static int by_value(const struct xcap_value *a, const struct xcap_value *b)
{
	if (a->type != b->type)
		return compare(a->type, b->type);
	if (a->text)
		return strcmp(a->text, b->text);
	return a->type == XCAP_VALUE_SIGNED ? compare((s64)a->number, (s64)b->number) :
					      compare(a->number, b->number);
}

static int by_rank(const void *left, const void *right, void *key)
{
	const struct xcap_group *a = left, *b = right;
	u64 first = rank_of(a, key), second = rank_of(b, key);

	return compare(second, first) ?: by_value(&a->value, &b->value);
}

static void print_json(const struct report *report, const struct xcap_groups *groups, u32 function)
{
	const struct xcap_trace *trace = &report->reading.trace;
	struct xcap_json json;

	reading_begin_json(&json, trace);
	xcap_json_string(&json, "function", xcap_function_name(&trace->names, function));
	xcap_json_string(&json, "by", report->by);
	xcap_json_open(&json, "groups", '[');
	for (size_t i = 0; i < min(groups->all.count, report->limit); i++) {
		const struct xcap_group *group = &groups->all.at[i];
		const struct xcap_histogram *durations = &group->durations;

		xcap_json_open(&json, NULL, '{');
		xcap_value_json(&json, "value", &group->value);
		xcap_json_number(&json, "calls", group->calls);
		xcap_json_number(&json, "total_ns", group->total);
		xcap_json_number_if(&json, "min_ns", durations->size, durations->min);
		xcap_json_number_if(&json, "p50_ns", durations->size,
				    xcap_histogram_percentile(durations, 50));
		xcap_json_number_if(&json, "p99_ns", durations->size,
				    xcap_histogram_percentile(durations, 99));
		xcap_json_number_if(&json, "max_ns", durations->size, durations->max);
		xcap_json_close(&json, '}');
	}
	xcap_json_close(&json, ']');
	xcap_json_number(&json, "calls_without_value", groups->calls_without);
	xcap_json_number(&json, "calls_left_out", groups->calls_left_out);
	xcap_json_close(&json, '}');
}

static void print_text(const struct report *report, const struct xcap_groups *groups, u32 function)
{
	static const char *const titles[] = { "calls", "total", "p50", "p99", "max", "value" };
	char *name = xcap_function_caption(&report->reading.trace.names, function);
	size_t shown = min(groups->all.count, report->limit);
	struct table table = { 0 };

	reading_print_heading(&report->reading);
	print_prose("The calls of %s, by %s:", name, report->by);
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		table_add_column(&table, titles[i], 0);
	for (size_t i = 0; i < shown; i++) {
		const struct xcap_group *group = &groups->all.at[i];
		const struct xcap_histogram *durations = &group->durations;
		char *value = xcap_value_quoted(&group->value);

		table_add(&table, "%s", count_text(group->calls));
		table_add_duration(&table, true, group->total);
		table_add_duration(&table, durations->size,
				   xcap_histogram_percentile(durations, 50));
		table_add_duration(&table, durations->size,
				   xcap_histogram_percentile(durations, 99));
		table_add_duration(&table, durations->size, durations->max);
		table_add(&table, "%s", value);
		free(value);
	}
	table_print(&table);
	report_print_rest(shown, groups->all.count, "value");
	if (groups->has_recursion)
		print_prose(
			"Note: the function is recursive, so the totals count the time of an inner call again.");
	if (groups->calls_without)
		print_prose("Calls that have no such value: %s.",
			    count_text(groups->calls_without));
	if (groups->calls_left_out)
		print_prose("Calls with values beyond the first %s, which are left out: %s.",
			    count_text(XCAP_GROUPS_OF_CALLS_MAX),
			    count_text(groups->calls_left_out));
	free(name);
}

int report_groups(struct report *report)
{
	static const char *const keys[] = { "total", "calls", "name", "min", "p50", "p99", "max" };
	const char *key = report->sort_name ?: "total";
	struct reading *reading = &report->reading;
	struct xcap_groups groups;
	size_t known = 0;
	u32 function = 0;
	bool *marks;
	int name;

	while (known < ARRAY_SIZE(keys) && strcmp(keys[known], key) != 0)
		known++;
	if (known == ARRAY_SIZE(keys))
		cli_usage_error("with --by, --sort takes total, calls, name, min, p50, p99 or max");
	name = values_find_name(&reading->trace, report->by);
	marks = name < 0 ? NULL : reading_find_functions(reading, report->function);
	if (!marks || !values_check_function(&reading->trace, marks)) {
		free(marks);
		return EXIT_FAILURE;
	}
	while (!marks[function])
		function++;
	xcap_groups_build(&groups, &reading->trace, reading->filter, marks, name);
	if (groups.all.count)
		qsort_r(groups.all.at, groups.all.count, sizeof(*groups.all.at), by_rank,
			(void *)key);
	(reading->json ? print_json : print_text)(report, &groups, function);
	xcap_groups_free(&groups);
	free(marks);
	return EXIT_SUCCESS;
}
