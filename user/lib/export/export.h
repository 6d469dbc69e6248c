/* SPDX-License-Identifier: MIT */
/*
 * Writes a trace in another tool's format. The folder also has the heap's exports, and the web page
 * of `xcapctl view`. Its modules, lowest first in each group:
 *
 *	protobuf, pprof_writer	encoding protocol buffers, and pprof's profiles
 *
 *	paths			each distinct stack of calls, with its costs
 *	folded, pprof, callgrind	the formats that add calls up
 *
 *	span_rows		the row on which a timeline draws each span
 *	kernel_period		how it shows a system call or page faults
 *	tracks			which slices a timeline has, and on which tracks
 *	flows			the critical paths of slow calls, on such tracks
 *	chrome			that timeline as JSON
 *	perfetto_fields		the numbers of Perfetto's fields
 *	perfetto_stream, perfetto_sched	Perfetto's packets, for slices and for switches
 *	perfetto		that timeline in Perfetto's format
 *
 *	heap_pprof, heapsnapshot	a heap's graph, declared in heap_export.h
 *
 *	bars, series		the page's bars and plots, merged to fit a budget
 *	timeline_state, timeline_tracks, timeline_system, timeline	its timeline
 *	page, view_slow, view	the page's fixed files, and its data
 */
#ifndef XCAP_EXPORT_EXPORT_H
#define XCAP_EXPORT_EXPORT_H

#include <stdio.h>

#include "lib/analysis/walk.h"
#include "lib/symbols/lines.h"

struct xcap_slow;

struct xcap_export {
	struct xcap_walk walk; /* the format fills in the visitor */
	const struct xcap_debug_dirs *debug_dirs;
	u64 min_duration;	      /* of a timeline's slices */
	const struct xcap_slow *slow; /* the calls whose paths a timeline shows, or NULL */
	FILE *out;		      /* the caller checks it for errors */

	/* The format sets these results. */
	u64 items;		  /* slices, paths or functions */
	bool past_depth;	  /* there were calls deeper than the format's `depth_max` */
	bool past_paths;	  /* there were more than XCAP_TREE_NODES_MAX */
	bool past_segments;	  /* a critical path had more than XCAP_SEGMENTS_MAX */
	u32 module_without_lines; /* one whose lines were wanted and not found, or 0 */
};

/* A format's `write` replays the trace, and writes all of the output. */
struct xcap_format {
	const char *name;
	void (*write)(struct xcap_export *export);
	bool is_binary;
	bool is_timeline;
	u32 depth_max;
	u64 items_viewable; /* about as many as its viewers open; 0 for any number */
};

/* Returns the function, with its source file and line if they can be found. */
static inline const struct xcap_function *xcap_export_locate(struct xcap_export *export, u32 number)
{
	struct xcap_names *names = &export->walk.trace->names;
	const struct xcap_function *function = &names->functions.at[number];
	bool is_mark = xcap_function_is_span(names, number) ||
		       xcap_function_is_in(names, number, XCAP_ZONE_MODULE);

	if (!is_mark && !xcap_lines_load(names, function->module, export->debug_dirs) &&
	    !export->module_without_lines)
		export->module_without_lines = function->module;
	return function;
}

extern const struct xcap_format xcap_format_perfetto, xcap_format_chrome, xcap_format_pprof,
	xcap_format_folded, xcap_format_callgrind;

#endif
