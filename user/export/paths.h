/* SPDX-License-Identifier: MIT */
/* The paths of calls, for the formats that spell out each one from its root. */
#ifndef XCAP_EXPORT_PATHS_H
#define XCAP_EXPORT_PATHS_H

#include "analysis/tree.h"
#include "export/export.h"

/*
 * A deep recursion would make the output grow with the square of its depth. So a deeper call
 * stands at this depth, where its function's calls and own time still add up.
 */
#define XCAP_PATH_DEPTH_MAX 1024

struct xcap_paths {
	struct xcap_tree tree;
	u32 next;

	const struct xcap_node *node;
	u32 functions[XCAP_PATH_DEPTH_MAX]; /* the innermost first */
	size_t depth;
};

/* Runs the export's walk. */
void xcap_paths_build(struct xcap_paths *paths, struct xcap_export *export);
/* Moves to the next path that has calls or time of its own. */
bool xcap_paths_next(struct xcap_paths *paths);
void xcap_paths_free(struct xcap_paths *paths);

#endif
