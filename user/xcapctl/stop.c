// SPDX-License-Identifier: MIT
#include "xcapctl/capturing.h"

static const char help[] =
	"Usage: xcapctl stop\n"
	"\n"
	"Stops the capture that `xcapctl start`, or a program, has started. It stays in\n"
	"memory for `xcapctl dump` until the next start.\n"
	"\n"
	"Example:\n"
	"  xcapctl stop; xcapctl dump > trace.bin\n";

static int run(int argc, char **argv)
{
	struct xcap_capture capture;
	int err;

	cli_next_option(argc, argv);
	cli_limit_operands(argc, argv, 0);
	if (capture_open(&capture))
		return EXIT_FAILURE;
	err = xcap_capture_stop(&capture);
	xcap_capture_close(&capture);
	return err ? cli_fail("can't stop the capture: %s", strerror(-err)) : EXIT_SUCCESS;
}

const struct command command_stop = { "stop", "stop that capture", help, NULL, NULL, run };
