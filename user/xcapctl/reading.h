/* SPDX-License-Identifier: MIT */
/* What the commands that read a trace share: their options, and what they must say of it. */
#ifndef XCAP_XCAPCTL_READING_H
#define XCAP_XCAPCTL_READING_H

#include "analysis/replay.h"
#include "trace/elf_file.h"
#include "trace/reader.h"
#include "util/json.h"
#include "xcapctl/cli.h"

struct reading {
	const char *path;
	struct xcap_filter filter;
	struct xcap_debug_dirs debug_dirs;
	bool json;
	struct xcap_trace trace;
};

#define READING_INIT                                         \
	{                                                    \
		.path = "trace.bin", .filter.to = UINT64_MAX \
	}

#define JSON_OPTION                                    \
	{                                              \
		"json", no_argument, NULL, OPTION_JSON \
	}
#define READING_OPTIONS                                                \
	{ "pid", required_argument, NULL, OPTION_PID },                \
		{ "tid", required_argument, NULL, OPTION_TID },        \
		{ "from", required_argument, NULL, OPTION_FROM },      \
		{ "to", required_argument, NULL, OPTION_TO },          \
	{                                                              \
		"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR \
	}

#define READING_HELP                                                                  \
	"  --pid PID, --tid TID     only this process, or this thread\n"              \
	"  --from TIME, --to TIME   only what began in this stretch of the capture\n" \
	"  --debug-dir DIR          look here for symbols that the trace lacks\n"

/* Takes any of those. */
void reading_take_option(struct reading *reading, int option);
/* Takes the operand that is left, if any, as the file, and opens it. Prints why if it fails. */
int reading_open(struct reading *reading, int argc, char **argv);
void reading_close(struct reading *reading);

/* After the events are read: warns on standard error if the file was not whole. */
void reading_warn(const struct reading *reading);
/* For the top of a report: what is missing from the trace. */
void reading_print_caveats(const struct reading *reading);
/* Those sentences, and any on a trace from a newer xcap, for a command that shows them itself. */
typedef printf_like(1, 2) void reading_teller(const char *format, ...);
void reading_tell_caveats(const struct reading *reading, reading_teller *tell);
void reading_tell_version(const struct reading *reading, reading_teller *tell);
/* One line on the trace, and then what is missing from it. */
void reading_print_heading(const struct reading *reading);
/* After the events are read: opens a document on standard output, with what the trace lacks. */
void reading_begin_json(struct xcap_json *json, const struct xcap_trace *trace);
/* An element of an array. */
void reading_comment_json(struct xcap_json *json, const struct xcap_comment *comment);
bool reading_is_filtered(const struct reading *reading);

/* Marks the functions that go by `name`, in an array that the caller frees. NULL, having said so, if none does. */
bool *reading_find_functions(const struct reading *reading, const char *name);

#endif
