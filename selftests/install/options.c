// SPDX-License-Identifier: GPL-2.0
/* Preloaded into `xcapctl COMMAND... --help`: prints the options that the command really takes. */
#include <ctype.h>
#include <dlfcn.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

int getopt_long(int argc, char *const *argv, const char *letters, const struct option *options,
		int *index)
{
	typeof(getopt_long) *real = dlsym(RTLD_NEXT, "getopt_long");

	/* A further command follows. */
	if (argc > 2)
		return real(argc, argv, letters, options, index);
	for (; *letters; letters++) {
		if (isalpha(*letters))
			printf("-%c\n", *letters);
	}
	/* Each option once: by its letter, if it has one. */
	for (; options->name; options++) {
		if (options->val > 'z' || !isalpha(options->val))
			printf("--%s\n", options->name);
	}
	exit(EXIT_SUCCESS);
}
