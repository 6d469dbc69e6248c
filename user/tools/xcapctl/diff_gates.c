// SPDX-License-Identifier: MIT
#include "tools/xcapctl/diff_gates.h"
#include "tools/xcapctl/table.h"

static const char *const side_names[XCAP_SIDES] = { "old", "new" };

static char *trimmed(const char *start, const char *end)
{
	start += min(strspn(start, " "), (size_t)(end - start));
	while (end > start && end[-1] == ' ')
		end--;
	return xcap_strndup(start, end - start);
}

static bool parse_figure(struct xcap_run_gate *gate, const char *text)
{
	u64 millionths = XCAP_MILLION;

	if (!strcasecmp(text, "mean"))
		gate->figure = XCAP_FIGURE_MEAN;
	else if (!strcasecmp(text, "calls"))
		gate->figure = XCAP_FIGURE_CALLS;
	else if (strcasecmp(text, "max") != 0 &&
		 (strncasecmp(text, "p", 1) != 0 || !xcap_parse_percent(text + 1, &millionths)))
		return false;
	gate->quantile = millionths;
	return millionths && millionths <= XCAP_MILLION;
}

/* Splits at the last '>' and the last ':' before it, since a C++ name may contain others. */
void diff_gates_add(struct diff_gates *gates, const char *text)
{
	const char *sign = strrchr(text, '>'),
		   *colon = sign ? memrchr(text, ':', sign - text) : NULL;
	struct diff_gate *added = xcap_array_add(&gates->all);

	if (!colon || colon == text || colon[-1] == ':')
		cli_usage_error(
			"--gate takes 'NAME:FIGURE>PERCENT', in quotes, as in 'frame:p99>10%%'; not '%s'",
			text);
	added->gate.function = trimmed(text, colon);
	added->figure = trimmed(colon + 1, sign);
	added->gate.threshold = cli_percent("--gate", sign + 1);
	if (!parse_figure(&added->gate, added->figure))
		cli_usage_error(
			"the figure of --gate is a percentile such as p50, or max, mean or calls; not '%s'",
			added->figure);
}

static int add_run(struct xcap_run_gate *gate, enum xcap_side side, struct reading *reading)
{
	bool *marks = reading_find_functions(reading, gate->function);
	struct xcap_error error;
	u32 function = 0;

	if (!marks)
		return EXIT_FAILURE;
	while (!marks[function])
		function++;
	free(marks);
	if (xcap_run_gate_add(gate, side, &reading->trace, function, reading->filter, &error))
		return cli_fail("can't judge '%s' in %s: %s", gate->function, reading->path,
				error.text);
	return 0;
}

static int read_side(struct diff_gates *gates, enum xcap_side side, const struct reading *options)
{
	int status = 0;

	for (size_t i = 0; !status && i < gates->paths[side].count; i++) {
		struct reading reading;

		if (reading_open_like(&reading, options, gates->paths[side].at[i]))
			return EXIT_FAILURE;
		xcap_array_for_each(each, &gates->all)
			status = status ?: add_run(&each->gate, side, &reading);
		xcap_speed_table_add(&gates->speeds, side, &reading.trace, reading.filter);
		reading_warn(&reading);
		reading_close(&reading);
	}
	return status;
}

static struct xcap_label label_of(const struct xcap_run_gate *gate, double figure)
{
	return (gate->figure == XCAP_FIGURE_CALLS ? xcap_count_label :
						    xcap_duration_label)((u64)(figure + 0.5));
}

static void print_runs(const struct xcap_run_gate *gate, enum xcap_side side)
{
	char *text = NULL;

	for (size_t i = 0; i < gate->runs[side].count; i++)
		xcap_append(&text, "%s%s", i ? ", " : "",
			    label_of(gate, gate->runs[side].at[i]).text);
	print_prose_item(side_names[side], "%s", text);
	free(text);
}

static double growth_percent(const struct xcap_run_comparison *comparison)
{
	const double *figures = comparison->figures;

	return 100 * (figures[XCAP_NEW] - figures[XCAP_OLD]) / max(figures[XCAP_OLD], 1.0);
}

