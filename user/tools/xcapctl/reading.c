// SPDX-License-Identifier: MIT
#include "lib/analysis/summarizer.h"
#include "lib/symbols/choice.h"
#include "lib/symbols/lines.h"
#include "lib/symbols/symbolizer.h"
#include "lib/util/utf8.h"
#include "tools/xcapctl/output.h"
#include "tools/xcapctl/reading.h"
#include "tools/xcapctl/refusals.h"
#include "tools/xcapctl/table.h"
#include "tools/xcapctl/unnamed.h"

#define CHOICES_SHOWN 40UL

void reading_take_option(struct reading *reading, int option)
{
	switch (option) {
	case OPTION_JSON:
		reading->json = true;
		break;
	case OPTION_FULL_NAMES:
		reading->full_names = true;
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
	cli_limit_operands(argc, argv, 1);
	if (optind < argc)
		reading->path = argv[optind];
	if (reading->filter.from > reading->filter.to)
		cli_usage_error("--from is later than --to");
	return reading_open_path(reading);
}

int reading_open_path(struct reading *reading)
{
	struct xcap_trace *trace = &reading->trace;
	struct xcap_error error;

	if (xcap_trace_open(trace, reading->path, &error)) {
		reading_close(reading);
		return cli_fail("%s", error.text);
	}
	if (trace->setup.is_private)
		output_keep_private();
	reading->debug_dirs.tell_download = unnamed_tell_download;
	xcap_names_complete(&trace->names, &reading->debug_dirs);
	if (!reading->full_names)
		xcap_names_shorten(&trace->names);
	if (!trace->has_summary)
		xcap_summarize_trace(trace);
	return 0;
}

void reading_load_lines(struct reading *reading)
{
	xcap_lines_load_all(&reading->trace.names, &reading->debug_dirs);
	if (!reading->full_names)
		xcap_names_shorten(&reading->trace.names);
}

int reading_open_like(struct reading *reading, const struct reading *options, const char *path)
{
	*reading = *options;
	reading->path = path;
	reading->debug_dirs = (struct xcap_debug_dirs){ 0 };
	xcap_array_copy(&reading->debug_dirs, &options->debug_dirs);
	return reading_open_path(reading);
}

void reading_close(struct reading *reading)
{
	xcap_trace_close(&reading->trace);
	xcap_array_free(&reading->debug_dirs);
}

void reading_tell_doubts(u32 doubts, reading_teller *tell)
{
	static const char *const warnings[XCAP_DOUBTS] = {
		[XCAP_DOUBT_COROUTINES] =
			"some callers in coroutines are guessed; call xcap_fiber_switch() at each switch",
		[XCAP_DOUBT_SPLIT_STACK] =
			"calls on new segments of a split stack have lost their callers; build without -fsplit-stack",
		[XCAP_DOUBT_FORK] =
			"a forked child's calls lack their callers, as its parent's stack was too deep or too old to keep",
	};

	for (int i = 0; i < XCAP_DOUBTS; i++) {
		if (doubts & 1U << i)
			tell("warning: %s", warnings[i]);
	}
}

void reading_tell_version(const struct reading *reading, reading_teller *tell)
{
	if (xcap_trace_needs_more(&reading->trace))
		tell("warning: %s was written by a newer xcap, and this version may count its calls wrongly; upgrade xcap",
		     reading->path);
	else if (reading->trace.has_unknown)
		tell("note: %s was written by a newer xcap, and has records that this version skips",
		     reading->path);
}

static void tell_roots(const struct xcap_summary *summary, reading_teller *tell)
{
	if (xcap_summary_roots_cut(summary))
		tell("Note: some calls lack their outer callers. Of the calls that began before the capture or while events were being lost, a trace keeps only %s.",
		     count_text(XCAP_ROOTS_MAX));
}

void reading_warn(const struct reading *reading)
{
	if (reading->trace.damaged)
		cli_say("warning: %s is damaged; only its undamaged parts are shown",
			reading->path);
	else if (reading->trace.cut_short)
		cli_say("warning: %s is cut short, or still being written; this shows its first %s",
			reading->path, duration_text(reading->trace.summary.end));
	if (reading->json)
		tell_roots(&reading->trace.summary, cli_say);
	reading_tell_version(reading, cli_say);
}

static void tell_parked(const struct xcap_names *names, reading_teller *tell)
{
	size_t filtered = xcap_patch_totals(names).filtered, hot = 0;

	xcap_array_for_each(parked, &names->parked) {
		filtered += parked->function && parked->reason == XCAP_PARKED_FILTER;
		hot += parked->function && parked->reason != XCAP_PARKED_FILTER;
	}
	if (filtered)
		tell("Note: --only or --skip left out %s function%s, whose time is counted as the callers' self time.",
		     count_text(filtered), plural(filtered));
	if (hot)
		tell("Note: --budget parked %s function%s. A parked function's probes are off, so its later calls are missing, and their time is counted as its callers' self time. `xcapctl info` has the list.",
		     count_text(hot), plural(hot));
}

static void tell_untimed(const struct xcap_names *names, reading_teller *tell)
{
	size_t count = 0;

	xcap_array_for_each(function, &names->untimed)
		count += *function && names->functions.at[*function].untimed;
	if (count)
		tell("Note: --count-below counted %s function%s without timing every call. A counted function has exact counts and callers, but most of its time goes to its callers' self time.",
		     count_text(count), plural(count));
}

static void tell_omissions(const struct xcap_omissions *omissions, reading_teller *tell)
{
	xcap_array_for_each(omission, omissions) {
		char *sentence = xcap_omission_explain(omission);

		tell("Warning: %s.", sentence);
		free(sentence);
	}
	if (omissions->more)
		tell("Warning: the calls of other processes are missing too, but the trace had no room to list them.");
}

static void tell_suspends(const struct xcap_summary *summary, reading_teller *tell)
{
	u64 ns = 0;

	xcap_array_for_each(suspend, &summary->suspends)
		ns += suspend->duration;
	if (summary->suspends.count)
		tell("Note: the machine was suspended for %s, which is left out of all times. `xcapctl info` says when.",
		     duration_text(ns));
	if (xcap_summary_times_uncertain(summary))
		tell("Warning: a suspend was too short to be placed exactly, so the calls near it may have wrong times. With the kernel module, that can't happen.");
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
		     summary->lost ?
			     "calls are missing" :
			     "some waiting is counted as running, or page faults are missing");
	tell_omissions(&summary->omissions, tell);
	if (summary->overwritten)
		tell("Note: the ring has overwritten %s older events%s, so this trace has only the last %s.",
		     count_text(summary->overwritten),
		     summary->end_reason == XCAP_END_TRIGGER ? ", or they were left out" : "",
		     duration_text(summary->end - summary->begin));
	if ((trace->setup.sees & XCAP_SEES_SOFTIRQ) && !(trace->setup.sees & XCAP_SEES_TASKLET))
		tell("Note: this kernel has no tasklet tracepoints, so a tasklet's time is counted as that of the softirq that ran it.");
	if (summary->names_lost)
		tell("Note: the buffer had no room for more names, so some functions are shown by address.");
	tell_roots(summary, tell);
	tell_suspends(summary, tell);
	tell_parked(&trace->names, tell);
	tell_untimed(&trace->names, tell);
	refusals_tell(&trace->names, tell);
	unnamed_tell(&trace->names, tell);
}

