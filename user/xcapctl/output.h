/* SPDX-License-Identifier: MIT */
/* A file that a command writes. The one that it replaces is kept as FILE.old. */
#ifndef XCAP_XCAPCTL_OUTPUT_H
#define XCAP_XCAPCTL_OUTPUT_H

#include "util/base.h"

struct output {
	const char *name; /* for messages */
	int fd;
	char *path;	 /* NULL for a pipe or a device */
	char *temporary; /* its name until it is committed */
	bool nameless;	 /* it gets even that name only then */
};

/* Whether writing there would mix with standard output. */
bool output_is_standard(const char *path);

/* "-" is standard output. These two print why they fail, and return nonzero. */
int output_open(struct output *output, const char *path);
/* Gives the file its name. It can still be written to. */
int output_commit(struct output *output);
/* Removes the file unless it is committed. Returns 0 or -errno. */
int output_close(struct output *output);

/* Prints why a write has failed. */
void output_explain(const struct output *output, int err, const char *advice);

#endif
