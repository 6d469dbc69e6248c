// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "xcapctl/capturing.h"
#include "xcapctl/recording.h"

/* Enough for the collector to be kept from its CPU for a tenth of a second. */
#define DRAIN_MIB 128
#define BUDGET_MIB_MIN 4U
/* What keeps one CPU's events for a fifth of a second, at the usual cost of a probe. */
#define BUDGET_MILLIONTHS_PER_MIB 25000
#define MILLION 1000000
#define SMALLEST_DEFAULT_MIB 2
#define DEFAULT_SNAPSHOTS 10

static const char help[] =
	"Usage: xcapctl record [OPTIONS] -- COMMAND...\n"
	"       xcapctl record [OPTIONS] -p PID [--duration TIME]\n"
	"\n"
	"Runs COMMAND, and records it and its descendants until it exits. Takes its exit\n"
	"status, or 125 if the recording failed. Needs neither the module nor privilege.\n"
	"\n"
	"  -p PID               record a running process, until it exits or Ctrl-C\n"
	"  --duration TIME      with -p: and no longer than this\n"
	"  -o FILE              the trace (trace.bin); an old one is kept as FILE.old\n"
	"  --buffer SIZE        in MiB unless it has a unit (up to 128; 32 with --ring)\n"
	"  --source NAME        kmod, bpf, perf or none; or auto, the first that works\n"
	"  --no-softirq         leave out softirqs, tasklets and interrupt handlers\n"
	"  --cache wc|wb        a write-combined buffer, or a cached one (wb)\n"
	"  --debug-dir DIR      also look here for the symbols of stripped programs\n"
	"\n"
	"Parked functions cost next to nothing, and their time counts as their callers'.\n"
	"A GLOB is of functions or modules, or is @FILE with one a line. Both can repeat.\n"
	"\n"
	"  --only GLOB          park all others\n"
	"  --skip GLOB          park these\n"
	"  --budget PERCENT     park the hottest short ones, until probes cost no more\n"
	"\n"
	"The flight recorder keeps only the newest events. A trigger, xcap_trigger(), a\n"
	"crash, or SIGUSR1 to xcapctl saves them as FILE.1, FILE.2 and so on.\n"
	"\n"
	"  --ring                     be a flight recorder\n"
	"  --trigger 'FUNCTION>TIME'  when a call takes longer than that; implies --ring\n"
	"  --max-snapshots N          save no more than these (10)\n"
	"  --snapshot-interval TIME   and none sooner than this after the last (1s)\n"
	"\n"
	"Examples:\n"
	"  xcapctl record -- ./app --level 2\n"
	"  xcapctl record -p 4242 --duration 10s\n"
	"  xcapctl record --ring --trigger 'frame>16ms' -- ./game\n";

static const struct option long_options[] = {
	CAPTURE_OPTIONS,
	{ "output", required_argument, NULL, 'o' },
	{ "pid", required_argument, NULL, 'p' },
	{ "duration", required_argument, NULL, 'D' },
	{ "only", required_argument, NULL, 'O' },
	{ "skip", required_argument, NULL, 'S' },
	{ "budget", required_argument, NULL, 'B' },
	{ "buffer", required_argument, NULL, OPTION_BUFFER },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "trigger", required_argument, NULL, OPTION_TRIGGER },
	{ "max-snapshots", required_argument, NULL, OPTION_MAX_SNAPSHOTS },
	{ "snapshot-interval", required_argument, NULL, OPTION_SNAPSHOT_INTERVAL },
	{ NULL },
};

/* A bare number would count nanoseconds, which nobody means here. */
static u64 parse_time(const char *what, const char *text)
{
	u64 ns;

	text = cli_join_unit(text, xcap_parse_duration);
	ns = cli_duration(what, text);
	if (ns && !strpbrk(text, "smhSMH"))
		cli_usage_error("the time '%s' of %s needs a unit, as in 16ms", text, what);
	return ns;
}

/* By the last '>', since a C++ name may have others. */
static struct xcap_rule parse_rule(const char *text)
{
	const char *sign = strrchr(text, '>'), *end = sign;
	struct xcap_rule rule = { 0 };

	text += strspn(text, " ");
	while (end && end > text && end[-1] == ' ')
		end--;
	if (!sign || end == text)
		cli_usage_error("--trigger takes 'FUNCTION>TIME', in quotes, not '%s'", text);
	rule.ns = parse_time("--trigger", sign + 1);
	rule.function = xcap_strndup(text, end - text);
	return rule;
}

