/* SPDX-License-Identifier: MIT */
/* The views of `xcapctl report`. */
#ifndef XCAP_XCAPCTL_REPORT_H
#define XCAP_XCAPCTL_REPORT_H

#include "analysis/profile.h"
#include "util/json.h"
#include "xcapctl/reading.h"

struct report {
	struct reading reading;
	size_t limit; /* of rows; SIZE_MAX for all */
	bool limit_given;
	int sort;
	const char *callers_of;
};

/* Exits if there is no such key. */
int report_parse_sort(const char *text);

/* Each returns the exit status. */
int report_functions(struct report *report);
int report_tree(struct report *report);
int report_threads(struct report *report);
int report_interrupts(struct report *report);

/* A screenful of rows, or all of them for a program. */
size_t report_default_limit(const struct reading *reading);
/* `what` is in the singular. */
void report_print_rest(size_t shown, size_t all, const char *what);
/* Its name, with its file or module if another function has that name too. The caller frees it. */
char *report_function_label(const struct xcap_names *names, u32 function, bool ambiguous);
/* One element of "functions". */
void report_function_json(struct xcap_json *json, const char *key, const struct xcap_trace *trace,
			  const struct xcap_profile *profile, u32 function);

#endif
