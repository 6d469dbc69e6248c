// SPDX-License-Identifier: MIT
/* The flat report, and the callers of one function. */
#include "lib/format/patching.h"
#include "lib/symbols/choice.h"
#include "tools/xcapctl/report.h"
#include "tools/xcapctl/table.h"
#include "tools/xcapctl/span_counts.h"

/* What a report can be sorted by. All but NAME are also columns and JSON keys. */
enum key {
	TOTAL,
	SELF,
	CALLS,
	NAME,
	MIN,
	P50,
	P99,
	P999,
	MAX,
	RUNNING,
	PREEMPTED,
	BLOCKED,
	INTERRUPT,
	SYSTEM,
	FAULTS,
	KEYS
};

_Static_assert(TOTAL == 0, "a zeroed report is sorted by total time");

_Static_assert(RUNNING == MAX + 1, "the keys that a span lacks, apart from SELF, come last");

static const char *const key_names[KEYS] = {
	[TOTAL] = "total",     [SELF] = "self",
	[CALLS] = "calls",     [NAME] = "name",
	[MIN] = "min",	       [P50] = "p50",
	[P99] = "p99",	       [MAX] = "max",
	[RUNNING] = "running", [PREEMPTED] = "preempted",
	[BLOCKED] = "blocked", [INTERRUPT] = "interrupt",
	[P999] = "p999",       [SYSTEM] = "system",
	[FAULTS] = "faults",
};

/* A dot does not suit a JSON key. */
#define P999_TITLE "p99.9"

struct row {
	u32 function;
	u64 sort_value;
	const char *name;
};

struct listing {
	const struct report *report;
	const struct xcap_trace *trace;
	struct xcap_profile profile;
	XCAP_ARRAY(struct row) rows;
};

int report_parse_sort(const char *text)
{
	if (!strcasecmp(text, P999_TITLE))
		return P999;
	for (int key = 0; key < KEYS; key++) {
		size_t length = strlen(key_names[key]);

		/* The JSON's spelling, such as self_ns, is accepted too. */
		if (!strncasecmp(text, key_names[key], length) &&
		    (!text[length] || !strcmp(text + length, "_ns")))
			return key;
	}
	cli_usage_error("--sort has no key '%s'", text);
}

static bool is_known(const struct xcap_trace *trace, const struct xcap_function_profile *function,
		     enum key key)
{
	if (function->is_span && (key == SELF || key >= RUNNING))
		return false;
	switch (key) {
	case MIN:
	case P50:
	case P99:
	case P999:
	case MAX:
		return function->durations.size;
	case RUNNING:
	case PREEMPTED:
	case BLOCKED:
		return trace->setup.sees & XCAP_SEES_SWITCH;
	case INTERRUPT:
		return xcap_state_is_seen(XCAP_INTERRUPTED, trace->setup.sees);
	case SYSTEM:
		return trace->setup.sees & XCAP_SEES_KERNEL_TIME;
	case FAULTS:
		return trace->setup.sees & XCAP_SEES_FAULTS;
	default:
		return true;
	}
}

static u64 value_of(const struct xcap_function_profile *function, enum key key)
{
	switch (key) {
	case TOTAL:
		return function->total;
	case SELF:
		return function->self;
	case CALLS:
		return function->calls;
	case MIN:
		return function->durations.min;
	case P50:
		return xcap_histogram_percentile(&function->durations, 50);
	case P99:
		return xcap_histogram_percentile(&function->durations, 99);
	case P999:
		return xcap_histogram_quantile(&function->durations, 999000);
	case MAX:
		return function->durations.max;
	case RUNNING:
		return xcap_profile_running(function);
	case PREEMPTED:
		return function->away[XCAP_PREEMPTED];
	case BLOCKED:
		return function->away[XCAP_BLOCKED];
	case INTERRUPT:
		return function->away[XCAP_INTERRUPTED];
	case SYSTEM:
		return xcap_profile_system(function);
	case FAULTS:
		return function->kernel.faults;
	default:
		return 0;
	}
}