static void check_subject(const struct recording *recording, struct capture_options *options,
			  bool has_command)
{
	if (options->args.pid && has_command)
		cli_usage_error("give either -p or a command, not both");
	if (!options->args.pid && !has_command)
		cli_usage_error("the command to record is missing");
	if (!options->args.pid && recording->follow.duration_ns)
		cli_usage_error("--duration goes with -p; a command is recorded until it exits");
	if (options->args.pid)
		options->args.scope = XCAP_SCOPE_PID;
}

static u64 parse_duration(const char *text)
{
	u64 ns = parse_time("--duration", text);

	if (!ns)
		cli_usage_error("--duration must be above 0");
	return ns;
}

static void add_patterns(struct xcap_patterns *patterns, const char *option, const char *text)
{
	struct xcap_error error;

	if (!*text)
		cli_usage_error("%s takes a glob or @FILE", option);
	if (xcap_patterns_add(patterns, text, &error)) {
		cli_say("%s", error.text);
		exit(EXIT_OWN_FAILURE);
	}
	/* Or an empty list of what to record would record everything. */
	if (!patterns->count && !strcmp(option, "--only"))
		cli_usage_error("the list %s of --only has no pattern", text + 1);
}

static u32 parse_budget(const char *text)
{
	u64 millionths = cli_percent("--budget", text);

	if (!millionths || millionths > MILLION)
		cli_usage_error("--budget takes a percentage above 0 and up to 100, not '%s'",
				text);
	return millionths;
}

static const char *parse(struct recording *recording, struct capture_options *options, int argc,
			 char **argv)
{
	struct xcap_flight_options *flight = &recording->flight_options;
	const char *path = "trace.bin";
	bool limits_snapshots = false;
	int option;

	while ((option = cli_next_option(argc, argv)) != -1) {
		limits_snapshots |=
			option == OPTION_MAX_SNAPSHOTS || option == OPTION_SNAPSHOT_INTERVAL;
		if (option == 'o')
			path = optarg;
		else if (option == 'p')
			options->args.pid = cli_number("-p", optarg, 1, INT32_MAX);
		else if (option == 'D')
			recording->follow.duration_ns = parse_duration(optarg);
		else if (option == 'O')
			add_patterns(&recording->parking.only, "--only", optarg);
		else if (option == 'S')
			add_patterns(&recording->parking.skip, "--skip", optarg);
		else if (option == 'B')
			recording->parking.budget_millionths = parse_budget(optarg);
		else if (option == OPTION_BUFFER)
			options->args.buffer_mib = capture_parse_size(optarg);
		else if (option == OPTION_DEBUG_DIR)
			*xcap_array_add(&recording->debug_dirs) = cli_folder("--debug-dir", optarg);
		else if (option == OPTION_TRIGGER)
			*xcap_array_add(&flight->rules) = parse_rule(optarg);
		else if (option == OPTION_MAX_SNAPSHOTS)
			flight->max_snapshots =
				cli_number("--max-snapshots", optarg, 0, UINT32_MAX);
		else if (option == OPTION_SNAPSHOT_INTERVAL)
			flight->interval_ns = parse_time("--snapshot-interval", optarg);
		else
			capture_take_option(options, option);
	}
	check_subject(recording, options, optind < argc);
	if (output_is_standard(path))
		cli_usage_error("standard output is the command's; give -o a file or a named pipe");
	if (flight->rules.count)
		options->args.flags |= XCAP_START_RING;
	if (options->args.flags & XCAP_START_RING)
		return path;
	if (limits_snapshots)
		cli_usage_error("only a flight recorder saves snapshots; add --ring");
	options->args.flags |= XCAP_START_DRAIN;
	return path;
}

static bool is_short_of_memory(int err)
{
	return err == -ENOSPC || err == -ENOMEM || err == -E2BIG || err == -EFBIG;
}

/* If xcapctl may not, it is likely that its command may not either. */
static bool may_write_code(void)
{
	void *page = (void *)((uintptr_t)may_write_code & ~(XCAP_PAGE_SIZE - 1UL));

	return !mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) &&
	       !mprotect(page, 1, PROT_READ | PROT_EXEC);
}

