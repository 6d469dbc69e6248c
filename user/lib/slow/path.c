// SPDX-License-Identifier: MIT
#include "lib/slow/path.h"

/* After coarsening, a step that has frames holds at least this part of the path. */
#define COARSE_DIVISOR 32

_Static_assert(XCAP_LABELS_MAX <= 1U << 24, "a key has 24 bits for an actor");

u32 xcap_path_doing(struct xcap_path *path, const struct xcap_doing *doing)
{
	return xcap_map_number(&path->doings, (u64)doing->detail << 32 | doing->actor << 8 |
						      doing->kind << 1 | doing->own);
}

struct xcap_path_step *xcap_path_step(struct xcap_path *path, u32 number,
				      const struct xcap_doing *doing, u32 context)
{
	size_t place = xcap_map_number(&path->places, (u64)number << 32 | context);

	if (place == path->steps.count)
		*xcap_array_add(&path->steps) = (struct xcap_path_step){ *doing, context };
	return &path->steps.at[place];
}

void xcap_path_add_segment(struct xcap_path *path, u32 actor, u64 begin, u64 end)
{
	struct xcap_path_segment *last =
		path->segments.count ? xcap_array_last(&path->segments) : NULL;

	if (last && last->actor == actor && last->end == begin)
		last->end = end;
	else if (path->segments.count < XCAP_SEGMENTS_MAX)
		*xcap_array_add(&path->segments) = (struct xcap_path_segment){ actor, begin, end };
	else
		path->segments_cut = true;
}

static void add_step(struct xcap_path *path, const struct xcap_path_step *step, u32 context)
{
	struct xcap_path_step *sum =
		xcap_path_step(path, xcap_path_doing(path, &step->doing), &step->doing, context);

	sum->time += step->time;
	sum->faults += step->faults;
	if (context == step->context)
		sum->calls += step->calls;
	path->time += step->time;
}

static void add_steps(struct xcap_path *to, const struct xcap_path *from)
{
	xcap_array_for_each(step, &from->steps)
		add_step(to, step, step->context);
}

void xcap_path_merge(struct xcap_path *to, const struct xcap_path *from)
{
	add_steps(to, from);
	if (!from->others)
		return;
	to->others = to->others ?: xcap_new(struct xcap_path);
	add_steps(to->others, from->others);
}

/* Returns the key under which the time of a step's thread and kind is summed for a context. */
static u64 total_key(const struct xcap_path_step *step, u32 context)
{
	return (u64)context << 32 | step->doing.actor << 8 | step->doing.kind;
}

void xcap_path_coarsen(struct xcap_path *path, const struct xcap_contexts *contexts)
{
	struct xcap_path coarse = { 0 };
	struct xcap_map totals = { 0 };

	xcap_array_for_each(step, &path->steps) {
		xcap_for_each_caller(context, contexts, step->context) {
			u64 key = total_key(step, context);

			xcap_map_set(&totals, key, xcap_map_get(&totals, key) + step->time);
		}
	}
	xcap_array_for_each(step, &path->steps) {
		u32 context = step->context;

		while (context && xcap_map_get(&totals, total_key(step, context)) <
					  path->time / COARSE_DIVISOR)
			context = contexts->all.at[context].parent;
		if (step->time < path->time / COARSE_DIVISOR)
			step->doing.detail = 0;
		add_step(&coarse, step, context);
	}
	xcap_map_free(&totals);
	xcap_path_free(path);
	*path = coarse;
}

void xcap_path_finish(struct xcap_path *path)
{
	xcap_map_free(&path->doings);
	xcap_map_free(&path->places);
	/* Thousands of paths may be kept, so none holds on to spare room. */
	if (path->steps.count) {
		path->steps.at =
			xcap_realloc(path->steps.at, path->steps.count, sizeof(*path->steps.at));
		path->steps.capacity = path->steps.count;
	}
}

static void free_steps(struct xcap_path *path)
{
	xcap_map_free(&path->doings);
	xcap_map_free(&path->places);
	xcap_array_free(&path->steps);
}

u64 xcap_path_unrecorded(const struct xcap_path *path)
{
	u64 time = 0;

	xcap_array_for_each(step, &path->steps)
		time += step->doing.unrecorded ? step->time : 0;
	return time;
}

void xcap_path_free(struct xcap_path *path)
{
	free_steps(path);
	xcap_array_free(&path->links);
	xcap_array_free(&path->segments);
	xcap_array_free(&path->samples);
	if (path->others)
		free_steps(path->others);
	free(path->others);
	path->others = NULL;
}

const char *xcap_path_kind_name(enum xcap_path_kind kind)
{
	static const char *const names[XCAP_PATH_KINDS] = {
		[XCAP_PATH_WORK] = "work",	     [XCAP_PATH_PAGE_FAULT] = "page_fault",
		[XCAP_PATH_SYSCALL] = "syscall",     [XCAP_PATH_IO] = "io",
		[XCAP_PATH_SLEEP] = "sleep",	     [XCAP_PATH_EXTERNAL] = "external",
		[XCAP_PATH_PREEMPTED] = "preempted", [XCAP_PATH_THROTTLED] = "throttled",
		[XCAP_PATH_INTERRUPT] = "interrupt", [XCAP_PATH_GC] = "gc",
		[XCAP_PATH_UNKNOWN] = "unknown",
	};

	return names[kind];
}
