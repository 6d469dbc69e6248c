/* SPDX-License-Identifier: MIT */
/* Writing a trace in another tool's format. */
#ifndef XCAP_EXPORT_EXPORT_H
#define XCAP_EXPORT_EXPORT_H

#include <stdio.h>

#include "analysis/walk.h"
#include "trace/elf_file.h"

struct xcap_export {
	struct xcap_walk walk; /* the format fills in the visitor */
	const struct xcap_debug_dirs *debug_dirs;
	u64 min_duration; /* of a timeline's slices */
	FILE *out;	  /* the caller checks it for errors */

	/* Afterwards: */
	u64 items;		  /* slices, paths or functions */
	bool past_depth;	  /* there were calls deeper than the format's `depth_max` */
	bool past_paths;	  /* there were more than XCAP_TREE_NODES_MAX */
	u32 module_without_lines; /* one whose lines were wanted and not found, or 0 */
};

struct xcap_format {
	const char *name;
	void (*write)(struct xcap_export *export);
	bool is_binary;
	bool is_timeline;
	u32 depth_max;
	u64 items_viewable; /* about as many as its viewers open; 0 for any number */
};

extern const struct xcap_format xcap_format_perfetto, xcap_format_chrome, xcap_format_pprof,
	xcap_format_folded, xcap_format_callgrind;

#endif
