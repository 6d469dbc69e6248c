/* SPDX-License-Identifier: MIT */
/* What the commands that read a heap shot share. */
#ifndef XCAP_XCAPCTL_HEAP_READING_H
#define XCAP_XCAPCTL_HEAP_READING_H

#include "heap/census.h"
#include "util/json.h"
#include "xcapctl/heap.h"

struct heap_reading {
	u32 by;
	u32 depth;
	size_t rows; /* 0 unless -n is given */
	bool json;
};

#define HEAP_READING_INIT                                               \
	{                                                               \
		.by = XCAP_HEAP_BY_TYPE | XCAP_HEAP_BY_SITE, .depth = 1 \
	}

/* For `heap report` and `heap diff`. */
extern const struct option heap_grouping_options[];

#define HEAP_GROUPING_HELP                                                                \
	"  --by KEY      type, site or holder (both type and site); all add the holder\n" \
	"  --depth N     tell sites apart by N frames of their stacks (1)\n"              \
	"  -n N          show N groups (20; all with --json)\n"                           \
	"  --json        print JSON\n"

/* What a shot's figures must be read with. */
struct heap_caveats {
	u32 flags;
	u64 missed;
};

void heap_take_option(struct heap_reading *reading, int option);
/* Exits unless just `count` operands are left. `missing` is the message for too few. */
void heap_need_operands(int argc, char **argv, int count, const char *missing);
/* How many of `count` rows to show. */
size_t heap_rows(const struct heap_reading *reading, size_t count, size_t by_default);

/* These add to the caveats. If they fail they print why, and leave nothing to free. */
int heap_open(struct xcap_heap_graph *graph, const struct heap_reading *reading, const char *path,
	      struct heap_caveats *caveats);
int heap_take_census(struct xcap_heap_census *census, const struct heap_reading *reading,
		     const char *path, struct heap_caveats *caveats);

void heap_tell_caveats(const struct heap_caveats *caveats,
		       printf_like(1, 2) void (*tell)(const char *format, ...));
/* Opens a document on standard output. */
void heap_begin_json(struct xcap_json *json, const struct heap_caveats *caveats);
/* As JSON, or as the table under a heading. A change's figures get signs. */
void heap_print_census(const struct xcap_heap_census *census, const struct heap_reading *reading,
		       const struct heap_caveats *caveats, bool is_change);
/* A type, a site or both, in words. The caller frees it. */
never_null char *heap_describe(const char *type, const char *site);
struct xcap_label heap_signed_label(s64 change, struct xcap_label (*label)(u64));

#endif
