// SPDX-License-Identifier: MIT
#include "xcapctl/report.h"
#include "xcapctl/table.h"

#define TERMINAL_ROWS_MIN 15
/* The heading, the notes and the prompt. */
#define TERMINAL_ROWS_TAKEN 9

static const char help[] =
	"Usage: xcapctl report [FILE] [OPTIONS]\n"
	"\n"
	"Lists the functions of a trace (trace.bin; - for standard input) with their\n"
	"calls and times. Total time includes callees; self time does not. With kernel\n"
	"events, total time is split into running, preempted, blocked and interrupt.\n"
	"\n"
	"  --sort KEY               total (the default), self, calls, name, min, p50,\n"
	"                           p99, max, running, preempted, blocked or interrupt\n"
	"  -n N                     N rows; 0 for all (a screenful, or all in a pipe)\n"
	"  --tree                   by path of calls\n"
	"  --callers FUNCTION       who called it\n"
	"  --threads                by thread: its states, switches and wake-up latency\n"
	"  --interrupts             by softirq, tasklet and handler, and whom each hit\n"
	"  --json\n" READING_HELP "\n"
	"Example:\n"
	"  xcapctl report --sort self -n 20 trace.bin\n";

static const struct option long_options[] = {
	READING_OPTIONS,
	JSON_OPTION,
	{ "sort", required_argument, NULL, OPTION_SORT },
	{ "tree", no_argument, NULL, OPTION_TREE },
	{ "callers", required_argument, NULL, OPTION_CALLERS },
	{ "threads", no_argument, NULL, OPTION_THREADS },
	{ "interrupts", no_argument, NULL, OPTION_INTERRUPTS },
	{ NULL },
};

size_t report_default_limit(const struct reading *reading)
{
	if (reading->json || !terminal_height())
		return SIZE_MAX;
	return max(terminal_height() - TERMINAL_ROWS_TAKEN, TERMINAL_ROWS_MIN);
}

void report_print_rest(size_t shown, size_t all, const char *what)
{
	if (shown < all)
		print_wrapped("... and %s more %s%s; -n 0 shows all", count_text(all - shown), what,
			      plural(all - shown));
}

static int run(int argc, char **argv)
{
	struct report report = { .reading = READING_INIT, .limit = SIZE_MAX };
	int (*view)(struct report * report) = report_functions;
	int option, views = 0, status;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'n') {
			report.limit = cli_number("-n", optarg, 0, INT32_MAX) ?: SIZE_MAX;
			report.limit_given = true;
		} else if (option == OPTION_SORT) {
			report.sort = report_parse_sort(optarg);
		} else if (option == OPTION_TREE) {
			view = report_tree;
			views++;
		} else if (option == OPTION_THREADS || option == OPTION_INTERRUPTS) {
			view = option == OPTION_THREADS ? report_threads : report_interrupts;
			views++;
		} else if (option == OPTION_CALLERS) {
			report.callers_of = optarg;
			views++;
		} else {
			reading_take_option(&report.reading, option);
		}
	}
	if (views > 1)
		cli_usage_error("a report has one view; choose between them");
	if (report.sort && (view == report_threads || view == report_interrupts))
		cli_usage_error("--sort orders functions, and this view lists none");
	if (!report.limit_given)
		report.limit = report_default_limit(&report.reading);

	if (reading_open(&report.reading, argc, argv))
		return EXIT_FAILURE;
	status = view(&report);
	reading_warn(&report.reading);
	reading_close(&report.reading);
	return status;
}

const struct command command_report = {
	"report", "calls and times, by function, path, thread or interrupt",
	help,	  long_options,
	"n:",	  run,
};
