// SPDX-License-Identifier: MIT
#include <errno.h>
#include <unistd.h>

#include "xcapctl/capturing.h"

static const char help[] =
	"Usage: xcapctl start [SIZE] [OPTIONS]\n"
	"\n"
	"Starts a capture of all your programs that have probes, running or yet to run,\n"
	"and, with the module, of the whole machine's switches and interrupts. Under sudo\n"
	"it covers both root and you. It ends at `xcapctl stop`, or when it is full.\n"
	"\n"
	"  SIZE                 of the buffer, in MiB unless it has a unit (32)\n"
	"  --ring               when full, overwrite the oldest events\n"
	"  --no-softirq         leave out softirqs, tasklets and interrupt handlers\n"
	"  --cache wc|wb        write-combined (the module's default), or cached\n"
	"  --source kmod|none   the module, or calls alone (kmod if it is loaded)\n"
	"\n"
	"Example:\n"
	"  xcapctl start 32; ./app; xcapctl stop; xcapctl dump > trace.bin\n";

static const struct option long_options[] = {
	CAPTURE_OPTIONS,
	{ "trigger", required_argument, NULL, OPTION_TRIGGER },
	{ NULL },
};

static bool has_undumped_capture(void)
{
	struct xcap_capture old;
	bool undumped;

	if (xcap_capture_open_user(&old))
		return false;
	undumped = !old.buffer.header->dumped;
	xcap_capture_close(&old);
	return undumped;
}

static int run(int argc, char **argv)
{
	struct capture_options options = { .args = { .size = sizeof(options.args),
						     .flags = XCAP_START_SOFTIRQ } };
	struct xcap_source source;
	struct xcap_error error;
	bool undumped, fell_back;
	int option, err;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == OPTION_TRIGGER)
			cli_usage_error(
				"--trigger needs a collector, which only `xcapctl record` has; or call xcap_trigger()");
		capture_take_option(&options, option);
	}
	if (optind < argc)
		options.args.buffer_mib = capture_parse_size(argv[optind++]);
	cli_limit_operands(argc, argv, 0);
	if (options.source && options.source != &xcap_source_kmod &&
	    options.source != &xcap_source_none)
		cli_usage_error("--source %s needs a collector, which only `xcapctl record` has",
				options.source->name);
	if (capture_check_options(&options))
		return EXIT_FAILURE;
	xcap_capture_cover_sudo_user(&options.args, getenv("SUDO_UID"));

	undumped = has_undumped_capture();
	err = xcap_source_start(&source, options.source ?: &xcap_source_kmod, &options.args,
				&error);
	fell_back = err == -ENODEV && !options.source;
	if (fell_back)
		err = xcap_source_start(&source, &xcap_source_none, &options.args, &error);
	if (err)
		return cli_fail("%s%s", error.text, err == -EPERM ? "; or use --source none" : "");
	xcap_source_close(&source);
	capture_rouse_agents(geteuid());
	if (options.args.flags & XCAP_START_GUEST)
		capture_rouse_agents(options.args.guest_uid);

	if (fell_back)
		cli_say("%s, so this records calls alone (source none)",
			xcap_source_allowed(&xcap_source_kmod, &error) ?
				"XCAP_SOURCES leaves out the module" :
				"the module is not loaded");
	if (undumped)
		cli_say("this replaces the last capture, which was never dumped");
	return EXIT_SUCCESS;
}

const struct command command_start = {
	"start", "start a capture of all your programs", help, long_options, NULL, run,
};
