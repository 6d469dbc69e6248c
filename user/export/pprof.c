// SPDX-License-Identifier: MIT
/* The paths of calls as pprof's samples. */
#include "export/lines.h"
#include "export/paths.h"
#include "export/pprof_writer.h"

struct profile {
	struct xcap_pprof pprof;
	struct xcap_lines lines;
	struct xcap_map frames;	  /* by function */
	struct xcap_map mappings; /* by module */
	bool sees_waits;
};

static u64 frame_of(struct profile *profile, u32 number)
{
	const struct xcap_names *names = profile->lines.names;
	const struct xcap_function *function = &names->functions.at[number];
	u64 frame = xcap_map_get(&profile->frames, number), mapping;
	struct xcap_line line;

	if (frame)
		return frame;
	mapping = xcap_map_get(&profile->mappings, function->module);
	if (!mapping && function->module) {
		mapping = xcap_pprof_add_mapping(&profile->pprof,
						 &names->modules.at[function->module]);
		xcap_map_set(&profile->mappings, function->module, mapping);
	}
	line = xcap_lines_find(&profile->lines, number);
	frame = xcap_pprof_add_frame(&profile->pprof, function->name, mapping, line.file,
				     line.number);
	xcap_map_set(&profile->frames, number, frame);
	return frame;
}

static void add_path(struct profile *profile, const struct xcap_paths *paths)
{
	const struct xcap_node *node = paths->node;
	u64 frames[XCAP_PATH_DEPTH_MAX], waiting = 0;

	for (size_t i = 0; i < paths->depth; i++)
		frames[i] = frame_of(profile, paths->functions[i]);
	for (int state = 0; state < XCAP_SUSPENDED; state++)
		waiting += node->self_away[state];
	xcap_pprof_add_sample(&profile->pprof, frames, paths->depth,
			      profile->sees_waits ? (u64[]){ node->calls, node->self - waiting,
							     waiting, node->self } :
						    (u64[]){ node->calls, node->self });
}

static void write_pprof(struct xcap_export *export)
{
	const struct xcap_trace *trace = export->walk.trace;
	u64 begin = max(trace->summary.begin, export->walk.filter.from);
	u64 end = min(trace->summary.end, export->walk.filter.to);
	struct profile profile = {
		.lines = { &trace->names, export->debug_dirs },
		.sees_waits = xcap_state_is_seen(XCAP_BLOCKED, trace->setup.sees),
	};
	struct xcap_pprof *pprof = &profile.pprof;
	struct xcap_paths paths;

	xcap_paths_build(&paths, export);
	xcap_pprof_begin(pprof, export->out);
	xcap_pprof_set_time(pprof, trace->setup.start_realtime_ns + begin,
			    end > begin ? end - begin : 0);
	xcap_pprof_add_type(pprof, "calls", "count", false);
	if (profile.sees_waits) {
		xcap_pprof_add_type(pprof, "running", "nanoseconds", true);
		xcap_pprof_add_type(pprof, "waiting", "nanoseconds", false);
	}
	xcap_pprof_add_type(pprof, "wall", "nanoseconds", !profile.sees_waits);
	for (; xcap_paths_next(&paths) && !ferror(export->out); export->items++)
		add_path(&profile, &paths);
	xcap_pprof_finish(pprof);

	xcap_paths_free(&paths);
	xcap_lines_free(&profile.lines);
	xcap_map_free(&profile.frames);
	xcap_map_free(&profile.mappings);
}

const struct xcap_format xcap_format_pprof = {
	.name = "pprof",
	.write = write_pprof,
	.is_binary = true,
	.depth_max = XCAP_PATH_DEPTH_MAX,
};
