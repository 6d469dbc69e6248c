/* SPDX-License-Identifier: MIT */
/* Where functions are defined, from the debug information of the very build that ran. */
#ifndef XCAP_EXPORT_LINES_H
#define XCAP_EXPORT_LINES_H

#include "trace/elf_file.h"

struct xcap_line {
	const char *file; /* NULL if unknown */
	u32 number;	  /* 0 if unknown */
};

/* Fill in the first two, and zero the rest. */
struct xcap_lines {
	const struct xcap_names *names;
	const struct xcap_debug_dirs *debug_dirs;
	u32 module_without; /* one that was asked for and has none, or 0 */
	struct xcap_map modules_read;
	struct xcap_map found; /* by function */
};

/* The file is good until the lines are freed. */
struct xcap_line xcap_lines_find(struct xcap_lines *lines, u32 function);
void xcap_lines_free(struct xcap_lines *lines);

#endif
