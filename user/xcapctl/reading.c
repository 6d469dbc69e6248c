// SPDX-License-Identifier: MIT
#include "analysis/survey.h"
#include "trace/symbolizer.h"
#include "xcapctl/reading.h"
#include "xcapctl/table.h"

void reading_take_option(struct reading *reading, int option)
{
	switch (option) {
	case OPTION_JSON:
		reading->json = true;
		break;
	case OPTION_PID:
		reading->filter.pid = cli_number("--pid", optarg, 1, INT32_MAX);
		break;
	case OPTION_TID:
		reading->filter.tid = cli_number("--tid", optarg, 1, INT32_MAX);
		break;
	case OPTION_FROM:
		reading->filter.from = cli_duration("--from", optarg);
		break;
	case OPTION_TO:
		reading->filter.to = cli_duration("--to", optarg);
		break;
	case OPTION_DEBUG_DIR:
		*xcap_array_add(&reading->debug_dirs) = cli_folder("--debug-dir", optarg);
		break;
	default:
		break;
	}
}

int reading_open(struct reading *reading, int argc, char **argv)
{
	struct xcap_trace *trace = &reading->trace;
	struct xcap_error error;

	cli_limit_operands(argc, argv, 1);
	if (optind < argc)
		reading->path = argv[optind];
	if (reading->filter.from > reading->filter.to)
		cli_usage_error("--from is later than --to");
	if (xcap_trace_open(trace, reading->path, &error)) {
		reading_close(reading);
		return cli_fail("%s", error.text);
	}
	xcap_names_complete(&trace->names, &reading->debug_dirs);
	if (!trace->has_summary)
		xcap_survey_trace(trace);
	return 0;
}

void reading_close(struct reading *reading)
{
	xcap_trace_close(&reading->trace);
	xcap_array_free(&reading->debug_dirs);
}

void reading_tell_version(const struct reading *reading, reading_teller *tell)
{
	if (xcap_trace_needs_more(&reading->trace))
		tell("warning: %s is from a newer xcap, and this one may count its calls wrongly; upgrade xcap",
		     reading->path);
	else if (reading->trace.has_unknown)
		tell("note: %s is from a newer xcap, and has records that this one skips",
		     reading->path);
}

void reading_warn(const struct reading *reading)
{
	if (reading->trace.damaged)
		cli_say("warning: %s is damaged; this shows only the blocks that are whole",
			reading->path);
	else if (reading->trace.cut_short)
		cli_say("warning: %s is cut short, or still being written; this shows its first %s",
			reading->path, duration_text(reading->trace.summary.end));
	reading_tell_version(reading, cli_say);
}

static void tell_unnamed(const struct xcap_names *names, reading_teller *tell)
{
	xcap_array_for_each(site, &names->sites) {
		const struct xcap_function *function = &names->functions.at[site->function];

		if (function->named || !function->module)
			continue;
		tell("Note: %s was stripped, changed or gone, so its functions are shown by address; --debug-dir DIR finds its symbols.",
		     xcap_module_name(names, function->module));
		return;
	}
}

static void tell_parked(const struct xcap_names *names, reading_teller *tell)
{
	size_t filtered = 0, hot = 0;

	xcap_array_for_each(parked, &names->parked) {
		filtered += parked->function && parked->reason == XCAP_PARKED_FILTER;
		hot += parked->function && parked->reason != XCAP_PARKED_FILTER;
	}
	if (filtered)
		tell("Note: --only or --skip left out %s function%s, whose time counts as the callers'.",
		     count_text(filtered), plural(filtered));
	if (hot)
		tell("Note: --budget parked %s function%s, whose later calls are missing and count as the callers' time; `xcapctl info` lists them.",
		     count_text(hot), plural(hot));
}

