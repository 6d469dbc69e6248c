/* SPDX-License-Identifier: MIT */
/* An export's way out: stdio over an output, which unlike stdio keeps the cause of a failure. */
#ifndef XCAP_XCAPCTL_STREAM_H
#define XCAP_XCAPCTL_STREAM_H

#include <stdio.h>
#include <sys/stat.h>

#include "xcapctl/output.h"

struct stream {
	struct output output;
	FILE *file;
	u64 written;
	int err; /* of the first write that failed */
	char buffer[65536];
};

/* Whether writing to `path` would replace that file, or push another over it as PATH.old. */
bool stream_would_destroy(const char *path, const struct stat *input);
/* These print why they fail, and return nonzero. A `binary_format` is named to refuse a terminal. */
int stream_open(struct stream *stream, const char *path, const char *binary_format);
int stream_close(struct stream *stream, const char *advice);

#endif
