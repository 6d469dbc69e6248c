// SPDX-License-Identifier: MIT
#include <sys/stat.h>
#include <unistd.h>

#include "tools/xcapctl/child.h"
#include "tools/xcapctl/libraries.h"
#include "tools/xcapctl/output.h"
#include "tools/xcapctl/record_options.h"
#include "tools/xcapctl/record_report.h"

#define DEFAULT_SNAPSHOTS 10
#define DEFAULT_BUDGET "5"
#define COUNT_BELOW_MAX_NS NSEC_PER_MSEC

struct recording {
	struct xcap_session_settings settings;
	struct xcap_session *session;
	struct output output;
	u32 last_snapshot; /* the N of the last FILE.N */
	bool has_default_budget;
	bool failed; /* a file could not be saved, though the recording went on */
};

static const char help[] =
	"Usage: xcapctl record [OPTIONS] -- COMMAND...\n"
	"       xcapctl record [OPTIONS] -p PID [--duration TIME]\n"
	"\n"
	"Runs COMMAND, and records it and the processes that it starts until it exits.\n"
	"Exits with COMMAND's status, or with 125 if the recording failed. It works\n"
	"without root and without the kernel module.\n"
	"\n"
	"  --patch              record programs and libraries that have no probes, by\n"
	"                       patching their code in memory until the recording ends;\n"
	"                       with -p and no --only, --skip, --budget or\n"
	"                       --count-below, it implies --budget " DEFAULT_BUDGET "\n"
	"  -p PID               record a running process, until it exits or Ctrl-C\n"
	"  --duration TIME      with -p, stop after this long, as in 10s\n"
	"  -o FILE              write the trace to FILE (default trace.bin); an existing\n"
	"                       file is kept as FILE.old\n"
	"  --buffer SIZE        the buffer's size, in MiB unless it has a unit (default\n"
	"                       up to 128, or 32 with --ring)\n"
	"  --source NAME        kmod, bpf, perf or none; or auto (the default) to take\n"
	"                       kernel events from the first of those that works\n"
	"  --no-softirq         leave out softirqs, tasklets and interrupt handlers\n"
	"  --cache wc|wb        make the buffer write-combined (wc, which needs the\n"
	"                       module) or cached (wb, the default)\n"
	"  --debug-dir DIR      also look here for the symbols of stripped programs\n"
	"\n"
	"To park a function is to switch its probes off. It then costs almost nothing,\n"
	"and its time counts as its caller's. A GLOB matches names of functions or\n"
	"modules; @FILE reads one from each line. --only and --skip can be repeated.\n"
	"\n"
	"  --only GLOB          record only these functions, and park all others\n"
	"  --skip GLOB          park these functions\n"
	"  --budget PERCENT     park short functions that are called often, until probes\n"
	"                       take no more than this share of the time\n"
	"  --count-below TIME   still count every call, but stop timing functions whose\n"
	"                       calls take less, from 1ns to 1ms; not with --budget,\n"
	"                       --trigger, --args or --span\n"
	"\n"
	"Arguments and results are recorded only if they are asked for, and the trace is\n"
	"then readable by its owner alone. An ITEM is [NAME=]EXPRESSION[:TYPE], such as\n"
	"count, order->customer->name, key=argv[1]->ptr:string, $arg2:s32 or $retval.\n"
	"--args, --span and --binary can be repeated.\n"
	"\n"
	"  --args 'FUNCTION [ITEM...]'  record these values with each call; without an\n"
	"                               ITEM, every parameter and the result\n"
	"  --span 'NAME BEGIN:ID END:ID'\n"
	"                               make a span from a call of the function BEGIN to\n"
	"                               the call of END whose expression ID is the same\n"
	"  --string-limit BYTES         cut strings after this many bytes (default 64)\n"
	"  --binary FILE                also look for those functions in this program or\n"
	"                               library, which is started or loaded later\n"
	"\n"
	"A flight recorder keeps only the newest events. It saves them as a snapshot,\n"
	"FILE.1, FILE.2 and so on, when a --trigger fires, the program crashes or calls\n"
	"xcap_trigger(), or xcapctl gets SIGUSR1.\n"
	"\n"
	"  --ring                     run as a flight recorder\n"
	"  --trigger 'FUNCTION>TIME'  save a snapshot when a call of FUNCTION takes\n"
	"                             longer than TIME, or than a percentile such as\n"
	"                             p99.9; implies --ring\n"
	"  --max-snapshots N          save at most N snapshots (default 10)\n"
	"  --snapshot-interval TIME   the least time between snapshots (default 1s)\n"
	"\n"
	"Examples:\n"
	"  xcapctl record -- ./app --level 2\n"
	"  xcapctl record --patch -- git status\n"
	"  xcapctl record -p 4242 --duration 10s\n"
	"  xcapctl record --args 'lookup key $retval' -- ./server\n"
	"  xcapctl record --ring --trigger 'frame>16ms' -- ./game\n";

