// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/analysis/summarizer.h"
#include "lib/export/view.h"
#include "tools/xcapctl/span_counts.h"
#include "tools/xcapctl/stream.h"
#include "tools/xcapctl/view.h"

#define BARS_DEFAULT 400000
#define BARS_MIN 100
#define BARS_MAX 4000000
#define STANDOUTS 5
#define CALLS_OF_STANDOUT 5
#define CALLS_OF_NAMED 20
/* Three digits are enough for a window that is longer than this part of its time. */
#define COARSE_DIVISOR 20

static const char help[] =
	"Usage: xcapctl view [FILE|DIR] [-o PAGE.html] [OPTIONS]\n"
	"\n"
	"Turns a trace (trace.bin; - for standard input) into one web page that works\n"
	"offline: a timeline, a flame graph, a table of functions, and the slow calls.\n"
	"Given a folder of `xcapctl watch`, it lists the incidents, with a page for each.\n"
	"\n"
	"  -o PAGE.html             where to write it (trace.html; - for standard output)\n"
	"  --slow FUNCTION          list its slowest calls, not those that stand out most\n"
	"  --bars N                 outside slow calls, merge the shortest calls until N\n"
	"                           bars are left (400000); fewer make a smaller page\n" READING_HELP
	"\n"
	"Example:\n"
	"  xcapctl view trace.bin -o game.html\n";

static const struct option long_options[] = {
	READING_OPTIONS,
	{ "slow", required_argument, NULL, OPTION_SLOW },
	{ "bars", required_argument, NULL, OPTION_BARS },
	{ NULL },
};

static struct xcap_view view;

static printf_like(1, 2) void note(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = xcap_vformat(format, args);
	va_end(args);
	*text = (char)toupper((unsigned char)*text);
	xcap_view_note(&view, text);
}

/* With as many digits as it takes to tell it from the other end of the window. */
static struct xcap_label moment_label(u64 time, u64 window)
{
	struct xcap_label label = xcap_duration_label(time);
	int decimals = 6;

	if (window > time / COARSE_DIVISOR)
		return label;
	for (; decimals && window >= 100; window /= 10)
		decimals--;
	snprintf(label.text, sizeof(label.text), "%.*f ms", decimals, (double)time / NSEC_PER_MSEC);
	return label;
}

static void note_filter(const struct xcap_filter *filter)
{
	u64 window = filter->to - filter->from;

	if (filter->pid)
		note("Filtered: only process %u.", filter->pid);
	if (filter->tid)
		note("Filtered: only thread %u.", filter->tid);
	if (filter->from || filter->to != UINT64_MAX)
		note("Filtered: only calls that began from %s to %s are counted.",
		     moment_label(filter->from, window).text,
		     filter->to == UINT64_MAX ? "the end" : moment_label(filter->to, window).text);
}

/* This must come after the events are read, since only that reveals damage. */
static void note_caveats(const struct reading *reading)
{
	const char *unseen = xcap_source_caveat(&reading->trace);

	reading_tell_caveats(reading, note);
	reading_tell_version(reading, note);
	reading_tell_doubts(view.profile.doubts, note);
	span_counts_tell(&view.profile.spans, note);
	if (view.profile.too_deep)
		note("Warning: calls over %s deep are left out.", count_text(XCAP_DEPTH_MAX));
	if (xcap_summary_comments_left_out(&reading->trace.summary))
		note("Note: only the first %s comments and triggers are known to this page; `xcapctl events` lists them all.",
		     count_text(XCAP_COMMENTS_MAX));
	if (unseen)
		note("Note: %s.", unseen);
	note_filter(&reading->filter);
}

int view_make_page(struct reading *reading, const char *path, const bool *subject, size_t bars)
{
	struct stream stream;
	int status;

	output_protect(reading->path, "the trace");
	output_protect_modules(&reading->trace.names);
	status = stream_open(&stream, path, NULL);
	if (status)
		return status;
	view = (struct xcap_view){ &reading->trace, .query.functions = subject, .bars = bars };
	view.title = strcmp(reading->path, "-") ? basename(reading->path) : "standard input";
	view.query.filter = reading->filter;
	view.query.subjects = STANDOUTS;
	view.query.calls = view.query.functions ? CALLS_OF_NAMED : CALLS_OF_STANDOUT;
	xcap_view_build(&view);
	note_caveats(reading);
	xcap_view_write(&view, stream.file);
	status = stream_close(&stream, "name another file with -o");
	xcap_view_free(&view);
	reading_warn(reading);
	return status;
}

static int view_trace(struct reading *reading, const char *path, const char *function, size_t bars)
{
	int status = EXIT_FAILURE;
	bool *marks = NULL;

	reading_load_lines(reading);
	if (function)
		marks = reading_find_timed_functions(reading, function);
	if (marks || !function)
		status = view_make_page(reading, path, marks, bars);
	free(marks);
	reading_close(reading);
	return status;
}

static int run(int argc, char **argv)
{
	struct reading reading = READING_INIT;
	const char *path = "trace.html", *function = NULL;
	size_t bars = BARS_DEFAULT;
	int option, status;
	struct stat st;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'o')
			path = optarg;
		else if (option == OPTION_SLOW)
			function = optarg;
		else if (option == OPTION_BARS)
			bars = cli_number("--bars", optarg, BARS_MIN, BARS_MAX);
		else
			reading_take_option(&reading, option);
	}
	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		cli_usage_error("a page is not for a terminal; name a file with -o");
	if (optind < argc && !stat(argv[optind], &st) && S_ISDIR(st.st_mode)) {
		cli_limit_operands(argc, argv, 1);
		if (function || reading_is_filtered(&reading))
			cli_usage_error(
				"--slow and the filters are for one trace, not for a folder");
		status = view_folder(argv[optind], path, &reading, bars);
	} else {
		status = reading_open(&reading, argc, argv) ?
				 EXIT_FAILURE :
				 view_trace(&reading, path, function, bars);
	}
	if (!status && !output_is_standard(path))
		cli_say("wrote %s; open it in a browser", path);
	return status;
}

const struct command command_view = {
	"view", "a web page with a timeline, a flame graph and the slow calls",
	help,	long_options,
	"o:",	run,
};
