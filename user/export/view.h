/* SPDX-License-Identifier: MIT */
/* One HTML page that needs nothing else. Its markup, style and scripts are in page/. */
#ifndef XCAP_EXPORT_VIEW_H
#define XCAP_EXPORT_VIEW_H

#include <stdio.h>

#include "analysis/profile.h"
#include "analysis/tree.h"
#include "export/timeline.h"

struct xcap_view {
	/* The caller's. */
	struct xcap_trace *trace;
	const char *title;
	struct xcap_slow_query query; /* its filter is the whole page's */
	size_t bars;

	struct xcap_profile profile;
	struct xcap_slow slow;
	struct xcap_tree tree;
	struct xcap_timeline timeline;
	XCAP_ARRAY(char *) notes;
};

void xcap_view_build(struct xcap_view *view);
/* Adds a sentence to those at the top of the page, and takes it over. */
void xcap_view_note(struct xcap_view *view, char *text);
/* The caller checks the stream for errors. */
void xcap_view_write(const struct xcap_view *view, FILE *out);
void xcap_view_free(struct xcap_view *view);

#endif
