/* SPDX-License-Identifier: MIT */
/* What the commands that read a trace share: their options, and their warnings about the trace. */
#ifndef XCAP_XCAPCTL_READING_H
#define XCAP_XCAPCTL_READING_H

#include "lib/analysis/replay.h"
#include "lib/format/reader.h"
#include "lib/symbols/elf_file.h"
#include "lib/util/json.h"
#include "tools/xcapctl/cli.h"

struct reading {
	const char *path;
	struct xcap_filter filter;
	struct xcap_debug_dirs debug_dirs;
	bool json;
	bool full_names;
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
#define READING_OPTIONS                                                 \
	{ "pid", required_argument, NULL, OPTION_PID },                 \
		{ "tid", required_argument, NULL, OPTION_TID },         \
		{ "full-names", no_argument, NULL, OPTION_FULL_NAMES }, \
		{ "from", required_argument, NULL, OPTION_FROM },       \
		{ "to", required_argument, NULL, OPTION_TO },           \
	{                                                               \
		"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR  \
	}

#define READING_HELP                                                                   \
	"  --pid PID, --tid TID     show only this process, or only this thread\n"     \
	"  --from TIME, --to TIME   show only what began between these times, which\n" \
	"                           count from the start of the trace, as in 1.5s\n"   \
	"  --full-names             do not shorten long C++ names\n"                   \
	"  --debug-dir DIR          look in DIR for symbols that the trace lacks\n"

/* Handles one of the options above, and ignores any other. */
void reading_take_option(struct reading *reading, int option);
/* Opens the file that the remaining operand names, if any. Returns 0, or says why not and fails. */
int reading_open(struct reading *reading, int argc, char **argv);
/* The same for `reading->path`. */
int reading_open_path(struct reading *reading);
/* The same for another file, with a copy of the options. */
int reading_open_like(struct reading *reading, const struct reading *options, const char *path);
/* Looks up the files and lines that the trace does not hold. It is slow for large debug files. */
void reading_load_lines(struct reading *reading);
void reading_close(struct reading *reading);

/*
 * Warns on standard error if the file is damaged, cut short or too new. Call it after the replay.
 */
void reading_warn(const struct reading *reading);
/* Prints what is missing from the trace, for the top of a report. */
void reading_print_caveats(const struct reading *reading);
/* A command that shows the warnings in its own way gets each through a function of this type. */
typedef printf_like(1, 2) void reading_teller(const char *format, ...);
void reading_tell_caveats(const struct reading *reading, reading_teller *tell);
/* Warns of a walk's or a summary's `doubts`, if it has any. */
void reading_tell_doubts(u32 doubts, reading_teller *tell);
void reading_tell_version(const struct reading *reading, reading_teller *tell);
/* Prints one line about the trace, and then what is missing from it. */
void reading_print_heading(const struct reading *reading);
/* What to say in place of a table if the trace has no calls. */
const char *reading_no_calls_text(const struct reading *reading);
/* Opens a JSON document on standard output, with the keys that say what the trace lacks. */
void reading_begin_json(struct xcap_json *json, const struct xcap_trace *trace);
/* Writes a comment or trigger as an element of an array. */
void reading_comment_json(struct xcap_json *json, const struct xcap_comment *comment);
/* The same without the braces. */
void reading_comment_keys(struct xcap_json *json, const struct xcap_comment *comment);
bool reading_is_filtered(const struct reading *reading);

/* Adds the keys that go with a function's name: its unique name and its other names. */
void reading_names_json(struct xcap_json *json, const struct xcap_names *names, u32 function);

/*
 * Marks the functions that `name` fits, in an array that the caller frees. If there is none,
 * it says so and returns NULL.
 */
bool *reading_match_functions(const struct reading *reading, const char *name);
/* The same for a command that takes one function: it refuses a name that fits several. */
bool *reading_find_functions(const struct reading *reading, const char *name);
/* The same, but it also refuses a function whose calls were not all timed. */
bool *reading_find_timed_functions(const struct reading *reading, const char *name);
/* Says that the name fits several of `what`, and lists them. Returns the exit status. */
int reading_refuse_name(const char *name, const char *what, const char **choices, size_t count);

#endif
