// SPDX-License-Identifier: MIT
#include "analysis/walk.h"

/* Returns false once nothing later can matter. */
static bool take_slice(struct xcap_walk *walk, const struct xcap_cursor *cursor)
{
	xcap_replay_slice(walk->replay, &cursor->slice);
	if (walk->after_slice && !walk->after_slice(walk, &cursor->slice, cursor->offset))
		return false;
	/* By its beginning, not its end, as it may have brought late events of the one before. */
	return cursor->slice.begin < walk->filter.to || xcap_replay_has_selected(walk->replay);
}

void xcap_walk_run(struct xcap_walk *walk)
{
	struct xcap_trace *trace = walk->trace;
	struct xcap_cursor cursor;
	enum xcap_item item;
	u64 end = 0;

	walk->replay = xcap_replay_new(&trace->names, trace->has_summary ? &trace->summary : NULL,
				       walk->filter, walk->visitor);
	xcap_cursor_init(&cursor, trace, walk->from_start ? 0 : walk->filter.from);
	while ((item = xcap_cursor_next(&cursor)) != XCAP_ITEM_END) {
		if (item == XCAP_ITEM_DAMAGE) {
			xcap_replay_break(walk->replay);
		} else if (item == XCAP_ITEM_CHECKPOINT) {
			xcap_replay_restore(walk->replay, &cursor.checkpoint);
			trace->damaged |= cursor.checkpoint.bad;
		} else {
			end = cursor.slice.end;
			if (!take_slice(walk, &cursor))
				break;
		}
	}
	if (item == XCAP_ITEM_END && trace->has_summary && xcap_trace_complete(trace))
		end = trace->summary.end;
	xcap_replay_finish(walk->replay, end);
	walk->too_deep = xcap_replay_too_deep(walk->replay);
	xcap_replay_free(walk->replay);
	walk->replay = NULL;
	xcap_cursor_free(&cursor);
}
