// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/array.h"
#include "util/utf8.h"
#include "xcapctl/cli.h"

const struct command *cli_command;
static char **command_words;

static void say(const char *format, va_list args, const char *suffix)
{
	char *text = xcap_vformat(format, args), *printable = xcap_printable(text);

	fprintf(stderr, "xcapctl: %s%s\n", printable, suffix);
	free(printable);
	free(text);
}

void cli_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args, "");
	va_end(args);
}

void cli_usage_error(const char *format, ...)
{
	char suffix[64];
	va_list args;

	snprintf(suffix, sizeof(suffix), "; see `xcapctl %s%s--help`",
		 cli_command ? cli_command->name : "", cli_command ? " " : "");
	va_start(args, format);
	say(format, args, suffix);
	va_end(args);
	exit(EXIT_USAGE);
}

int cli_finish(int status)
{
	if (fflush(stdout) || ferror(stdout))
		return cli_fail("can't write to standard output: %s", strerror(errno));
	return status;
}

int cli_next_option(int argc, char **argv)
{
	static XCAP_ARRAY(struct option) options;
	static const struct command *prepared;
	static char letters[32];
	const char *own = cli_command->short_options ?: "";
	int option;

	if (prepared != cli_command) {
		prepared = cli_command;
		options.count = 0;
		for (const struct option *listed = cli_command->options; listed && listed->name;
		     listed++)
			*xcap_array_add(&options) = *listed;
		*xcap_array_add(&options) =
			(struct option){ "help", no_argument, NULL, OPTION_HELP };
		xcap_array_add(&options);
		snprintf(letters, sizeof(letters), "%s:h%s", own[0] == '+' ? "+" : "",
			 own + (own[0] == '+'));
	}
	command_words = argv;
	opterr = 0;
	option = getopt_long(argc, argv, letters, options.at, NULL);
	if (option == OPTION_HELP || option == 'h') {
		fputs(cli_command->help, stdout);
		exit(cli_finish(EXIT_SUCCESS));
	}
	if (option == ':')
		cli_usage_error("%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt > 0 && optopt < OPTION_HELP && isdigit(optopt))
		cli_usage_error("a negative number is no option, size or time");
	if (option == '?' && optopt > 0 && optopt < OPTION_HELP)
		cli_usage_error("unknown option '-%c'", optopt);
	if (option == '?')
		cli_usage_error(optopt ? "'%s' takes no value" : "unknown option '%s'",
				argv[optind - 1]);
	return option;
}

void cli_limit_operands(int argc, char **argv, int most)
{
	if (argc - optind > most)
		cli_usage_error("unexpected argument '%s'", argv[optind + most]);
}

const char *cli_join_unit(const char *text, bool (*parse)(const char *text, u64 *value))
{
	const char *next = command_words[optind];
	static char joined[64];
	char both[sizeof(joined)];
	u64 value;

	if (!next || !*text || !*next ||
	    snprintf(both, sizeof(both), "%s %s", text, next) >= (int)sizeof(both) ||
	    !parse(both, &value))
		return text;
	optind++;
	return memcpy(joined, both, strlen(both) + 1);
}

u64 cli_duration(const char *what, const char *text)
{
	u64 ns;

	if (!xcap_parse_duration(cli_join_unit(text, xcap_parse_duration), &ns))
		cli_usage_error("%s takes a time such as 16ms or 2s, not '%s'", what, text);
	return ns;
}

u32 cli_timeout_ms(const char *text)
{
	u64 ns = cli_duration("--timeout", text);

	if (ns < NSEC_PER_MSEC)
		cli_usage_error("--timeout '%s' is under 1ms; give it a unit, as in 5s", text);
	return min(ns / NSEC_PER_MSEC, (u64)INT32_MAX);
}

u64 cli_percent(const char *what, const char *text)
{
	u64 millionths;

	if (!xcap_parse_percent(text, &millionths))
		cli_usage_error("%s takes a percentage such as 5 or 2.5%%, not '%s'", what, text);
	return millionths;
}

const char *cli_folder(const char *what, const char *path)
{
	if (access(path, R_OK))
		exit(cli_fail("can't read %s %s: %s", what, path, strerror(errno)));
	return path;
}

u64 cli_number(const char *what, const char *text, u64 least, u64 most)
{
	u64 number;

	if (!xcap_parse_number(text, most, &number) || number < least)
		cli_usage_error("%s takes a whole number from %llu to %llu, not '%s'", what, least,
				most, text);
	return number;
}

void cli_put_text(const char *text)
{
	char *printable = xcap_printable(text);

	fputs(printable, stdout);
	free(printable);
}
