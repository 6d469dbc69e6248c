/* SPDX-License-Identifier: MIT */
/* The `count` plug-in: exact calls of each function, with no buffer. */
#ifndef XCAP_PLUGINS_COUNT_H
#define XCAP_PLUGINS_COUNT_H

#include <stdio.h>

#include "util/base.h"

struct count_module {
	struct count_module *next;
	uintptr_t start, end, bias;
	bool unloaded;
	char *path;
};

/* Calls at one address. Many tallies may have the same. */
struct count_tally {
	uintptr_t address;
	u64 calls;
	const struct count_module *module; /* NULL if none holds the address */
	char *name;
};

/* Names the tallies, adds up those of one function, and prints them, the most called first. */
void count_print(FILE *out, struct count_tally *tallies, size_t count);

#endif