void report_function_json(struct xcap_json *json, const char *json_key,
			  const struct xcap_trace *trace, const struct xcap_profile *profile,
			  u32 number)
{
	const struct xcap_function_profile *function = &profile->functions[number];
	const struct xcap_function *named = &trace->names.functions.at[number];
	bool sees_faults = is_known(trace, function, FAULTS);

	xcap_json_open(json, json_key, '{');
	xcap_json_string(json, "name", named->name);
	reading_names_json(json, &trace->names, number);
	xcap_json_string(json, "module", xcap_module_name(&trace->names, named->module));
	xcap_json_string(json, "file", named->file);
	xcap_json_bool(json, "span", function->is_span);
	xcap_json_number_if(json, "queued_ns", function->is_span, function->queued);
	xcap_json_string(json, "source", named->source);
	xcap_json_number_if(json, "line", named->line, named->line);
	xcap_json_number(json, "calls", function->calls);
	xcap_json_number(json, "incomplete_calls", function->incomplete);
	xcap_json_bool(json, "timed", !named->untimed);
	xcap_json_bool(json, "tail_calls", named->tail_calls);
	xcap_json_bool(json, "exact",
		       profile->exact && xcap_function_is_whole(&trace->names, number));
	for (enum key key = 0; key < KEYS; key++) {
		char name[32];

		snprintf(name, sizeof(name), "%s_ns", key_names[key]);
		if (key != CALLS && key != NAME && key != FAULTS)
			xcap_json_number_if(json, name, is_known(trace, function, key),
					    value_of(function, key));
	}
	xcap_json_number_if(json, "faults", sees_faults, function->kernel.faults);
	xcap_json_number_if(json, "major_faults", sees_faults, function->kernel.major_faults);
	xcap_json_number_if(json, "fault_ns", sees_faults,
			    min(function->kernel.fault_ns, xcap_profile_running(function)));
	xcap_json_open(json, "callers", '[');
	xcap_array_for_each(caller, &function->callers) {
		const char *unique_name = trace->names.functions.at[caller->function].unique_name;

		if (!caller->function)
			continue;
		xcap_json_open(json, NULL, '{');
		xcap_json_string(json, "name", xcap_function_name(&trace->names, caller->function));
		if (unique_name)
			xcap_json_string(json, "unique_name", unique_name);
		xcap_json_number(json, "calls", caller->calls);
		xcap_json_number(json, "total_ns", caller->total);
		xcap_json_close(json, '}');
	}
	xcap_json_close(json, ']');
	xcap_json_close(json, '}');
}

static void print_json(const struct listing *listing, size_t count)
{
	struct xcap_json json;

	reading_begin_json(&json, listing->trace);
	span_counts_json(&json, &listing->profile.spans);
	xcap_json_open(&json, "functions", '[');
	for (size_t i = 0; i < count; i++)
		report_function_json(&json, NULL, listing->trace, &listing->profile,
				     listing->rows.at[i].function);
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}

static bool is_probe_bound(const struct listing *listing, const struct row *row)
{
	const struct xcap_function_profile *function = &listing->profile.functions[row->function];

	return !listing->trace->names.functions.at[row->function].untimed &&
	       xcap_profile_is_probe_bound(function, listing->trace->setup.probe_cost_ns);
}

/* A column of one of the two tables. */
struct figure {
	enum key key;
	int spare; /* as in struct column */
};

static bool has_left_own_code(const struct xcap_function_profile *function)
{
	return xcap_profile_running(function) != function->total || xcap_profile_system(function);
}

static const char *remark_on(const struct xcap_names *names, u32 function)
{
	const char *caveat = report_caveat(names, function);

	if (xcap_function_is_span(names, function))
		return xcap_function_is_frame(names, function) ? " (frame)" : " (span)";
	if (*caveat)
		return caveat;
	return names->functions.at[function].tail_calls ? " (tail call)" : "";
}

static void add_row(struct table *table, const struct listing *listing, const struct row *row,
		    const struct figure *figures, size_t count)
{
	const struct xcap_function_profile *function = &listing->profile.functions[row->function];
	const struct xcap_names *names = &listing->trace->names;
	char *label = xcap_function_caption(names, row->function);

	for (size_t i = 0; i < count; i++) {
		enum key key = figures[i].key;
		bool known = is_known(listing->trace, function, key);

		if (key == CALLS || key == FAULTS)
			table_add(table, "%s", known ? count_text(value_of(function, key)) : "-");
		else
			table_add_duration(table, known, value_of(function, key));
	}
	table_add(table, "%s%s%s", is_probe_bound(listing, row) ? "* " : "", label,
		  remark_on(names, row->function));
	free(label);
}

