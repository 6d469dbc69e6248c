// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "control/clock.h"
#include "util/version.h"
#include "xcapctl/heap.h"
#include "xcapctl/live.h"

static const struct command *const commands[] = {
	&command_record, &command_start,  &command_comment, &command_stop, &command_dump,
	&command_status, &command_report, &command_slow,    &command_view, &command_diff,
	&command_export, &command_info,	  &command_events,  &command_heap, &command_run,
	&command_ps,	 &command_attach, &command_detach,
};

static void print_help(FILE *out)
{
	fputs("Usage: xcapctl COMMAND [OPTIONS]\n"
	      "\n"
	      "Records every call of programs built with xcap-cc, and says where the time went.\n"
	      "\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n"
	      "`xcapctl COMMAND --help` says more.\n"
	      "\n"
	      "Example:\n"
	      "  xcap-cc gcc -O2 app.c -o app\n"
	      "  xcapctl record -- ./app\n"
	      "  xcapctl report\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	}
	cli_usage_error("unknown command '%s'", name);
}

/* Or a message could land in a trace. They close on exec, so a command finds them as they were. */
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
	}
}

int main(int argc, char **argv)
{
	reserve_standard_descriptors();
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("xcapctl " XCAP_VERSION);
		return cli_finish(EXIT_SUCCESS);
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		if (argc > 3 && find_command(argv[2]) == &command_heap)
			fputs(heap_find_command(argv[3])->help, stdout);
		else if (argc > 2)
			fputs(find_command(argv[2])->help, stdout);
		else
			print_help(stdout);
		return cli_finish(EXIT_SUCCESS);
	}

	xcap_clock_use_vdso((const void *)getauxval(AT_SYSINFO_EHDR));
	cli_command = find_command(argv[1]);
	return cli_finish(cli_command->run(argc - 1, argv + 1));
}
