/* SPDX-License-Identifier: MIT */
/* The views of `xcapctl report`. */
#ifndef XCAP_XCAPCTL_REPORT_H
#define XCAP_XCAPCTL_REPORT_H

#include "lib/analysis/activity.h"
#include "lib/analysis/profile.h"
#include "lib/util/json.h"
#include "tools/xcapctl/reading.h"

struct report {
	struct reading reading;
	size_t limit; /* of rows; SIZE_MAX for all */
	bool limit_given;
	int sort;
	const char *sort_name; /* or NULL */
	const char *callers_of;
	const char *function; /* with `by`, the name of a value */
	const char *by;
};

/* Returns the value for `sort`, or exits if there is no such key. */
int report_parse_sort(const char *text);

/* Each prints one view, and returns the exit status. */
int report_functions(struct report *report);
int report_groups(struct report *report);
int report_tree(struct report *report);
int report_threads(struct report *report);
int report_interrupts(struct report *report);

/*
 * Works out what the threads and interrupt handlers did, and passes that to one of the two
 * functions, which prints at most `limit` rows. Returns the exit status.
 */
int report_activity(struct report *report,
		    void (*print_json)(const struct xcap_trace *trace,
				       const struct xcap_activity *activity, size_t limit),
		    void (*print_text)(const struct reading *reading,
				       const struct xcap_activity *activity, size_t limit));
/* Returns how many rows fill the terminal, or SIZE_MAX for a pipe or JSON. */
size_t report_default_limit(const struct reading *reading, int lines_each);
/* Says how many rows were left out, if any were. `what` names a row, in the singular. */
void report_print_rest(size_t shown, size_t all, const char *what);
/* Returns what to put after a function's name if some of its calls or time are missing, or "". */
const char *report_caveat(const struct xcap_names *names, u32 function);
/* Writes one element of "functions". `key` is NULL inside an array. */
void report_function_json(struct xcap_json *json, const char *key, const struct xcap_trace *trace,
			  const struct xcap_profile *profile, u32 function);

#endif
