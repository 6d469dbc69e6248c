// SPDX-License-Identifier: MIT
#include "analysis/walk.h"
#include "trace/feeder.h"

/* Returns false once nothing later can matter. */
static bool take_slice(struct xcap_walk *walk, const struct xcap_feeder *feeder)
{
	xcap_replay_slice(walk->replay, &feeder->slice);
	if (walk->after_slice && !walk->after_slice(walk, &feeder->slice, feeder->offset))
		return false;
	/* By its beginning, not its end, as it may have brought late events of the one before. */
	return feeder->slice.begin < walk->filter.to || xcap_replay_has_selected(walk->replay);
}

void xcap_walk_run(struct xcap_walk *walk)
{
	struct xcap_trace *trace = walk->trace;
	struct xcap_feeder feeder;
	enum xcap_item item;
	u64 end = 0;

	walk->replay = xcap_replay_new(&trace->names, trace->has_summary ? &trace->summary : NULL,
				       walk->filter, walk->visitor);
	xcap_feeder_init(&feeder, trace, walk->from_start ? 0 : walk->filter.from);
	while ((item = xcap_feeder_next(&feeder)) != XCAP_ITEM_END) {
		if (item == XCAP_ITEM_DAMAGE) {
			xcap_replay_break(walk->replay);
		} else if (item == XCAP_ITEM_CHECKPOINT) {
			xcap_replay_restore(walk->replay, &feeder.checkpoint);
			trace->damaged |= feeder.checkpoint.bad;
		} else {
			end = feeder.slice.end;
			if (!take_slice(walk, &feeder))
				break;
		}
	}
	xcap_feeder_free(&feeder);
	if (item == XCAP_ITEM_END && trace->has_summary && xcap_trace_complete(trace))
		end = trace->summary.end;
	xcap_replay_finish(walk->replay, end);
	walk->too_deep = xcap_replay_too_deep(walk->replay);
	xcap_replay_free(walk->replay);
	walk->replay = NULL;
}
