// SPDX-License-Identifier: MIT
/* `attach` and `detach`. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "xcapctl/live.h"

static const char attach_help[] =
	"Usage: xcapctl attach PID PLUGIN [OPTIONS]\n"
	"\n"
	"Loads PLUGIN, a shipped name or a path, into a process that runs the agent, and\n"
	"prints its id and its own result.\n"
	"\n"
	"  --data TEXT       for the plug-in, byte for byte, up to 64 KiB\n"
	"  --data-file FILE  the same from a file, or with - from standard input\n"
	"  --timeout TIME    give up after this, and leave it unloaded (5s)\n"
	"\n"
	"Example:\n"
	"  xcapctl attach 4242 count --data /tmp/calls.txt\n";

static const char detach_help[] =
	"Usage: xcapctl detach PID NAME|ID [--timeout TIME]\n"
	"\n"
	"Stops a plug-in's events, and unloads it once no thread is inside it.\n"
	"\n"
	"  --timeout TIME  after this, leave it loaded and silent (5s)\n"
	"\n"
	"Example:\n"
	"  xcapctl detach 4242 count\n";

static const struct option attach_options[] = {
	{ "data", required_argument, NULL, OPTION_DATA },
	{ "data-file", required_argument, NULL, OPTION_DATA_FILE },
	{ "timeout", required_argument, NULL, OPTION_WAIT },
	{ 0 },
};

static const struct option detach_options[] = {
	{ "timeout", required_argument, NULL, OPTION_WAIT },
	{ 0 },
};

struct order {
	int pid;
	const char *plugin;
	const char *data_file;
	struct xcap_attach_opts opts;
};

static void parse(struct order *order, int argc, char **argv)
{
	int option;

	*order = (struct order){ .opts.size = sizeof(order->opts) };
	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == OPTION_WAIT) {
			order->opts.timeout_ms = cli_timeout_ms(optarg);
		} else if (order->opts.data || order->data_file) {
			cli_usage_error("give only one --data or --data-file");
		} else if (option == OPTION_DATA) {
			order->opts.data = optarg;
		} else {
			order->data_file = optarg;
		}
	}
	if (order->opts.data)
		order->opts.data_size = strlen(order->opts.data);
	cli_limit_operands(argc, argv, 2);
	if (argc - optind < 2)
		cli_usage_error("it takes a process's id and a plug-in");
	order->pid = (int)cli_number("PID", argv[optind], 1, INT_MAX);
	order->plugin = argv[optind + 1];
}

static int read_data(struct order *order)
{
	/* One more, to tell a file that is too long. */
	static char data[XCAP_PLUGIN_DATA_MAX + 1];
	FILE *file = strcmp(order->data_file, "-") ? fopen(order->data_file, "re") : stdin;
	int status = EXIT_SUCCESS;

	order->opts.data = data;
	if (file)
		order->opts.data_size = fread(data, 1, sizeof(data), file);
	if (!file || ferror(file))
		status = cli_fail("can't read %s: %s", order->data_file, strerror(errno));
	if (file)
		fclose(file);
	return status;
}

static int attach(int argc, char **argv)
{
	struct order order;

	parse(&order, argc, argv);
	if (order.data_file && read_data(&order))
		return EXIT_FAILURE;
	if (xcap_attach(order.pid, order.plugin, &order.opts))
		return cli_fail("can't attach to process %d: %s", order.pid, order.opts.message);
	printf("id %u, result %lld%s", order.opts.id, (long long)order.opts.result,
	       order.opts.message[0] ? ": " : "");
	cli_put_text(order.opts.message);
	putchar('\n');
	return EXIT_SUCCESS;
}

static int detach(int argc, char **argv)
{
	struct order order;

	parse(&order, argc, argv);
	if (xcap_detach(order.pid, order.plugin, &order.opts))
		return cli_fail("can't detach from process %d: %s", order.pid, order.opts.message);
	return EXIT_SUCCESS;
}

const struct command command_attach = { "attach",    "load a plug-in into a running process",
					attach_help, attach_options,
					"",	     attach };
const struct command command_detach = { "detach",    "unload a plug-in",
					detach_help, detach_options,
					"",	     detach };