void reading_print_caveats(const struct reading *reading)
{
	reading_tell_caveats(reading, print_prose);
}

const char *reading_no_calls_text(const struct reading *reading)
{
	/* The heading or a warning then gives the cause. */
	if (reading->trace.summary.omissions.count || reading->trace.cut_short ||
	    xcap_names_were_patched(&reading->trace.names))
		return "The trace has no calls.";
	return "The trace has no calls: was the program built with xcap-cc? If not, record it with --patch.";
}

void reading_print_heading(const struct reading *reading)
{
	const struct xcap_trace *trace = &reading->trace;
	const struct xcap_summary *summary = &trace->summary;
	const char *source = trace->has_setup ? trace->setup.source : "an unknown source";
	bool has_source = strcmp(source, "none") != 0;

	print_prose("%s: %s calls by %s thread%s in %s, with %s%s%s", reading->path,
		    count_text(summary->tallies[XCAP_TALLY_ENTER] - summary->continuations),
		    count_text(summary->threads), plural(summary->threads),
		    duration_text(summary->end - summary->begin),
		    has_source ? "kernel events from " : "no kernel events",
		    has_source ? source : "",
		    reading_is_filtered(reading) ? " (before filtering)" : "");
	reading_print_caveats(reading);
}

void reading_begin_json(struct xcap_json *json, const struct xcap_trace *trace)
{
	xcap_json_begin(json, stdout);
	xcap_json_number(json, "lost_events", trace->summary.lost + trace->summary.kernel_lost);
	xcap_json_bool(json, "complete", xcap_trace_complete(trace));
}

