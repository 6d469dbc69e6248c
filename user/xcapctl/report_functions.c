// SPDX-License-Identifier: MIT
/* The flat report, and the callers of one function. */
#include "xcapctl/report.h"
#include "xcapctl/table.h"

/* A function's time is not to be trusted if the probes took this share of it. */
#define PROBE_BOUND_DIVISOR 4

enum key {
	TOTAL,
	SELF,
	CALLS,
	NAME,
	MIN,
	P50,
	P99,
	MAX,
	RUNNING,
	PREEMPTED,
	BLOCKED,
	INTERRUPT,
	KEYS
};

static const char *const key_names[KEYS] = {
	"total", "self", "calls",   "name",	 "min",	    "p50",
	"p99",	 "max",	 "running", "preempted", "blocked", "interrupt",
};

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
	struct xcap_map name_counts;
};

int report_parse_sort(const char *text)
{
	for (int key = 0; key < KEYS; key++) {
		size_t length = strlen(key_names[key]);

		/* Also as the JSON spells it. */
		if (!strncasecmp(text, key_names[key], length) &&
		    (!text[length] || !strcmp(text + length, "_ns")))
			return key;
	}
	cli_usage_error("--sort has no key '%s'", text);
}

static bool is_known(const struct xcap_trace *trace, const struct xcap_function_profile *function,
		     enum key key)
{
	if (key >= MIN && key <= MAX)
		return function->durations.size;
	if (key == RUNNING)
		return trace->setup.sees & XCAP_SEES_SWITCH;
	return key < RUNNING ||
	       xcap_state_is_seen(XCAP_PREEMPTED + (key - PREEMPTED), trace->setup.sees);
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
	case MAX:
		return function->durations.max;
	case RUNNING:
		return xcap_profile_running(function);
	case PREEMPTED ... INTERRUPT:
		return function->away[XCAP_PREEMPTED + (key - PREEMPTED)];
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