static const struct option long_options[] = {
	RECORD_SCOPE_OPTIONS,
	RECORD_TRACE_OPTIONS,
	BUFFER_OPTIONS,
	{ "output", required_argument, NULL, 'o' },
	{ "count-below", required_argument, NULL, OPTION_COUNT_BELOW },
	{ "max-snapshots", required_argument, NULL, OPTION_MAX_SNAPSHOTS },
	{ "snapshot-interval", required_argument, NULL, OPTION_SNAPSHOT_INTERVAL },
	{ NULL },
};

static void check_subject(const struct xcap_session_settings *settings)
{
	if (settings->pid && *settings->command)
		cli_usage_error("give either -p or a command, not both");
	if (!settings->pid && !*settings->command)
		cli_usage_error("the command to record is missing");
	if (!settings->pid && settings->duration_ns)
		cli_usage_error("--duration goes with -p; a command is recorded until it exits");
}

static void check_snapshot_limits(const struct xcap_flight_settings *flight)
{
	if (!flight->max_snapshots)
		cli_no_effect(OPTION_TRIGGER, "--max-snapshots is 0");
	if (flight->max_snapshots <= 1)
		cli_no_effect(OPTION_SNAPSHOT_INTERVAL,
			      "--max-snapshots allows no second snapshot");
}

static u64 parse_count_below(const char *text)
{
	u64 ns;

	text = cli_join_unit(text, xcap_parse_duration);
	if (!xcap_parse_duration(text, &ns) || !strpbrk(text, "sS") || !ns ||
	    ns > COUNT_BELOW_MAX_NS)
		cli_usage_error(
			"--count-below takes a time from 1ns to 1ms, which needs a unit, as in 200ns; not '%s'",
			text);
	return ns;
}

static void check_counting(const struct xcap_session_settings *settings)
{
	if (!settings->count_below_ns)
		return;
	if (settings->parking.budget_millionths)
		cli_usage_error(
			"--budget parks the functions that --count-below counts; choose one");
	if (settings->flight.rules.count || xcap_args_wanted(&settings->args))
		cli_usage_error(
			"--trigger, --args and --span need their calls timed, so they don't go with --count-below");
}

static const char *parse(struct record_options *options, int argc, char **argv)
{
	struct xcap_session_settings *settings = options->settings;
	struct xcap_flight_settings *flight = &settings->flight;
	const char *path = "trace.bin";
	int option;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'o')
			path = optarg;
		else if (option == OPTION_COUNT_BELOW)
			settings->count_below_ns = parse_count_below(optarg);
		else if (option == OPTION_MAX_SNAPSHOTS)
			flight->max_snapshots =
				cli_number("--max-snapshots", optarg, 0, UINT32_MAX);
		else if (option == OPTION_SNAPSHOT_INTERVAL)
			flight->interval_ns = record_parse_time("--snapshot-interval", optarg);
		else
			record_take_option(options, option);
	}
	settings->command = argv + optind;
	check_subject(settings);
	check_counting(settings);
	if (output_is_standard(path))
		cli_usage_error(
			"the trace can't go to standard output, which the command uses; give -o a file or a named pipe");
	if (flight->rules.count)
		options->capture.args.flags |= XCAP_START_RING;
	if (options->capture.args.flags & XCAP_START_RING) {
		check_snapshot_limits(flight);
		return path;
	}
	if (cli_given(OPTION_MAX_SNAPSHOTS) || cli_given(OPTION_SNAPSHOT_INTERVAL))
		cli_usage_error("only a flight recorder saves snapshots; add --ring");
	return path;
}

static bool is_trace(const char *path)
{
	struct xcap_block_reader reader;
	struct xcap_error error;
	struct stat st;
	bool opens;

	/* Opening a named pipe would wait for a writer. */
	if (stat(path, &st) || !S_ISREG(st.st_mode))
		return false;
	opens = !xcap_block_reader_open(&reader, path, XCAP_FILE_TRACE, &error);
	xcap_block_reader_close(&reader);
	return opens;
}

/*
 * A file that can't be run needs no protection, as the output is committed only once the command
 * runs.
 */
static void protect_executable(const char *path)
{
	if (!access(path, X_OK))
		output_protect(path, "the program");
}

/* Protects every file of that name on the PATH, and so whichever execvp() takes. */
static void protect_on_path(const char *name)
{
	char *folders = xcap_strdup(getenv("PATH") ?: ""), *rest = folders;

	while (rest) {
		const char *folder = strsep(&rest, ":");
		char *path = xcap_format("%s/%s", *folder ? folder : ".", name);

		protect_executable(path);
		free(path);
	}
	free(folders);
}

static void protect_command(char **argv, const char *output)
{
	if (strchr(*argv, '/'))
		protect_executable(*argv);
	else
		protect_on_path(*argv);
	output_protect("-", "the command's input");
	while (*++argv) {
		/* In `record -o run1 -- ./bench run1`, run1 is only the last run's trace. */
		if (strcmp(*argv, output) != 0 || !is_trace(output))
			output_protect(*argv, "the command's input");
	}
}

