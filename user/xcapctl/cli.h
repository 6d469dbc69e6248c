/* SPDX-License-Identifier: MIT */
/* What the commands share: their table, their options and their messages. */
#ifndef XCAP_XCAPCTL_CLI_H
#define XCAP_XCAPCTL_CLI_H

#include <getopt.h>
#include <stdio.h>

#include "util/units.h"

#define EXIT_USAGE 2

struct command {
	const char *name;
	const char *summary;
	const char *help;
	const struct option *options; /* --help is added */
	const char *short_options;    /* a leading '+' stops at the first operand */
	/* Returns the exit status. */
	int (*run)(int argc, char **argv);
};

extern const struct command command_start, command_stop, command_comment, command_dump,
	command_status, command_record, command_info, command_events, command_report, command_slow,
	command_view, command_diff, command_export, command_heap;

/* The one that is running. */
extern const struct command *cli_command;

/* Options with no letter. Each command takes those that it lists. */
enum cli_option {
	OPTION_HELP = 256,
	OPTION_BARS,
	OPTION_BUFFER,
	OPTION_BY,
	OPTION_CACHE,
	OPTION_CALLERS,
	OPTION_DEBUG_DIR,
	OPTION_DEPTH,
	OPTION_FAIL_ABOVE,
	OPTION_FORMAT,
	OPTION_FROM,
	OPTION_INTERRUPTS,
	OPTION_JSON,
	OPTION_MAX_SNAPSHOTS,
	OPTION_MIN_DURATION,
	OPTION_MIN_SHARE,
	OPTION_NO_SOFTIRQ,
	OPTION_PID,
	OPTION_RING,
	OPTION_SLOW,
	OPTION_SNAPSHOT,
	OPTION_SNAPSHOT_INTERVAL,
	OPTION_SORT,
	OPTION_SOURCE,
	OPTION_THREADS,
	OPTION_TID,
	OPTION_TO,
	OPTION_TREE,
	OPTION_TRIGGER,
	OPTION_VERIFY,
};

/* Returns `status`, or a failure if standard output has not taken all that was printed. */
int cli_finish(int status);

/* Returns -1 after the last. Handles --help and mistakes itself, and exits. */
int cli_next_option(int argc, char **argv);
/* Exits unless at most `most` operands are left. */
void cli_limit_operands(int argc, char **argv, int most);

/* One line on standard error, with any control characters spelled out. */
printf_like(1, 2) void cli_say(const char *format, ...);
#define cli_fail(...) (cli_say(__VA_ARGS__), EXIT_FAILURE)
__attribute__((noreturn)) printf_like(1, 2) void cli_usage_error(const char *format, ...);

/* Returns `text`, or takes the next word too if that is its unit, as in `--from 16.6 ms`. */
const char *cli_join_unit(const char *text, bool (*parse)(const char *text, u64 *value));

/* Each exits with a message that names `what` if the text is no such value. */
u64 cli_duration(const char *what, const char *text);
u32 cli_timeout_ms(const char *text);
u64 cli_percent(const char *what, const char *text); /* in millionths */
const char *cli_folder(const char *what, const char *path);
u64 cli_number(const char *what, const char *text, u64 least, u64 most);

/* Writes users' text so that a terminal does not act on it. */
void cli_put_text(const char *text);

#endif
