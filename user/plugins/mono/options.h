/* SPDX-License-Identifier: MIT */
/* What follows `--profile=xcap:`. */
#ifndef XCAP_MONO_OPTIONS_H
#define XCAP_MONO_OPTIONS_H

#include "util/base.h"

struct options {
	const char **calls; /* patterns of the methods to record */
	size_t call_count;
	bool allocations;
	u32 heap_every; /* in major collections; 0 for never */
	char *heap_dir; /* absolute */
};

/* After a mistake it says what is wrong, and ends the process. */
void options_parse(struct options *options, const char *description);
__attribute__((noreturn)) printf_like(1, 2) void options_refuse(const char *format, ...);

#endif