void reading_comment_keys(struct xcap_json *json, const struct xcap_comment *comment)
{
	xcap_json_number(json, "time_ns", comment->time);
	xcap_json_number_if(json, "tid", comment->tid != XCAP_TID_HIDDEN, comment->tid);
	if (!comment->trigger)
		xcap_json_number(json, "value", comment->value);
	xcap_json_string(json, "text", comment->text);
}

void reading_comment_json(struct xcap_json *json, const struct xcap_comment *comment)
{
	xcap_json_open(json, NULL, '{');
	reading_comment_keys(json, comment);
	xcap_json_close(json, '}');
}

bool reading_is_filtered(const struct reading *reading)
{
	const struct xcap_filter *filter = &reading->filter;

	return filter->from || filter->to != UINT64_MAX || filter->pid || filter->tid;
}

void reading_names_json(struct xcap_json *json, const struct xcap_names *names, u32 function)
{
	xcap_json_string(json, "unique_name",
			 function ? xcap_function_unique_name(names, function) : NULL);
	xcap_json_open(json, "other_names", '[');
	xcap_for_each_other_name(name, &names->functions.at[function])
		xcap_json_string(json, NULL, name);
	xcap_json_close(json, ']');
}

static void say_no_function(const struct reading *reading, const char *name)
{
	const struct xcap_names *names = &reading->trace.names;

	for (size_t i = 1; i < names->functions.count; i++) {
		if (strcasestr(xcap_function_name(names, i), name)) {
			cli_say("%s has no function '%s'; did you mean '%s'?", reading->path, name,
				xcap_function_name(names, i));
			return;
		}
	}
	cli_say("%s has no function '%s'; it may have been inlined or never called; `xcapctl report` lists the recorded functions",
		reading->path, name);
}

bool *reading_match_functions(const struct reading *reading, const char *name)
{
	const struct xcap_names *names = &reading->trace.names;
	bool *marks = xcap_zalloc(names->functions.count, sizeof(*marks));
	bool found = xcap_names_choose(names, name, marks);

	if (found && refusals_check_choice(names, marks))
		return marks;
	free(marks);
	if (!found) {
		say_no_function(reading, name);
		refusals_explain_absence(names);
		unnamed_tell(names, cli_say);
	}
	return NULL;
}

int reading_refuse_name(const char *name, const char *what, const char **choices, size_t count)
{
	cli_say("'%s' fits %s %s; give one of these names, in quotes:", name, count_text(count),
		what);
	for (size_t i = 0; i < min(count, CHOICES_SHOWN); i++) {
		char *printable = xcap_printable(choices[i]);

		fprintf(stderr, "  %s\n", printable);
		free(printable);
	}
	if (count > CHOICES_SHOWN)
		fprintf(stderr, "  ... and %s more\n", count_text(count - CHOICES_SHOWN));
	return EXIT_FAILURE;
}

bool *reading_find_functions(const struct reading *reading, const char *name)
{
	const struct xcap_names *names = &reading->trace.names;
	bool *marks = reading_match_functions(reading, name);
	XCAP_ARRAY(const char *) choices = { 0 };

	for (size_t i = 0; marks && i < names->functions.count; i++) {
		if (marks[i])
			*xcap_array_add(&choices) = xcap_function_unique_name(names, i);
	}
	if (choices.count > 1) {
		reading_refuse_name(name, "functions", choices.at, choices.count);
		free(marks);
		marks = NULL;
	}
	xcap_array_free(&choices);
	return marks;
}

bool *reading_find_timed_functions(const struct reading *reading, const char *name)
{
	const struct xcap_names *names = &reading->trace.names;
	bool *marks = reading_find_functions(reading, name);

	xcap_array_for_each(function, &names->untimed) {
		if (!marks || !*function || !marks[*function])
			continue;
		cli_say("--count-below has counted '%s' without timing it; ask about its caller, or record without that option",
			xcap_function_label(names, *function));
		free(marks);
		return NULL;
	}
	return marks;
}