/* Prints why if it fails. */
static bool write_snapshot(struct recording *recording, struct output *output)
{
	const char *stem = recording->output.path ? recording->output.name : "trace.bin";
	bool committed;
	int err;

	if (output_open_numbered(output, stem, &recording->last_snapshot))
		return false;
	err = xcap_session_write_snapshot(recording->session, 0, output->fd);
	committed = !err && !output_commit(output);
	err = output_close(output) ?: err;
	if (err)
		cli_say("can't write the snapshot %s: %s; recording continues", output->name,
			strerror(-err));
	return committed && !err;
}

static bool save_snapshot(void *context, const struct xcap_snapshot *snapshot)
{
	const char *reason = snapshot->trigger.reason;
	struct recording *recording = context;
	struct output output;

	if (write_snapshot(recording, &output))
		cli_say("saved the snapshot %s: %s", output.name,
			*reason ? reason : "xcap_trigger()");
	else
		recording->failed = true;
	return true;
}

/* Returns 0 once the recording is under way, or prints why not and returns an exit status. */
static int begin(struct recording *recording)
{
	const struct xcap_session_settings *settings = &recording->settings;
	const struct output *output = &recording->output;
	struct xcap_error error;
	int err;

	if (isatty(output->fd)) {
		cli_say("a trace is binary, and not for a terminal; give -o a file");
		return EXIT_OWN_FAILURE;
	}
	if (xcap_session_start(recording->session, &error)) {
		cli_say("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	err = xcap_session_open(recording->session, output->fd, output->path != NULL);
	if (err) {
		output_explain(output, err,
			       settings->pid ? "nothing was recorded" : "the command was not run");
		return EXIT_OWN_FAILURE;
	}
	err = xcap_session_launch(recording->session, &error);
	if (err && settings->pid) {
		cli_say("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	if (err) {
		child_say_cannot_run(settings->command[0], -err);
		return xcap_session_result(recording->session).exit_status;
	}
	if (recording->has_default_budget)
		cli_say("using --budget " DEFAULT_BUDGET
			", so that the process is not slowed much; --only '*' records every call");
	if (settings->pid && !settings->duration_ns && isatty(STDERR_FILENO))
		cli_say("recording process %u; Ctrl-C ends it", settings->pid);
	return 0;
}

/* Records to the end, and returns the exit status. */
static int record(struct recording *recording)
{
	const struct xcap_session_settings *settings = &recording->settings;
	struct xcap_session_result result;
	int err;

	recording->failed = output_commit(&recording->output);
	err = xcap_session_run(recording->session);
	if (err) {
		output_explain(&recording->output, err,
			       "recording has stopped, but the program keeps running");
		xcap_session_wait(recording->session);
		return EXIT_OWN_FAILURE;
	}
	err = xcap_session_finish(recording->session);
	result = xcap_session_result(recording->session);
	record_report_triggers(settings, &result);
	if (err) {
		output_explain(&recording->output, err,
			       "the part that was written can still be read");
		return EXIT_OWN_FAILURE;
	}
	record_report_trace(recording->output.name, settings, &result);
	/* The process tried to join the capture, and could not. */
	if (settings->pid && !result.summary->threads && result.summary->omissions.count)
		return EXIT_OWN_FAILURE;
	return recording->failed ? EXIT_OWN_FAILURE : result.exit_status;
}

static int run(int argc, char **argv)
{
	static struct recording recording = {
		.settings.borrows = true,
		.settings.flight = { .max_snapshots = DEFAULT_SNAPSHOTS,
				     .interval_ns = NSEC_PER_SEC },
	};
	const struct xcap_session_callbacks callbacks = {
		.context = &recording,
		.notify = record_report_notice,
		.warn = record_report_warning,
		.save_snapshot = save_snapshot,
		.before_exec = libraries_offer_to_mono,
	};
	struct xcap_session_settings *settings = &recording.settings;
	struct record_options options;
	struct xcap_error error;
	const char *path;
	int status, err;

	record_options_init(&options, settings);
	path = parse(&options, argc, argv);
	recording.has_default_budget = settings->patch && settings->pid &&
				       !settings->count_below_ns &&
				       !xcap_parking_wanted(&settings->parking);
	if (recording.has_default_budget)
		settings->parking.budget_millionths = record_parse_budget(DEFAULT_BUDGET);
	if (record_options_finish(&options))
		return EXIT_OWN_FAILURE;
	recording.session = xcap_session_new(settings, &callbacks, &error);
	if (!recording.session) {
		cli_say("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	if (settings->pid)
		output_protect_program(settings->pid);
	else
		protect_command(settings->command, path);
	if (output_open(&recording.output, path)) {
		xcap_session_free(recording.session);
		return EXIT_OWN_FAILURE;
	}
	status = begin(&recording) ?: record(&recording);
	xcap_session_free(recording.session);
	err = output_close(&recording.output);
	if (err)
		output_explain(&recording.output, err, "the trace may be cut short");
	return err ? EXIT_OWN_FAILURE : status;
}

const struct command command_record = {
	"record", "write a trace of a command or a running process", help, long_options, "+o:p:",
	run,
};