/* A budget bounds the events, and setting up a large buffer would take much of a short run's. */
static u32 default_mib(const struct recording *recording, const struct xcap_start_args *args)
{
	u64 budget = recording->parking.budget_millionths;
	u64 mib = budget * sysconf(_SC_NPROCESSORS_ONLN) / BUDGET_MILLIONTHS_PER_MIB;

	if (args->flags & XCAP_START_RING)
		return XCAP_DEFAULT_MIB;
	if (!budget || args->pid || mib > DRAIN_MIB || !may_write_code())
		return DRAIN_MIB;
	return max((u32)mib, BUDGET_MIB_MIN);
}

/* A size that the user has not asked for gives way to the machine's limits. */
static int start_sized(struct recording *recording, const struct xcap_source_type *type,
		       struct xcap_start_args args, struct xcap_error *error)
{
	struct xcap_source *source = &recording->source;
	int err;

	if (args.buffer_mib) {
		err = xcap_source_start(source, type, &args, error);
		if (!err)
			xcap_capture_reserve(&source->capture);
		return err;
	}
	args.buffer_mib = default_mib(recording, &args);
	for (;; args.buffer_mib /= 4) {
		err = xcap_source_start(source, type, &args, error);
		if (!is_short_of_memory(err) || args.buffer_mib <= SMALLEST_DEFAULT_MIB)
			return err;
	}
}

static int start_for(struct recording *recording, const struct xcap_source_type *type,
		     struct xcap_start_args args, struct xcap_error *error)
{
	const struct xcap_target *target = &recording->follow.target;

	if (args.pid && type == &xcap_source_kmod) {
		if (!target->sees_device && !access(XCAP_DEVICE, F_OK))
			return xcap_fail(error, -ENODEV,
					 "the container of process %u has no " XCAP_DEVICE
					 "; pass it in, or use another source",
					 args.pid);
		if (target->owner.uid != geteuid()) {
			args.flags |= XCAP_START_GUEST;
			args.guest_uid = target->owner.uid;
		}
	}
	return start_sized(recording, type, args, error);
}

static int start(struct recording *recording, const struct capture_options *options)
{
	struct xcap_error error = {
		"XCAP_SOURCES lists no source; they are kmod, bpf, perf and none"
	};
	struct xcap_error left_out;

	for (const struct xcap_source_type *const *type = xcap_source_types; *type; type++) {
		bool wanted = options->source ? *type == options->source :
						!xcap_source_allowed(*type, &left_out);
		int err = wanted ? start_for(recording, *type, options->args, &error) : -ENODEV;

		if (!err)
			return 0;
		/* Another source would take the process from the capture that has it. */
		if (err == -EBUSY && options->args.pid)
			break;
	}
	return cli_fail("%s", error.text);
}

static int open_target(struct follow *follow, u32 pid)
{
	struct xcap_error error;

	if (xcap_target_open(&follow->target, pid, &error))
		return cli_fail("%s", error.text);
	follow_hold_signals(follow);
	return 0;
}

static int run(int argc, char **argv)
{
	static struct recording recording = {
		.flight_options = { .max_snapshots = DEFAULT_SNAPSHOTS,
				    .interval_ns = NSEC_PER_SEC },
	};
	struct capture_options options = {
		.args = { .size = sizeof(options.args),
			  .flags = XCAP_START_SOFTIRQ | XCAP_START_CACHED,
			  .scope = XCAP_SCOPE_COMMAND },
	};
	const char *path = parse(&recording, &options, argc, argv);
	int status = EXIT_OWN_FAILURE, err;

	child_init(&recording.child, argv + optind);
	if (options.args.pid && open_target(&recording.follow, options.args.pid))
		return EXIT_OWN_FAILURE;
	if (xcap_parking_wanted(&recording.parking))
		janitor_start(&recording.janitor);
	if (capture_check_options(&options) || output_open(&recording.output, path))
		return EXIT_OWN_FAILURE;
	if (isatty(recording.output.fd)) {
		cli_say("a trace is not for a terminal; give -o a file");
	} else if (!start(&recording, &options)) {
		status = recording_run(&recording);
		xcap_source_close(&recording.source);
	}
	janitor_finish(&recording.janitor);
	err = output_close(&recording.output);
	if (err)
		output_explain(&recording.output, err, "the trace may be cut short");
	return err ? EXIT_OWN_FAILURE : status;
}

const struct command command_record = {
	"record", "write a trace of a command or a running process", help, long_options, "+o:p:",
	run,
};
