// SPDX-License-Identifier: MIT
/* `xcapctl slow`: its options. lib/slow/slow.h explains how it finds its answers. */
#include <sys/stat.h>
#include <unistd.h>

#include "lib/analysis/summarizer.h"
#include "lib/symbols/choice.h"
#include "tools/xcapctl/slow.h"
#include "tools/xcapctl/span_counts.h"
#include "tools/xcapctl/values.h"

#define CALLS_SHOWN 5
#define STANDOUTS_SHOWN 3
#define CALLS_SHOWN_OF_STANDOUT 3

static const char help[] =
	"Usage: xcapctl slow [FUNCTION] [FILE] [OPTIONS]\n"
	"\n"
	"Lists the slowest calls of FUNCTION, and names the root cause of each. FILE is\n"
	"trace.bin by default; use - for standard input.\n"
	"\n"
	"Where a call waited for another thread, slow follows that thread, and so on. It\n"
	"then compares all this with a typical call. The cause is what a thread did for\n"
	"longer than usual, such as running code, taking page faults, sleeping, or\n"
	"waiting for the disk, the network, a CPU or its cgroup's quota.\n"
	"\n"
	"Without FUNCTION, it picks up to three functions whose slowest calls stand out\n"
	"most, apart from those that only wait for work. If several functions match\n"
	"FUNCTION, it lists them for you to choose from.\n"
	"\n"
	"FUNCTION may be the name of a span. While a span is queued, slow follows the\n"
	"thread that enters it next, which shows what the span was queued behind.\n"
	"\n"
	"  -n N                     show N calls of each function (default: 5, or 3\n"
	"                           without FUNCTION)\n"
	"  --where NAME=VALUE       look only at the calls of FUNCTION that have this\n"
	"                           argument or result; can be repeated\n"
	"  --json                   print JSON instead of text\n" READING_HELP "\n"
	"Example:\n"
	"  xcapctl slow frame trace.bin\n";

static const struct option long_options[] = {
	READING_OPTIONS,
	JSON_OPTION,
	{ "where", required_argument, NULL, OPTION_WHERE },
	{ NULL },
};

static bool holds_trace(const char *path)
{
	struct xcap_trace trace = { 0 };
	struct xcap_error error;
	struct stat status;
	bool opens;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	opens = !xcap_trace_open(&trace, path, &error);
	xcap_trace_close(&trace);
	return opens;
}

/*
 * Whether a lone operand is the trace, not the function. It is not enough that a file of that name
 * exists, as a program is often named after one of its functions.
 */
static bool names_trace(const char *operand)
{
	const char *suffix = strrchr(operand, '.');
	bool is_function = strstr(operand, "operator") || operand[xcap_name_before_place(operand)];

	return !strcmp(operand, "-") || (strchr(operand, '/') && !is_function) ||
	       (suffix && !strcmp(suffix, ".bin")) || holds_trace(operand);
}

static void add_condition(struct xcap_conditions *where, const char *text)
{
	if (!strchr(text, '=') || *text == '=')
		cli_usage_error("--where takes NAME=VALUE, not '%s'", text);
	xcap_array_add(where)->text = text;
}

/* Splits each NAME=VALUE. Returns false, having said why, if the trace has no such name. */
static bool resolve_conditions(struct xcap_conditions *where, const struct xcap_trace *trace)
{
	xcap_array_for_each(condition, where) {
		char *name = xcap_strndup(condition->text, strcspn(condition->text, "="));
		int number = values_find_name(trace, name);

		condition->name = number;
		condition->text += strlen(name) + 1;
		free(name);
		if (number < 0)
			return false;
	}
	return true;
}

bool slow_find(struct xcap_slow *slow, struct reading *reading, const char *function, size_t calls,
	       struct xcap_conditions where)
{
	struct xcap_slow_query query = {
		.filter = reading->filter,
		.debug_dirs = &reading->debug_dirs,
		.calls = calls		  ?:
				 function ? CALLS_SHOWN :
					    CALLS_SHOWN_OF_STANDOUT,
		.subjects = STANDOUTS_SHOWN,
		.where = where,
	};
	bool *marks = function ? reading_find_timed_functions(reading, function) : NULL;

	if (function &&
	    (!marks || (where.count && !values_check_function(&reading->trace, marks)))) {
		free(marks);
		return false;
	}
	query.functions = marks;
	xcap_slow_build(slow, &reading->trace, &query);
	free(marks);
	return true;
}

static int explain(struct reading *reading, const char *function, size_t calls,
		   struct xcap_conditions where)
{
	struct xcap_slow slow;

	if (!slow_find(&slow, reading, function, calls, where))
		return EXIT_FAILURE;
	reading_tell_doubts(slow.doubts, cli_say);
	span_counts_tell(&slow.spans, cli_say);
	if (slow.too_deep)
		cli_say("warning: calls over %s deep are left out", count_text(XCAP_DEPTH_MAX));
	if (slow.names.contexts.full)
		cli_say("warning: there are too many chains of callers, so some calls count as their callers' own time");
	if (xcap_summary_comments_left_out(&reading->trace.summary))
		cli_say("note: only the first %s comments can be shown beside calls; `xcapctl events` lists them all",
			count_text(XCAP_COMMENTS_MAX));
	reading_load_lines(reading);
	(reading->json ? slow_print_json : slow_print_text)(reading, &slow);
	xcap_slow_free(&slow);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	struct reading reading = READING_INIT;
	struct xcap_conditions where = { 0 };
	const char *function = NULL;
	int option, status;
	size_t calls = 0;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'n')
			calls = cli_number("-n", optarg, 1, XCAP_SLOW_CALLS_MAX);
		else if (option == OPTION_WHERE)
			add_condition(&where, optarg);
		else
			reading_take_option(&reading, option);
	}
	if (argc - optind == 2 && holds_trace(argv[optind]) && !names_trace(argv[optind + 1]) &&
	    access(argv[optind + 1], F_OK))
		cli_usage_error("the function comes first, as in `xcapctl slow %s %s`",
				argv[optind + 1], argv[optind]);
	if (argc - optind > 1 || (optind < argc && !names_trace(argv[optind])))
		function = argv[optind++];
	if (where.count && !function)
		cli_usage_error("--where selects among the calls of one function, so name that");
	if (reading_open(&reading, argc, argv))
		return EXIT_FAILURE;
	status = resolve_conditions(&where, &reading.trace) ?
			 explain(&reading, function, calls, where) :
			 EXIT_FAILURE;
	xcap_array_free(&where);
	reading_warn(&reading);
	reading_close(&reading);
	return status;
}

const struct command command_slow = {
	"slow", "explain why a function's slowest calls were slow", help, long_options, "n:", run,
};