static void add_columns(struct table *table, const struct listing *listing,
			const struct figure *figures, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bool sorted_by = figures[i].key == (enum key)listing->report->sort;

		table_add_column(table,
				 figures[i].key == P999 ? P999_TITLE : key_names[figures[i].key],
				 sorted_by ? 0 : figures[i].spare);
	}
	table_add_column(table, "function", 0);
}

static void print_times(const struct listing *listing, size_t count)
{
	enum key sort = listing->report->sort;
	const struct figure usual[] = {
		{ TOTAL }, { SELF }, { CALLS }, { P50, 1 }, { P99, 3 }, { P999, 4 }, { MAX, 2 },
	};
	struct figure figures[ARRAY_SIZE(usual)];
	bool shown = sort == NAME;
	struct table table = { 0 };
	size_t columns = 0;

	/* If the key that the rows are sorted by has no column, p99.9 makes room for one. */
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		shown |= usual[i].key == sort;
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		if (shown || usual[i].key != P999)
			figures[columns++] = usual[i];
	}
	if (!shown)
		figures[columns++] = (struct figure){ sort };

	add_columns(&table, listing, figures, columns);
	for (size_t i = 0; i < count; i++)
		add_row(&table, listing, &listing->rows.at[i], figures, columns);
	table_print(&table);
	report_print_rest(count, listing->rows.count, "function");
}

/* The states have a table of their own, as one table with all columns would be too wide. */
static void print_states(const struct listing *listing, size_t count)
{
	static const struct figure figures[] = {
		{ TOTAL, 6 },	  { RUNNING },	 { PREEMPTED, 2 }, { BLOCKED, 1 },
		{ INTERRUPT, 5 }, { SYSTEM, 3 }, { FAULTS, 4 },
	};
	bool sees_kernel = listing->trace->setup.sees & XCAP_SEES_KERNEL_TIME;
	size_t columns = ARRAY_SIZE(figures) - (sees_kernel ? 0 : 2);
	struct table table = { 0 };

	for (const struct row *row = listing->rows.at; row < listing->rows.at + count; row++) {
		if (!has_left_own_code(&listing->profile.functions[row->function]))
			continue;
		if (!table.columns.count)
			add_columns(&table, listing, figures, columns);
		add_row(&table, listing, row, figures, columns);
	}
	putchar('\n');
	if (!table.columns.count) {
		print_prose(
			"None of these functions was seen to wait: their total time is running time.");
		return;
	}
	print_prose("Of these functions, the following spent part of their time waiting%s%s:",
		    sees_kernel ? " or in the kernel" : "",
		    xcap_state_is_seen(XCAP_INTERRUPTED, listing->trace->setup.sees) ?
			    "" :
			    " (- means not recorded)");
	table_print(&table);
	if (sees_kernel && !(listing->trace->setup.sees & XCAP_SEES_SYSCALL))
		print_prose(
			"Note: system time misses the system calls of short functions, and includes the cost of recording faults.");
}

static void print_spans(const struct listing *listing, size_t count)
{
	static const struct column columns[] = {
		{ "total" }, { "queued" }, { "not ended", 1 }, { "span" }
	};
	struct table table = { 0 };

	for (const struct row *row = listing->rows.at; row < listing->rows.at + count; row++) {
		const struct xcap_function_profile *span =
			&listing->profile.functions[row->function];

		if (!span->is_span || xcap_function_is_frame(&listing->trace->names, row->function))
			continue;
		if (!table.columns.count)
			table_add_columns(&table, columns, ARRAY_SIZE(columns));
		table_add_duration(&table, true, span->total);
		table_add_duration(&table, true, span->queued);
		table_add(&table, "%s", count_text(span->incomplete));
		table_add(&table, "%s", row->name);
	}
	if (!table.columns.count)
		return;
	putchar('\n');
	print_prose("A span is queued while no thread is inside it:");
	table_print(&table);
}

static void print_flat(const struct listing *listing, size_t count)
{
	const struct xcap_function *functions = listing->trace->names.functions.at;
	bool any_marked = false, any_tail_call = false;

	for (size_t i = 0; i < count; i++) {
		any_marked |= is_probe_bound(listing, &listing->rows.at[i]);
		any_tail_call |= functions[listing->rows.at[i].function].tail_calls;
	}
	if (any_tail_call)
		print_prose(
			"Note: a function that ends in a tail call is timed up to its jump. `xcapctl slow` times the whole call.");
	if (any_marked)
		print_prose(
			"Note: the probes cost %s a call. A * marks functions where that is over 25%% of the self time.",
			duration_text(listing->trace->setup.probe_cost_ns));
	putchar('\n');
	print_times(listing, count);
	if (listing->trace->setup.sees)
		print_states(listing, count);
	print_spans(listing, count);
}

