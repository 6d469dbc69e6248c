// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "xcapctl/heap.h"

static const struct command *const subcommands[] = {
	&command_heap_shot, &command_heap_report, &command_heap_diff,
	&command_heap_why,  &command_heap_export, NULL,
};

static int run(int argc, char **argv)
{
	while (cli_next_option(argc, argv) != -1)
		;
	if (optind == argc)
		cli_usage_error("heap needs a command");
	for (const struct command *const *command = subcommands; *command; command++) {
		if (!strcmp((*command)->name + strlen("heap "), argv[optind])) {
			int first = optind;

			cli_command = *command;
			optind = 0;
			return cli_command->run(argc - first, argv + first);
		}
	}
	cli_usage_error("unknown command 'heap %s'", argv[optind]);
}

const struct command command_heap = {
	.name = "heap",
	.summary = "show what a program's heap holds, what grew, and who keeps it",
	.help = "Usage: xcapctl heap COMMAND [OPTIONS]\n"
		"\n"
		"A heap shot is the map of a process's live objects and the references between them.\n"
		"\n"
		"  shot      take one of a running process\n"
		"  report    show what takes the memory, who holds it, and what has leaked\n"
		"  diff      show what grew between two shots\n"
		"  why       show the paths from the roots to a type's or site's objects\n"
		"  export    write a shot for pprof or Chrome's DevTools\n"
		"\n"
		"`xcapctl heap COMMAND --help` says more.\n"
		"\n"
		"Example:\n"
		"  xcapctl heap shot 1234 -o before.heap\n"
		"  xcapctl heap shot 1234 -o after.heap\n"
		"  xcapctl heap diff before.heap after.heap\n",
	.short_options = "+",
	.run = run,
};