void reading_tell_caveats(const struct reading *reading, reading_teller *tell)
{
	const struct xcap_trace *trace = &reading->trace;
	const struct xcap_summary *summary = &trace->summary;
	u64 lost = summary->lost + summary->kernel_lost;

	if (!xcap_trace_complete(trace))
		tell("Warning: the file is %s, so calls are missing.",
		     trace->damaged ? "damaged" : "cut short");
	if (summary->end_reason == XCAP_END_FULL)
		tell("Warning: the buffer was full after %s, and %s later events were lost.",
		     duration_text(summary->end), count_text(lost));
	else if (lost)
		tell("Warning: %s events were lost, so %s.", count_text(lost),
		     summary->lost ? "calls are missing" : "some waits count as running");
	if (summary->overwritten)
		tell("Note: the ring has overwritten %s events; this is its last %s.",
		     count_text(summary->overwritten),
		     duration_text(summary->end - summary->begin));
	if ((trace->setup.sees & XCAP_SEES_SOFTIRQ) && !(trace->setup.sees & XCAP_SEES_TASKLET))
		tell("Note: this kernel has no tasklet tracepoints, so tasklets count as their softirq.");
	tell_parked(&trace->names, tell);
	tell_unnamed(&trace->names, tell);
}

void reading_print_caveats(const struct reading *reading)
{
	reading_tell_caveats(reading, print_wrapped);
}

void reading_print_heading(const struct reading *reading)
{
	const struct xcap_trace *trace = &reading->trace;
	const struct xcap_summary *summary = &trace->summary;

	print_wrapped("%s: %s calls by %s thread%s in %s, source %s%s", reading->path,
		      count_text(summary->tallies[XCAP_TALLY_ENTER]), count_text(summary->threads),
		      plural(summary->threads), duration_text(summary->end - summary->begin),
		      trace->has_setup ? trace->setup.source : "unknown",
		      reading_is_filtered(reading) ? "; filtered" : "");
	reading_print_caveats(reading);
}

void reading_begin_json(struct xcap_json *json, const struct xcap_trace *trace)
{
	xcap_json_begin(json, stdout);
	xcap_json_number(json, "lost_events", trace->summary.lost + trace->summary.kernel_lost);
	xcap_json_bool(json, "complete", xcap_trace_complete(trace));
}

void reading_comment_json(struct xcap_json *json, const struct xcap_comment *comment)
{
	xcap_json_open(json, NULL, '{');
	xcap_json_number(json, "time_ns", comment->time);
	xcap_json_number_if(json, "tid", comment->tid != XCAP_TID_HIDDEN, comment->tid);
	if (!comment->trigger)
		xcap_json_number(json, "value", comment->value);
	xcap_json_string(json, "text", comment->text);
	xcap_json_close(json, '}');
}

bool reading_is_filtered(const struct reading *reading)
{
	const struct xcap_filter *filter = &reading->filter;

	return filter->from || filter->to != UINT64_MAX || filter->pid || filter->tid;
}

static size_t mark_functions(const struct xcap_names *names, const char *name, bool exactly,
			     bool *marks)
{
	size_t count = 0;

	for (size_t i = 1; i < names->functions.count; i++) {
		const char *candidate = xcap_function_name(names, i);

		marks[i] = exactly ? !strcmp(candidate, name) : xcap_name_matches(candidate, name);
		count += marks[i];
	}
	return count;
}

bool *reading_find_functions(const struct reading *reading, const char *name)
{
	const struct xcap_names *names = &reading->trace.names;
	bool *marks = xcap_zalloc(names->functions.count, sizeof(*marks));

	if (mark_functions(names, name, true, marks) || mark_functions(names, name, false, marks))
		return marks;
	free(marks);
	for (size_t i = 1; i < names->functions.count; i++) {
		if (strcasestr(xcap_function_name(names, i), name)) {
			cli_say("%s has no function '%s'; did you mean '%s'?", reading->path, name,
				xcap_function_name(names, i));
			return NULL;
		}
	}
	cli_say("%s has no function '%s'; it may be inlined or never called, and `xcapctl report` lists those that there are",
		reading->path, name);
	return NULL;
}