	xcap_json_open(json, json_key, '{');
	xcap_json_string(json, "name", named->name);
	xcap_json_string(json, "module", xcap_module_name(&trace->names, named->module));
	xcap_json_string(json, "file", named->file);
	xcap_json_number(json, "calls", function->calls);
	xcap_json_number(json, "incomplete_calls", function->incomplete);
	xcap_json_bool(json, "exact", profile->exact && !named->parked);
	for (enum key key = 0; key < KEYS; key++) {
		char name[32];

		snprintf(name, sizeof(name), "%s_ns", key_names[key]);
		if (key != CALLS && key != NAME)
			xcap_json_number_if(json, name, is_known(trace, function, key),
					    value_of(function, key));
	}
	xcap_json_open(json, "callers", '[');
	xcap_array_for_each(caller, &function->callers) {
		if (!caller->function)
			continue;
		xcap_json_open(json, NULL, '{');
		xcap_json_string(json, "name", xcap_function_name(&trace->names, caller->function));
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
	xcap_json_open(&json, "functions", '[');
	for (size_t i = 0; i < count; i++)
		report_function_json(&json, NULL, listing->trace, &listing->profile,
				     listing->rows.at[i].function);
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}

static u64 name_key(const char *name)
{
	return xcap_hash_bytes(name, strlen(name), 0);
}

char *report_function_label(const struct xcap_names *names, u32 number, bool ambiguous)
{
	const struct xcap_function *function = &names->functions.at[number];
	const char *where = function->file ?: xcap_module_name(names, function->module);

	return ambiguous && where ? xcap_format("%s (%s)", function->name, where) :
				    xcap_strdup(function->name);
}

static char *label_of(const struct listing *listing, u32 function)
{
	const struct xcap_names *names = &listing->trace->names;

	return report_function_label(names, function,
				     xcap_map_get(&listing->name_counts,
						  name_key(xcap_function_name(names, function))) >
					     1);
}

static bool is_probe_bound(const struct listing *listing, const struct row *row)
{
	const struct xcap_function_profile *function = &listing->profile.functions[row->function];

	return xcap_profile_probe_time(function, listing->trace->setup.probe_cost_ns) *
		       PROBE_BOUND_DIVISOR >
	       function->self;
}

/* How readily each column gives way in a narrow terminal, or -1 if it is not shown at all. */
static int spareness(const struct listing *listing, enum key key)
{
	static const int spare[KEYS] = {
		[MIN] = -1,    [NAME] = -1,	[P50] = 5,     [P99] = 7,	[MAX] = 6,
		[RUNNING] = 4, [PREEMPTED] = 2, [BLOCKED] = 1, [INTERRUPT] = 3,
	};

	if (key == (enum key)listing->report->sort && key != NAME)
		return 0;
	return key >= RUNNING && !listing->trace->setup.sees ? -1 : spare[key];
}

static void print_flat(const struct listing *listing, size_t count)
{
	struct table table = { 0 };
	size_t probe_bound = 0;

	for (enum key key = 0; key < KEYS; key++) {
		if (spareness(listing, key) >= 0)
			table_add_column(&table, key_names[key], spareness(listing, key));
	}
	table_add_column(&table, "function", 0);
	for (const struct row *row = listing->rows.at; row < listing->rows.at + count; row++) {
		const struct xcap_function_profile *function =
			&listing->profile.functions[row->function];
		char *label = label_of(listing, row->function);

		for (enum key key = 0; key < KEYS; key++) {
			if (key == CALLS)
				table_add(&table, "%s", count_text(function->calls));
			else if (spareness(listing, key) >= 0)
				table_add_duration(&table, is_known(listing->trace, function, key),
						   value_of(function, key));
		}
		table_add(&table, "%s%s%s", is_probe_bound(listing, row) ? "* " : "", label,
			  listing->trace->names.functions.at[row->function].parked ? " (parked)" :
										     "");
		probe_bound += is_probe_bound(listing, row);
		free(label);
	}
	if (probe_bound)
		print_wrapped(
			"Note: the probes cost %s a call, and are over a quarter of the self time of the functions marked *.",
			duration_text(listing->trace->setup.probe_cost_ns));
	putchar('\n');
	table_print(&table);
	report_print_rest(count, listing->rows.count, "function");
}

static void print_callers(const struct listing *listing, u32 number)
{
	const struct xcap_function_profile *function = &listing->profile.functions[number];
	size_t count = min(function->callers.count, listing->report->limit);
	char *label = label_of(listing, number);
	struct table table = { 0 };

	putchar('\n');
	print_wrapped("%s: %s call%s, %s in total", label, count_text(function->calls),
		      plural(function->calls), duration_text(function->total));
	free(label);
	table_add_column(&table, "calls", 0);
	table_add_column(&table, "total", 0);
	table_add_column(&table, "caller", 0);
	for (size_t i = 0; i < count; i++) {
		const struct xcap_caller *caller = &function->callers.at[i];

		label = label_of(listing, caller->function);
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
		print_wrapped(
			reading_is_filtered(&listing->report->reading) ?
				"No call passes the filters." :
				"The trace has no calls: was the program built with xcap-cc?");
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

static void choose_rows(struct listing *listing, const bool *wanted)
{
	for (u32 i = 0; i < listing->profile.count; i++) {
		const struct xcap_function_profile *function = &listing->profile.functions[i];
		const char *name = xcap_function_name(&listing->trace->names, i);

		if (!function->seen)
			continue;
		xcap_map_set(&listing->name_counts, name_key(name),
			     xcap_map_get(&listing->name_counts, name_key(name)) + 1);
		if (!wanted || wanted[i])
			*xcap_array_add(&listing->rows) =
				(struct row){ i, value_of(function, listing->report->sort), name };
	}
	xcap_array_sort(&listing->rows, by_value);
}

int report_functions(struct report *report)
{
	struct listing listing = { .report = report, .trace = &report->reading.trace };
	bool *wanted = NULL;

	if (report->callers_of) {
		wanted = reading_find_functions(&report->reading, report->callers_of);
		if (!wanted)
			return EXIT_FAILURE;
	}
	xcap_profile_build(&listing.profile, &report->reading.trace, report->reading.filter);
	if (listing.profile.too_deep)
		cli_say("warning: calls over %s deep are left out", count_text(XCAP_DEPTH_MAX));
	choose_rows(&listing, wanted);
	(report->reading.json ? print_json : print_text)(&listing,
							 min(listing.rows.count, report->limit));

	xcap_profile_free(&listing.profile);
	xcap_array_free(&listing.rows);
	xcap_map_free(&listing.name_counts);
	free(wanted);
	return EXIT_SUCCESS;
}
