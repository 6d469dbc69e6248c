// SPDX-License-Identifier: MIT
/* `xcapctl report`: its options. Each view is in a report_*.c of its own. */
#include "lib/format/patching.h"
#include "tools/xcapctl/report.h"
#include "tools/xcapctl/table.h"

#define TERMINAL_ROWS_MIN 15
/* The lines that the heading, the notes and the next prompt take. */
#define TERMINAL_ROWS_TAKEN 9

static const char help[] =
	"Usage: xcapctl report [FILE] [OPTIONS]\n"
	"       xcapctl report FUNCTION [FILE] --by NAME [OPTIONS]\n"
	"\n"
	"Lists the functions in a trace, with how often each was called and how long it\n"
	"took. FILE is trace.bin by default; use - for standard input.\n"
	"\n"
	"Total time includes the functions that a function calls, and self time does not.\n"
	"p50, p99, p99.9 and max are percentiles and the longest of one call's time.\n"
	"If the trace has kernel events, a second table splits the total time into:\n"
	"\n"
	"  running     the thread was running its own code, or a system call\n"
	"  preempted   it was ready to run, but was waiting for a CPU\n"
	"  blocked     it was asleep, waiting for something such as a lock or a disk\n"
	"  interrupt   the kernel was handling an interrupt on its CPU\n"
	"\n"
	"It also has the page faults, and the running time that was system time.\n"
	"The options are:\n"
	"\n"
	"  --sort KEY               total (the default), self, calls, name, min, p50,\n"
	"                           p99, p999, max, running, preempted, blocked,\n"
	"                           interrupt, system or faults\n"
	"  -n N                     show N rows, or all with 0 (default: a screenful in a\n"
	"                           terminal, and all in a pipe)\n"
	"  --tree                   show the call tree\n"
	"  --callers FUNCTION       list the functions that called FUNCTION\n"
	"  --by NAME                group the calls of FUNCTION by the argument or\n"
	"                           result that was recorded under that name\n"
	"  --threads                list the threads, with how long each ran and waited\n"
	"  --interrupts             list the softirqs, tasklets and interrupt handlers,\n"
	"                           with the threads that each one interrupted\n"
	"  --json                   print JSON instead of text\n" READING_HELP "\n"
	"Example:\n"
	"  xcapctl report --sort self -n 20 trace.bin\n";

static const struct option long_options[] = {
	READING_OPTIONS,
	JSON_OPTION,
	{ "sort", required_argument, NULL, OPTION_SORT },
	{ "tree", no_argument, NULL, OPTION_TREE },
	{ "callers", required_argument, NULL, OPTION_CALLERS },
	{ "by", required_argument, NULL, OPTION_BY },
	{ "threads", no_argument, NULL, OPTION_THREADS },
	{ "interrupts", no_argument, NULL, OPTION_INTERRUPTS },
	{ NULL },
};

int report_activity(struct report *report,
		    void (*print_json)(const struct xcap_trace *trace,
				       const struct xcap_activity *activity, size_t limit),
		    void (*print_text)(const struct reading *reading,
				       const struct xcap_activity *activity, size_t limit))
{
	struct reading *reading = &report->reading;
	struct xcap_activity activity;

	xcap_activity_build(&activity, &reading->trace, reading->filter);
	if (reading->json)
		print_json(&reading->trace, &activity, report->limit);
	else
		print_text(reading, &activity, report->limit);
	xcap_activity_free(&activity);
	return EXIT_SUCCESS;
}

size_t report_default_limit(const struct reading *reading, int lines_each)
{
	if (reading->json || !terminal_height())
		return SIZE_MAX;
	return DIV_ROUND_UP(max(terminal_height() - TERMINAL_ROWS_TAKEN, TERMINAL_ROWS_MIN),
			    lines_each);
}

const char *report_caveat(const struct xcap_names *names, u32 function)
{
	if (names->functions.at[function].parked)
		return " (parked)";
	if (names->functions.at[function].untimed)
		return " (counted)";
	return xcap_function_refusal(names, function) ? " (partly patched)" : "";
}

void report_print_rest(size_t shown, size_t all, const char *what)
{
	if (shown < all)
		print_prose("... and %s more %s%s; -n 0 shows all", count_text(all - shown), what,
			    plural(all - shown));
}

/* With kernel events, most views need a second table or more lines for each row. */
static int lines_per_row(const struct report *report, int (*view)(struct report *report))
{
	u32 sees = report->reading.trace.setup.sees;

	if (!sees || view == report_tree || report->callers_of || report->by)
		return 1;
	return view == report_threads && (sees & XCAP_SEES_KERNEL_TIME) ? 3 : 2;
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
			report.sort_name = optarg;
		} else if (option == OPTION_BY) {
			view = report_groups;
			views += !report.by;
			report.by = optarg;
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
		cli_usage_error(
			"a report shows one view; choose one of --tree, --callers, --by, --threads and --interrupts");
	if (report.sort && (view == report_threads || view == report_interrupts))
		cli_usage_error(
			"--sort orders functions, so it does not go with --threads or --interrupts");
	if (report.by && optind == argc)
		cli_usage_error("--by groups the calls of one function, so name that first");
	if (report.by)
		report.function = argv[optind++];

	if (reading_open(&report.reading, argc, argv))
		return EXIT_FAILURE;
	if (!report.limit_given)
		report.limit = report_default_limit(&report.reading, lines_per_row(&report, view));
	status = view(&report);
	reading_warn(&report.reading);
	reading_close(&report.reading);
	return status;
}

const struct command command_report = {
	"report", "show calls and times, by function, call path, thread or interrupt",
	help,	  long_options,
	"n:",	  run,
};
