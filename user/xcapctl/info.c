// SPDX-License-Identifier: MIT
#include <time.h>

#include "analysis/survey.h"
#include "util/json.h"
#include "xcapctl/reading.h"
#include "xcapctl/table.h"

/* Checking a file this small takes some milliseconds. */
#define ALWAYS_VERIFY_BYTES (16 << 20)
#define STACK_ENDS_SHOWN 8
#define LINES_SHOWN 50

static const char help[] =
	"Usage: xcapctl info [FILE] [OPTIONS]\n"
	"\n"
	"Says how a trace (trace.bin; - for standard input) was made and what it holds,\n"
	"its comments, and where each thread stood at the end. It reads only the index.\n"
	"The filters apply to the comments and the stacks.\n"
	"\n"
	"  --json\n"
	"  --verify                 check every block, also of a file over 16 MiB\n" READING_HELP
	"\n"
	"Example:\n"
	"  xcapctl info trace.bin\n";

static const struct option long_options[] = {
	READING_OPTIONS,
	JSON_OPTION,
	{ "verify", no_argument, NULL, OPTION_VERIFY },
	{ NULL },
};

static const char *const tally_names[XCAP_TALLIES] = {
	"enter",   "exit", "switch",  "wakeup",	 "migrate", "softirq",
	"tasklet", "irq",  "comment", "trigger", "counter",
};

static const u32 tally_needs[XCAP_TALLIES] = {
	[XCAP_TALLY_SWITCH] = XCAP_SEES_SWITCH,	  [XCAP_TALLY_WAKEUP] = XCAP_SEES_WAKEUP,
	[XCAP_TALLY_MIGRATE] = XCAP_SEES_WAKEUP,  [XCAP_TALLY_SOFTIRQ] = XCAP_SEES_SOFTIRQ,
	[XCAP_TALLY_TASKLET] = XCAP_SEES_TASKLET, [XCAP_TALLY_IRQ] = XCAP_SEES_IRQ,
};

static bool is_unseen(const struct xcap_trace *trace, int tally)
{
	return tally_needs[tally] & ~trace->setup.sees;
}

static bool selects_thread(const struct xcap_filter *filter, u32 pid, u32 tid)
{
	return (!filter->pid || filter->pid == pid) && (!filter->tid || filter->tid == tid);
}

static bool selects_comment(const struct xcap_filter *filter, const struct xcap_comment *comment)
{
	return selects_thread(filter, comment->pid ?: comment->tid, comment->tid) &&
	       comment->time >= filter->from && comment->time < filter->to;
}

static const char *site_name(const struct xcap_trace *trace, u32 site)
{
	return xcap_function_name(&trace->names, xcap_names_site(&trace->names, site)->function);
}

static const char *cache_name(const struct xcap_trace *trace)
{
	if (!trace->has_setup)
		return NULL;
	return trace->setup.flags & XCAP_START_CACHED ? "wb" : "wc";
}

static const char *clock_name(const struct xcap_trace *trace)
{
	if (!trace->has_setup)
		return NULL;
	return trace->setup.clock == XCAP_CLOCK_TSC ? "tsc" : "monotonic";
}

static void print_remarks_json(struct xcap_json *json, const struct reading *reading, bool triggers)
{
	xcap_json_open(json, triggers ? "triggers" : "comments", '[');
	xcap_array_for_each(comment, &reading->trace.summary.comments) {
		if (comment->trigger == triggers && selects_comment(&reading->filter, comment))
			reading_comment_json(json, comment);
	}
	xcap_json_close(json, ']');
}

static void print_stacks_json(struct xcap_json *json, const struct reading *reading)
{
	xcap_json_open(json, "open_stacks", '[');
	xcap_array_for_each(stack, &reading->trace.summary.open_stacks) {
		if (!selects_thread(&reading->filter, stack->thread.pid, stack->thread.tid))
			continue;
		xcap_json_open(json, NULL, '{');
		xcap_json_number(json, "pid", stack->thread.pid);
		xcap_json_number(json, "tid", stack->thread.tid);
		xcap_json_string(json, "thread", stack->thread.name);
		xcap_json_open(json, "frames", '[');
		xcap_array_for_each(site, &stack->sites)
			xcap_json_string(json, NULL, site_name(&reading->trace, *site));
		xcap_json_close(json, ']');
		xcap_json_bool(json, "truncated", stack->truncated);
		xcap_json_bool(json, "suspended", stack->suspended);
		xcap_json_close(json, '}');
	}
	xcap_json_close(json, ']');
}

