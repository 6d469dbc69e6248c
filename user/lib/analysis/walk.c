// SPDX-License-Identifier: MIT
#include "lib/analysis/walk.h"
#include "lib/format/patching.h"

/* Returns false once nothing later can matter. */
static bool take_slice(struct xcap_walk *walk, const struct xcap_slice *slice, u64 offset)
{
	if (walk->before_slice)
		walk->before_slice(walk, slice);
	xcap_replay_slice(walk->replay, slice);
	if (walk->after_slice && !walk->after_slice(walk, slice, offset))
		return false;
	/*
	 * Test the slice's beginning, not its end, as the next may bring late events of this one.
	 */
	return slice->begin < walk->filter.to || xcap_replay_has_selected(walk->replay);
}

static void walk_slices(struct xcap_walk *walk)
{
	struct xcap_trace *trace = walk->trace;
	struct xcap_cursor cursor;
	enum xcap_item item;
	u64 end = 0;

	xcap_cursor_init(&cursor, trace, walk->from_start ? 0 : walk->filter.from);
	while ((item = xcap_cursor_next(&cursor)) != XCAP_ITEM_END) {
		if (item == XCAP_ITEM_DAMAGE) {
			xcap_replay_break(walk->replay);
		} else if (item == XCAP_ITEM_CHECKPOINT) {
			xcap_replay_restore(walk->replay, &cursor.checkpoint);
			trace->damaged |= cursor.checkpoint.bad;
		} else {
			end = cursor.slice.end;
			if (!take_slice(walk, &cursor.slice, cursor.offset))
				break;
		}
	}
	xcap_cursor_free(&cursor);
	if (item == XCAP_ITEM_END && trace->has_summary && xcap_trace_complete(trace))
		end = trace->summary.end;
	xcap_replay_finish(walk->replay, end);
}

static void walk_excerpt(struct xcap_walk *walk, struct xcap_input excerpt, u64 offset)
{
	struct xcap_input part = xcap_get_part(&excerpt);
	struct xcap_slice slice = { 0 };

	if (part.at != part.end)
		xcap_replay_restore(walk->replay, &part);
	while (!part.bad && excerpt.at < excerpt.end) {
		part = xcap_get_part(&excerpt);
		xcap_slice_decode(&slice, &part);
		if (!part.bad)
			take_slice(walk, &slice, offset);
	}
	walk->trace->damaged |= part.bad || excerpt.bad;
	xcap_replay_break(walk->replay);
	xcap_slice_free(&slice);
}

static void walk_excerpts(struct xcap_walk *walk)
{
	struct xcap_trace *trace = walk->trace;
	struct xcap_block block;

	xcap_array_for_each(entry, &trace->index.entries) {
		if (entry->type != XCAP_BLOCK_EXCERPT)
			continue;
		if (xcap_block_check(&trace->blocks, entry->offset, &block) &&
		    xcap_index_matches(&trace->index, entry, &block))
			walk_excerpt(walk, xcap_block_content(&trace->blocks, &block), block.next);
		else
			trace->damaged = true;
	}
}

void xcap_walk_run(struct xcap_walk *walk)
{
	struct xcap_trace *trace = walk->trace;
	bool has_roots = trace->has_summary && !walk->excerpts;

	walk->replay = xcap_replay_new(&trace->names, has_roots ? &trace->summary : NULL,
				       walk->filter, walk->visitor);
	(walk->excerpts ? walk_excerpts : walk_slices)(walk);
	walk->too_deep = xcap_replay_too_deep(walk->replay);
	walk->doubts = xcap_replay_doubts(walk->replay);
	walk->spans = xcap_replay_span_counts(walk->replay);
	xcap_replay_free(walk->replay);
	walk->replay = NULL;
}

bool xcap_walk_is_exact(const struct xcap_walk *walk)
{
	const struct xcap_trace *trace = walk->trace;

	return !walk->too_deep && !walk->doubts && !trace->summary.lost &&
	       xcap_trace_complete(trace) && !xcap_trace_needs_more(trace) &&
	       !trace->summary.omissions.count && !xcap_patch_totals(&trace->names).missing_hooks &&
	       !xcap_summary_times_uncertain(&trace->summary);
}

bool xcap_walk_lacks_start(const struct xcap_walk *walk)
{
	const struct xcap_summary *summary = &walk->trace->summary;

	return summary->overwritten && walk->filter.from < summary->begin;
}