/* Returns the function's caption with its file, line and caveat, for the caller to free. */
static char *located_caption(const struct xcap_names *names, u32 function)
{
	char *caption = xcap_function_caption(names, function);
	char *place = xcap_function_place(&names->functions.at[function]);
	char *text = xcap_format("%s%s%s%s", caption, place ? " at " : "", place ?: "",
				 report_caveat(names, function));

	free(caption);
	free(place);
	return text;
}

static void print_callers(const struct listing *listing, u32 number)
{
	const struct xcap_function_profile *function = &listing->profile.functions[number];
	size_t count = min(function->callers.count, listing->report->limit);
	char *label = located_caption(&listing->trace->names, number);
	struct table table = { 0 };

	putchar('\n');
	print_prose("%s: %s call%s, %s in total", label, count_text(function->calls),
		    plural(function->calls), duration_text(function->total));
	free(label);
	table_add_column(&table, "calls", 0);
	table_add_column(&table, "total", 0);
	table_add_column(&table, "caller", 0);
	for (size_t i = 0; i < count; i++) {
		const struct xcap_caller *caller = &function->callers.at[i];

		label = located_caption(&listing->trace->names, caller->function);
		table_add(&table, "%s", count_text(caller->calls));
		table_add_duration(&table, true, caller->total);
		table_add(&table, "%s", caller->function ? label : "(no recorded caller)");
		free(label);
	}
	table_print(&table);
	report_print_rest(count, function->callers.count, "caller");
}

static void print_text(const struct listing *listing, size_t count)
{
	reading_print_heading(&listing->report->reading);
	if (!count)
		print_prose("%s", reading_is_filtered(&listing->report->reading) ?
					  "No call passes the filters." :
					  reading_no_calls_text(&listing->report->reading));
	else if (!listing->report->callers_of)
		print_flat(listing, count);
	for (size_t i = 0; listing->report->callers_of && i < listing->rows.count; i++)
		print_callers(listing, listing->rows.at[i].function);
}

static int by_value(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare(b->sort_value, a->sort_value) ?:
		       strcmp(a->name, b->name)	     ?:
						       compare(a->function, b->function);
}

static u64 sort_value(const struct listing *listing, const struct xcap_function_profile *function)
{
	return function->is_span && listing->report->sort == RUNNING ?
		       0 :
		       value_of(function, listing->report->sort);
}

static void choose_rows(struct listing *listing, const bool *wanted)
{
	for (u32 i = 0; i < listing->profile.count; i++) {
		const struct xcap_function_profile *function = &listing->profile.functions[i];
		const char *name = xcap_function_name(&listing->trace->names, i);

		if (!function->seen)
			continue;
		if (!wanted || wanted[i])
			*xcap_array_add(&listing->rows) =
				(struct row){ i, sort_value(listing, function), name };
	}
	xcap_array_sort(&listing->rows, by_value);
}

int report_functions(struct report *report)
{
	struct listing listing = { .report = report, .trace = &report->reading.trace };
	bool *wanted = NULL;

	if (report->callers_of) {
		wanted = reading_match_functions(&report->reading, report->callers_of);
		if (!wanted)
			return EXIT_FAILURE;
	}
	if (report->reading.json || report->callers_of)
		reading_load_lines(&report->reading);
	xcap_profile_build(&listing.profile, &report->reading.trace, report->reading.filter);
	reading_tell_doubts(listing.profile.doubts, cli_say);
	span_counts_tell(&listing.profile.spans, cli_say);
	if (listing.profile.too_deep)
		cli_say("warning: calls over %s deep are left out", count_text(XCAP_DEPTH_MAX));
	choose_rows(&listing, wanted);
	(report->reading.json ? print_json : print_text)(&listing,
							 min(listing.rows.count, report->limit));

	xcap_profile_free(&listing.profile);
	xcap_array_free(&listing.rows);
	free(wanted);
	return EXIT_SUCCESS;
}