static const char *reason_name(const struct xcap_parked *parked)
{
	return parked->reason == XCAP_PARKED_FILTER ? "filter" : "budget";
}

static void print_parked_json(struct xcap_json *json, const struct xcap_names *names)
{
	xcap_json_open(json, "parked", '[');
	xcap_array_for_each(parked, &names->parked) {
		const struct xcap_function *function = &names->functions.at[parked->function];

		if (!parked->function)
			continue;
		xcap_json_open(json, NULL, '{');
		xcap_json_string(json, "name", function->name);
		xcap_json_string(json, "module", xcap_module_name(names, function->module));
		xcap_json_number(json, "time_ns", parked->time);
		xcap_json_string(json, "by", reason_name(parked));
		xcap_json_close(json, '}');
	}
	xcap_json_close(json, ']');
}

static void print_json(const struct reading *reading)
{
	const struct xcap_trace *trace = &reading->trace;
	const struct xcap_summary *summary = &trace->summary;
	struct xcap_json json;

	xcap_json_begin(&json, stdout);
	xcap_json_string(&json, "source", trace->has_setup ? trace->setup.source : NULL);
	xcap_json_string(&json, "cache", cache_name(trace));
	xcap_json_number_if(&json, "buffer_mib", trace->has_setup, trace->setup.buffer_mib);
	xcap_json_string(&json, "clock", clock_name(trace));
	xcap_json_string(&json, "command", trace->setup.command[0] ? trace->setup.command : NULL);
	xcap_json_number_if(&json, "start_monotonic_ns", trace->has_setup,
			    trace->setup.start_monotonic_ns);
	xcap_json_number(&json, "kept_from_ns", summary->begin);
	xcap_json_number(&json, "duration_ns", summary->end);
	xcap_json_number(&json, "threads", summary->threads);
	xcap_json_number(&json, "events", xcap_tallies_sum(summary->tallies));
	xcap_json_number(&json, "lost_events", summary->lost + summary->kernel_lost);
	xcap_json_number(&json, "overwritten_events", summary->overwritten);
	xcap_json_bool(&json, "complete", xcap_trace_complete(trace));
	xcap_json_string(&json, "end_reason", xcap_end_reason_name(summary->end_reason));
	xcap_json_number_if(&json, "probe_cost_ns", trace->has_setup, trace->setup.probe_cost_ns);
	xcap_json_open(&json, "records", '{');
	for (int i = 0; i < XCAP_TALLIES; i++)
		xcap_json_number(&json, tally_names[i], summary->tallies[i]);
	xcap_json_close(&json, '}');
	xcap_json_open(&json, "not_recorded", '[');
	for (int i = 0; i < XCAP_TALLIES; i++) {
		if (is_unseen(trace, i))
			xcap_json_string(&json, NULL, tally_names[i]);
	}
	xcap_json_close(&json, ']');
	print_remarks_json(&json, reading, false);
	print_remarks_json(&json, reading, true);
	print_stacks_json(&json, reading);
	print_parked_json(&json, &trace->names);
	xcap_json_close(&json, '}');
}

static void print_tallies(const struct xcap_trace *trace, const char *title, bool unseen)
{
	char line[512] = "";
	size_t used = 0;

	for (int i = 0; i < XCAP_TALLIES; i++) {
		u64 count = trace->summary.tallies[i];

		if (unseen ? is_unseen(trace, i) : count > 0)
			used += snprintf(line + used, sizeof(line) - used, "%s%s%s%s",
					 used ? ", " : "", unseen ? "" : count_text(count),
					 unseen ? "" : " ", tally_names[i]);
	}
	if (used)
		print_wrapped("%-14s%s", title, line);
}

static void print_setup(const struct xcap_trace *trace)
{
	const struct xcap_setup *setup = &trace->setup;
	time_t start = (time_t)(setup->start_realtime_ns / NSEC_PER_SEC);
	char date[64] = "";
	struct tm parts;

	if (localtime_r(&start, &parts))
		strftime(date, sizeof(date), "%F %T %Z", &parts);
	if (setup->command[0])
		print_wrapped("command       %s", setup->command);
	print_wrapped("started       %s", date);
	print_wrapped("source        %s, clock %s", setup->source, clock_name(trace));
	print_wrapped("buffer        %u MiB, cache %s%s", setup->buffer_mib, cache_name(trace),
		      setup->flags & XCAP_START_RING ? ", a ring" : "");
	print_wrapped("probe cost    %s a call", duration_text(setup->probe_cost_ns));
}

