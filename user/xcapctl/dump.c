// SPDX-License-Identifier: MIT
#include <sys/stat.h>
#include <unistd.h>

#include "capture/dump.h"
#include "control/snapshot.h"
#include "xcapctl/capturing.h"
#include "xcapctl/output.h"

#define NO_SNAPSHOT (-1)

static const char help[] =
	"Usage: xcapctl dump [-o FILE] [OPTIONS]\n"
	"\n"
	"Writes the `start` capture as a trace, whether it is running or stopped, and\n"
	"leaves it as it is.\n"
	"\n"
	"  -o FILE           not to standard output; an existing FILE is kept as FILE.old\n"
	"  --snapshot N      the Nth snapshot that xcap_trigger() has saved of the ring;\n"
	"                    with -o alone, each is also written, as FILE.N\n"
	"  --debug-dir DIR   also look here for the symbols of stripped programs\n"
	"\n"
	"Example:\n"
	"  xcapctl dump > trace.bin\n";

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "snapshot", required_argument, NULL, OPTION_SNAPSHOT },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ NULL },
};

static int write_to(struct xcap_dump *dump, const char *path)
{
	struct output output;
	int err, status = EXIT_FAILURE;

	if (output_open(&output, path))
		return EXIT_FAILURE;
	if (isatty(output.fd)) {
		output_close(&output);
		return cli_fail(
			"a trace is not for a terminal; use `xcapctl dump > trace.bin` or -o FILE");
	}
	dump->fd = output.fd;
	err = xcap_dump_write(dump);
	if (!err)
		status = output_commit(&output);
	err = output_close(&output) ?: err;
	if (err)
		output_explain(&output, err,
			       "the capture is unharmed, and can be dumped elsewhere");
	else
		capture_warn(&dump->summary, false);
	xcap_summary_free(&dump->summary);
	return err ? EXIT_FAILURE : status;
}

/* It lies with the user whose program saved it, who under sudo is not root. */
static bool map_snapshot(struct xcap_buffer *snapshot, const struct xcap_capture *capture,
			 u32 number)
{
	struct xcap_start_args sudo = { 0 };

	xcap_capture_cover_sudo_user(&sudo, getenv("SUDO_UID"));
	return !xcap_snapshot_map(snapshot, geteuid(), capture->buffer.id, number) ||
	       (sudo.guest_uid &&
		!xcap_snapshot_map(snapshot, sudo.guest_uid, capture->buffer.id, number));
}

/* Returns an exit status, or NO_SNAPSHOT. */
static int write_snapshot(struct xcap_dump dump, u32 number, const char *path)
{
	struct xcap_buffer snapshot;
	int status;

	if (!map_snapshot(&snapshot, dump.capture, number))
		return NO_SNAPSHOT;
	dump.snapshot = &snapshot;
	status = write_to(&dump, path);
	xcap_buffer_unmap(&snapshot);
	return status;
}

static int write_all(struct xcap_dump *dump, const char *path)
{
	struct xcap_header *header = dump->capture->buffer.header;
	u32 snapshots = min(READ_ONCE(header->snapshots), (u64)XCAP_SNAPSHOTS_MAX);
	int status = write_to(dump, path);
	struct stat st;

	if (status)
		return status;
	header->dumped = true;
	if (snapshots && (!strcmp(path, "-") || stat(path, &st) || !S_ISREG(st.st_mode))) {
		cli_say("the ring also has %u snapshot%s; `xcapctl dump --snapshot N` writes one",
			snapshots, plural(snapshots));
		return EXIT_SUCCESS;
	}
	for (u32 number = 1; number <= snapshots; number++) {
		char *numbered = xcap_format("%s.%u", path, number);
		int result = write_snapshot(*dump, number, numbered);

		if (result == NO_SNAPSHOT)
			cli_say("warning: snapshot %u is left out; it is unfinished, or another user's",
				number);
		else if (result)
			status = result;
		else
			cli_say("wrote snapshot %s", numbered);
		free(numbered);
	}
	return status;
}

static int run(int argc, char **argv)
{
	struct xcap_debug_dirs debug_dirs = { 0 };
	struct xcap_capture capture;
	struct xcap_dump dump = { .capture = &capture, .debug_dirs = &debug_dirs };
	const char *path = "-";
	int option, status;
	u32 snapshot = 0;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'o')
			path = optarg;
		else if (option == OPTION_SNAPSHOT)
			snapshot = cli_number("--snapshot", optarg, 1, XCAP_SNAPSHOTS_MAX);
		else
			*xcap_array_add(&debug_dirs) = cli_folder("--debug-dir", optarg);
	}
	if (optind < argc)
		cli_usage_error("to write to '%s', put -o before it", argv[optind]);

	status = capture_open(&capture);
	if (!status) {
		status = snapshot ? write_snapshot(dump, snapshot, path) : write_all(&dump, path);
		xcap_capture_close(&capture);
	}
	if (status == NO_SNAPSHOT)
		status = cli_fail("the capture has no snapshot %u; `xcapctl status` counts them",
				  snapshot);
	xcap_array_free(&debug_dirs);
	return status;
}

const struct command command_dump = { "dump", "write that capture as a trace",
				      help,   long_options,
				      "o:",   run };