static void print_reason(const struct xcap_run_verdict *verdict)
{
	if (verdict->outcome == XCAP_RUNS_OVER_ADJUSTED)
		print_prose_item(
			"FAILS",
			"The machine's speed varied between the runs, as %zu functions show. Allowing for that, the change is %+.1f%%, which is over the threshold, and significant. If nothing had changed, the new runs would rank this high in %.2g%% of comparisons (Mann-Whitney test).",
			verdict->references, growth_percent(&verdict->adjusted),
			100 * verdict->adjusted.chance);
	else if (verdict->outcome == XCAP_RUNS_WITHIN)
		print_prose_item("passes", "That is within the threshold.");
	else if (!verdict->is_tested && verdict->outcome == XCAP_RUNS_OVER)
		print_prose_item(
			"FAILS",
			"That is over the threshold, and each new run is above each old one. It could still be chance: a test of significance takes three runs a side, and five are better.");
	else if (verdict->outcome == XCAP_RUNS_OVER)
		print_prose_item(
			"FAILS",
			"That is over the threshold, and significant. If nothing had changed, the new runs would rank this high in %.2g%% of comparisons (Mann-Whitney test).",
			100 * verdict->measured.chance);
	else
		print_prose_item(
			"passes",
			"That is over the threshold, but not significant. If nothing had changed, the new runs would still rank this high in %.2g%% of comparisons, and it takes %g%% or less (Mann-Whitney test). More runs would tell.",
			100 * verdict->measured.chance, 100 * XCAP_SIGNIFICANCE);
}

static void print_text(const struct diff_gate *each, const struct xcap_run_verdict *verdict)
{
	const struct xcap_run_gate *gate = &each->gate;
	const double *figures = verdict->measured.figures;

	print_prose("%s:%s went from %s to %s, or %+.1f%%; it may grow by %g%%.", gate->function,
		    each->figure, label_of(gate, figures[XCAP_OLD]).text,
		    label_of(gate, figures[XCAP_NEW]).text, growth_percent(&verdict->measured),
		    100.0 * (double)gate->threshold / XCAP_MILLION);
	for (int side = 0; side < XCAP_SIDES; side++)
		print_runs(gate, side);
	print_reason(verdict);
}

static void put_json(struct xcap_json *json, const struct diff_gate *each,
		     const struct xcap_run_verdict *verdict)
{
	xcap_json_open(json, NULL, '{');
	xcap_json_string(json, "name", each->gate.function);
	xcap_json_string(json, "figure", each->figure);
	for (int side = 0; side < XCAP_SIDES; side++) {
		xcap_json_open(json, side_names[side], '{');
		xcap_json_number(json, "value", (u64)(verdict->measured.figures[side] + 0.5));
		xcap_json_open(json, "runs", '[');
		for (size_t i = 0; i < each->gate.runs[side].count; i++)
			xcap_json_number(json, NULL, (u64)(each->gate.runs[side].at[i] + 0.5));
		xcap_json_close(json, ']');
		xcap_json_close(json, '}');
	}
	xcap_json_bool(json, "over_threshold", verdict->outcome != XCAP_RUNS_WITHIN);
	xcap_json_number(json, "chance_millionths",
			 (u64)(verdict->measured.chance * XCAP_MILLION + 0.5));
	xcap_json_bool(json, "failed", verdict->outcome >= XCAP_RUNS_OVER);
	xcap_json_number_if(json, "adjusted_chance_millionths", verdict->references,
			    (u64)(verdict->adjusted.chance * XCAP_MILLION + 0.5));
	xcap_json_close(json, '}');
}

static void warn_of_unfinished(const struct diff_gate *each)
{
	const u64 *unfinished = each->gate.unfinished;

	if (unfinished[XCAP_OLD] || unfinished[XCAP_NEW])
		cli_say("warning: %s:%s leaves out the calls that did not end: %s in the old runs, and %s in the new",
			each->gate.function, each->figure, count_text(unfinished[XCAP_OLD]),
			count_text(unfinished[XCAP_NEW]));
}

int diff_gates_run(struct diff_gates *gates, const struct reading *options)
{
	int status = read_side(gates, XCAP_OLD, options) ?: read_side(gates, XCAP_NEW, options);
	struct xcap_json json;

	if (status)
		return status;
	if (options->json) {
		xcap_json_begin(&json, stdout);
		xcap_json_open(&json, "gates", '[');
	}
	xcap_array_for_each(each, &gates->all) {
		const struct xcap_run_verdict verdict =
			xcap_run_gate_judge(&each->gate, &gates->speeds);

		if (options->json)
			put_json(&json, each, &verdict);
		else
			print_text(each, &verdict);
		warn_of_unfinished(each);
		if (verdict.outcome >= XCAP_RUNS_OVER)
			status = EXIT_OVER_THRESHOLD;
	}
	if (options->json) {
		xcap_json_close(&json, ']');
		xcap_json_close(&json, '}');
	}
	xcap_speed_table_free(&gates->speeds);
	return status;
}
