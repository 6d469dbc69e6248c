// SPDX-License-Identifier: MIT
#include <sys/stat.h>
#include <unistd.h>

#include "xcapctl/slow.h"

#define CALLS_SHOWN 5
#define STANDOUTS_SHOWN 3
#define CALLS_SHOWN_OF_STANDOUT 3

static const char help[] =
	"Usage: xcapctl slow [FUNCTION] [FILE] [OPTIONS]\n"
	"\n"
	"Lists the slowest calls of FUNCTION in a trace (trace.bin; - for standard\n"
	"input), and says where each one's extra time went, against the typical call:\n"
	"\n"
	"  work        into which callee\n"
	"  preempted   where, and by which thread\n"
	"  blocked     where, who ended the wait, and where that thread stood\n"
	"  interrupt   to which softirq, tasklet or handler\n"
	"\n"
	"With no FUNCTION, it takes those whose worst calls stand out most.\n"
	"\n"
	"  -n N                     N calls (5; 3 of each with no FUNCTION)\n"
	"  --json\n" READING_HELP "\n"
	"Example:\n"
	"  xcapctl slow frame trace.bin\n";

static const struct option long_options[] = { READING_OPTIONS, JSON_OPTION, { NULL } };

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

/* For a lone operand. That a file has this name is not enough: the program may have it too. */
static bool names_trace(const char *operand)
{
	const char *suffix = strrchr(operand, '.');

	return !strcmp(operand, "-") || (strchr(operand, '/') && !strstr(operand, "operator")) ||
	       (suffix && !strcmp(suffix, ".bin")) || holds_trace(operand);
}

static int explain(struct reading *reading, const char *function, size_t calls)
{
	struct xcap_slow_query query = {
		.filter = reading->filter,
		.calls = calls		  ?:
				 function ? CALLS_SHOWN :
					    CALLS_SHOWN_OF_STANDOUT,
		.subjects = STANDOUTS_SHOWN,
	};
	bool *marks = function ? reading_find_functions(reading, function) : NULL;
	struct xcap_slow slow;

	if (function && !marks)
		return EXIT_FAILURE;
	query.functions = marks;
	xcap_slow_build(&slow, &reading->trace, &query);
	if (slow.too_deep)
		cli_say("warning: calls over %s deep are left out", count_text(XCAP_DEPTH_MAX));
	(reading->json ? slow_print_json : slow_print_text)(reading, &slow);
	xcap_slow_free(&slow);
	free(marks);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	struct reading reading = READING_INIT;
	const char *function = NULL;
	int option, status;
	size_t calls = 0;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'n')
			calls = cli_number("-n", optarg, 1, XCAP_SLOW_CALLS_MAX);
		else
			reading_take_option(&reading, option);
	}
	if (argc - optind == 2 && holds_trace(argv[optind]) && !names_trace(argv[optind + 1]) &&
	    access(argv[optind + 1], F_OK))
		cli_usage_error("the function comes first, as in `xcapctl slow %s %s`",
				argv[optind + 1], argv[optind]);
	if (argc - optind > 1 || (optind < argc && !names_trace(argv[optind])))
		function = argv[optind++];
	if (reading_open(&reading, argc, argv))
		return EXIT_FAILURE;
	status = explain(&reading, function, calls);
	reading_warn(&reading);
	reading_close(&reading);
	return status;
}

const struct command command_slow = {
	"slow", "why a function's slowest calls were slow", help, long_options, "n:", run,
};