static void print_rest(size_t count, size_t shown)
{
	if (count > shown)
		printf("  and %s more, which a pipe or --json shows\n", count_text(count - shown));
}

static void print_comments(const struct reading *reading)
{
	size_t count = 0, most = terminal_width() ? LINES_SHOWN : SIZE_MAX;

	xcap_array_for_each(comment, &reading->trace.summary.comments) {
		if (!selects_comment(&reading->filter, comment) || count++ >= most)
			continue;
		if (count == 1)
			puts("\nComments:");
		print_wrapped("  at %s, thread %d, %s %llu: %s", duration_text(comment->time),
			      (int)comment->tid, comment->trigger ? "trigger" : "value",
			      comment->value, comment->text);
	}
	print_rest(count, most);
}

static void print_parked(const struct xcap_names *names)
{
	size_t count = 0, most = terminal_width() ? LINES_SHOWN : SIZE_MAX;

	xcap_array_for_each(parked, &names->parked) {
		if (!parked->function || count++ >= most)
			continue;
		if (count == 1)
			puts("\nParked:");
		print_wrapped("  at %s, by the %s: %s", duration_text(parked->time),
			      reason_name(parked), xcap_function_name(names, parked->function));
	}
	print_rest(count, most);
}

static void print_stack(const struct xcap_trace *trace, const struct xcap_open_stack *stack)
{
	size_t depth = stack->sites.count;
	struct xcap_bytes line = { 0 };

	for (size_t i = 0; i < depth; i++) {
		bool skips = i == STACK_ENDS_SHOWN && depth > 2 * STACK_ENDS_SHOWN + 1;
		char *part = skips ? xcap_format(" > (%zu more)", depth - 2L * STACK_ENDS_SHOWN) :
				     xcap_format("%s%s", i ? " > " : "",
						 site_name(trace, stack->sites.at[i]));

		xcap_put_raw(&line, part, strlen(part));
		free(part);
		if (skips)
			i = depth - STACK_ENDS_SHOWN - 1;
	}
	xcap_put_raw(&line, "", 1);
	print_wrapped("  %s %u/%u%s: %s%s", stack->thread.name, stack->thread.pid,
		      stack->thread.tid, stack->suspended ? ", suspended" : "",
		      stack->truncated ? "... > " : "", (char *)line.at);
	xcap_array_free(&line);
}

static void print_text(const struct reading *reading)
{
	const struct xcap_trace *trace = &reading->trace;
	const struct xcap_summary *summary = &trace->summary;
	size_t stacks = 0;

	reading_print_caveats(reading);
	if (trace->has_setup)
		print_setup(trace);
	print_wrapped("duration      %s, end: %s", duration_text(summary->end),
		      xcap_end_reason_name(summary->end_reason) ?: "unknown");
	print_wrapped("events        %s from %s thread%s in %s; %s lost",
		      count_text(xcap_tallies_sum(summary->tallies)), count_text(summary->threads),
		      plural(summary->threads), size_text(trace->blocks.size),
		      count_text(summary->lost + summary->kernel_lost));
	print_tallies(trace, "records", false);
	print_tallies(trace, "not recorded", true);
	print_comments(reading);
	print_parked(&trace->names);
	xcap_array_for_each(stack, &summary->open_stacks) {
		if (!selects_thread(&reading->filter, stack->thread.pid, stack->thread.tid))
			continue;
		if (!stacks++)
			puts("\nOpen at the end:");
		print_stack(trace, stack);
	}
	if (summary->open_stacks_left_out)
		printf("  and %s more that the summary had no room for\n",
		       count_text(summary->open_stacks_left_out));
}

static int run(int argc, char **argv)
{
	struct reading reading = READING_INIT;
	bool verify = false;
	int option;

	while ((option = cli_next_option(argc, argv)) != -1) {
		verify |= option == OPTION_VERIFY;
		reading_take_option(&reading, option);
	}
	if (reading_open(&reading, argc, argv))
		return EXIT_FAILURE;
	if (verify || reading.trace.blocks.size <= ALWAYS_VERIFY_BYTES)
		xcap_trace_verify(&reading.trace);
	/* Its own summary speaks of events that can no longer be read. */
	if (reading.trace.damaged)
		xcap_survey_trace(&reading.trace);
	reading_warn(&reading);
	(reading.json ? print_json : print_text)(&reading);
	reading_close(&reading);
	return EXIT_SUCCESS;
}

const struct command command_info = { "info", "what a trace holds", help, long_options, NULL, run };
