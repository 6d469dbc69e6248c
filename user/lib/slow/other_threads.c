// SPDX-License-Identifier: MIT
#include "lib/slow/other_threads.h"

static void add_running(struct xcap_path *others, const struct xcap_doing *doing,
			const struct xcap_track *track, u64 begin, u64 end)
{
	xcap_track_for_each(in, track, begin, end) {
		struct xcap_path_step *step;

		if (!in->what)
			continue;
		step = xcap_path_step(others, xcap_path_doing(others, doing), doing, in->what);
		step->time += xcap_interval_overlap(in, begin, end);
		step->calls += in->begin >= begin ? in->count : 0;
	}
}

/*
 * A wait gets into the journal only when it ends, so one that still lasts is known from the task.
 */
static u64 running_until(const struct xcap_lane *lane)
{
	const struct xcap_task *task = lane->thread ? lane->thread->task : NULL;

	return task && task->state != XCAP_RUNNING ? task->since : UINT64_MAX;
}

static void add_lane(struct xcap_path *others, struct xcap_stack_log *stacks,
		     struct xcap_labels *labels, struct xcap_lane *lane, u64 begin, u64 end)
{
	struct xcap_doing doing = { .kind = XCAP_PATH_WORK };

	end = min(end, running_until(lane));
	if (begin >= end)
		return;
	if (lane->thread)
		memcpy(lane->who.name, lane->thread->identity.name, sizeof(lane->who.name));
	doing.actor = xcap_label_actor(labels, &lane->who);
	xcap_stack_log_complete(stacks, lane, end);
	for (u64 now = begin, until; now < end; now = until) {
		until = end;
		if (!xcap_track_at(&lane->tracks[XCAP_TRACK_WAIT], now, &until))
			add_running(others, &doing, &lane->tracks[XCAP_TRACK_STACK], now, until);
	}
}

void xcap_add_other_threads(struct xcap_path *others, struct xcap_stack_log *stacks,
			    struct xcap_labels *labels, const struct xcap_lane *own, u64 begin,
			    u64 end)
{
	struct xcap_lane *lane;

	xcap_map_for_each(lane, &stacks->journal->lanes) {
		if (lane != own && lane->who.pid == own->who.pid)
			add_lane(others, stacks, labels, lane, begin, end);
	}
}
