// SPDX-License-Identifier: MIT
/* Callgrind's format. A trace has no lines of calls, so all of a function's cost is on its first. */
#include "analysis/profile.h"
#include "export/export.h"
#include "export/lines.h"
#include "util/utf8.h"

#define UNKNOWN "???"
/* Calls are counted where they are made, so the outermost ones need a caller. */
#define ROOT "(root)"

struct callgrind {
	FILE *out;
	struct xcap_lines lines;
	/* For each kind of name, the number of each that has been spelled out, by its hash. */
	struct xcap_map modules, files, functions;
};

static void put_printable(FILE *out, const char *before, const char *text)
{
	char *printable = xcap_printable(text);

	fprintf(out, "%s%s\n", before, printable);
	free(printable);
}

static void put_name(FILE *out, const char *prefix, const char *key, struct xcap_map *numbers,
		     const char *name, u64 seed)
{
	u64 hash = xcap_hash_bytes(name, strlen(name), seed), number = xcap_map_get(numbers, hash);

	if (number) {
		fprintf(out, "%s%s=(%llu)\n", prefix, key, number);
		return;
	}
	xcap_map_set(numbers, hash, numbers->count + 1);
	fprintf(out, "%s%s=(%zu)", prefix, key, numbers->count);
	put_printable(out, " ", name);
}

/* `prefix` is "c" for a callee. Returns its line. */
static u32 put_function(struct callgrind *callgrind, const char *prefix, u32 number)
{
	const struct xcap_names *names = callgrind->lines.names;
	const struct xcap_function *function = &names->functions.at[number];
	struct xcap_line line = xcap_lines_find(&callgrind->lines, number);

	put_name(callgrind->out, prefix, "ob", &callgrind->modules,
		 names->modules.at[function->module].path ?: UNKNOWN, 0);
	put_name(callgrind->out, prefix, *prefix ? "fi" : "fl", &callgrind->files,
		 line.file ?: UNKNOWN, 0);
	/* To KCachegrind a function's number stands for its file and module too. */
	put_name(callgrind->out, prefix, "fn", &callgrind->functions,
		 number ? function->name : ROOT, xcap_hash(number));
	return line.number;
}

static void put_costs(struct callgrind *callgrind, u32 number,
		      const struct xcap_function_profile *function)
{
	FILE *out = callgrind->out;
	u32 line = put_function(callgrind, "", number);

	fprintf(out, "%u %llu\n\n", line, function->self);
	xcap_array_for_each(caller, &function->callers) {
		u32 caller_line = put_function(callgrind, "", caller->function);

		put_function(callgrind, "c", number);
		fprintf(out, "calls=%llu %u\n%u %llu\n\n", caller->calls, line, caller_line,
			caller->total);
	}
}

static void write_callgrind(struct xcap_export *export)
{
	const struct xcap_trace *trace = export->walk.trace;
	struct callgrind callgrind = { export->out, { &trace->names, export->debug_dirs } };
	struct xcap_profile profile;
	u64 total = 0;

	xcap_profile_walk(&profile, &export->walk);
	for (size_t i = 0; i < profile.count; i++)
		total += profile.functions[i].self;
	fputs("# callgrind format\nversion: 1\ncreator: xcap\n", export->out);
	if (*trace->setup.command)
		put_printable(export->out, "cmd: ", trace->setup.command);
	fprintf(export->out,
		"positions: line\nevent: ns : Time in nanoseconds\nevents: ns\nsummary: %llu\n\n",
		total);
	for (size_t i = 0; i < profile.count; i++) {
		if (!profile.functions[i].seen)
			continue;
		put_costs(&callgrind, i, &profile.functions[i]);
		export->items++;
	}
	export->module_without_lines = callgrind.lines.module_without;

	xcap_profile_free(&profile);
	xcap_lines_free(&callgrind.lines);
	xcap_map_free(&callgrind.modules);
	xcap_map_free(&callgrind.files);
	xcap_map_free(&callgrind.functions);
}

const struct xcap_format xcap_format_callgrind = { .name = "callgrind", .write = write_callgrind };
