/* SPDX-License-Identifier: MIT */
/* The globs of --only and --skip. */
#ifndef XCAP_CAPTURE_PATTERNS_H
#define XCAP_CAPTURE_PATTERNS_H

#include "trace/names.h"
#include "util/error.h"

struct xcap_pattern {
	char *glob;
	bool matched;
};

struct xcap_patterns {
	struct xcap_pattern *at;
	size_t count;
	size_t capacity;
};

/* `text` is a glob, or @FILE with one a line. Returns 0 or -errno. */
int xcap_patterns_add(struct xcap_patterns *patterns, const char *text, struct xcap_error *error);
/* Whether any matches that function or its module. Marks all that do. */
bool xcap_patterns_match(struct xcap_patterns *patterns, const struct xcap_names *names,
			 u32 function);

#endif
