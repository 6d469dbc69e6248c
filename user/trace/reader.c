// SPDX-License-Identifier: MIT
#include <errno.h>

#include "trace/reader.h"

/* The deepest stack fits in this, and an event takes about a byte of the file. */
#define MEMORY_FOR_ANY_FILE (1ULL << 30)
#define MEMORY_PER_BYTE 256

static bool describes_others(u64 type)
{
	return type == XCAP_BLOCK_SETUP || type == XCAP_BLOCK_NAMES || type == XCAP_BLOCK_SUMMARY;
}

/* Takes in the block that was last checked, if it is one that describes the others. */
static void load_block(struct xcap_trace *trace, const struct xcap_block *block)
{
	struct xcap_input input;

	if (!describes_others(block->type))
		return;
	input = xcap_block_content(&trace->blocks, block);
	if (block->type == XCAP_BLOCK_NAMES) {
		/* An entry that was lost took at least a byte of the file. */
		xcap_names_decode(&trace->names, &input, trace->blocks.size);
	} else if (block->type == XCAP_BLOCK_SETUP) {
		xcap_setup_decode(&trace->setup, &input);
		trace->has_setup = !input.bad;
	} else {
		xcap_summary_free(&trace->summary);
		xcap_summary_decode(&trace->summary, &input);
		trace->has_summary = !input.bad;
		if (input.bad)
			xcap_summary_free(&trace->summary);
	}
	trace->damaged |= input.bad;
}

static bool load_by_index(struct xcap_trace *trace, u64 index_offset)
{
	struct xcap_bytes index = { 0 };
	struct xcap_input input;
	struct xcap_block block;
	u64 passed = 0;

	if (!xcap_block_check(&trace->blocks, index_offset, &block) ||
	    block.type != XCAP_BLOCK_INDEX ||
	    block.next + XCAP_END_BLOCK_SIZE != trace->blocks.size)
		return false;
	input = xcap_block_content(&trace->blocks, &block);
	if (input.bad)
		return false;
	xcap_put_raw(&index, input.at, input.end - input.at);

	for (input = xcap_input_of(&index); input.at < input.end;) {
		u64 type = xcap_get_varint(&input);
		u64 offset = xcap_get_below(&input, index_offset);
		u64 time = xcap_get_varint(&input);

		if (offset < passed || input.bad || trace->blocks.wasted > trace->blocks.size) {
			xcap_input_fail(&input);
		} else if (type == XCAP_BLOCK_CHECKPOINT) {
			*xcap_array_add(&trace->checkpoints) =
				(struct xcap_checkpoint_place){ offset, time };
			passed = offset + XCAP_BLOCK_HEADER_SIZE;
		} else if (!describes_others(type)) {
			trace->has_unknown |= type >= XCAP_BLOCK_TYPES;
		} else if (xcap_block_check(&trace->blocks, offset, &block)) {
			load_block(trace, &block);
			passed = block.next;
		} else {
			trace->damaged = true;
		}
	}
	trace->damaged |= input.bad;
	xcap_array_free(&index);
	return true;
}

static void scan(struct xcap_trace *trace, bool load)
{
	u64 offset = XCAP_FILE_HEADER_SIZE;
	struct xcap_block block;
	bool ended = false;

	for (; !ended && xcap_block_find(&trace->blocks, offset, &block); offset = block.next) {
		trace->damaged |= block.offset != offset;
		trace->has_unknown |= block.type >= XCAP_BLOCK_TYPES;
		ended = block.type == XCAP_BLOCK_END;
		if (load)
			load_block(trace, &block);
	}
	trace->cut_short |= !ended;
	trace->damaged |= ended && offset != trace->blocks.size;
}

int xcap_trace_open(struct xcap_trace *trace, const char *path, struct xcap_error *error)
{
	u64 index_offset;
	int err;

	memset(trace, 0, sizeof(*trace));
	xcap_names_init(&trace->names);
	err = xcap_block_reader_open(&trace->blocks, path, XCAP_FILE_TRACE, error);
	if (err)
		return err;
	xcap_alloc_allow(MEMORY_FOR_ANY_FILE + trace->blocks.size * MEMORY_PER_BYTE);

	index_offset = xcap_block_index_offset(&trace->blocks);
	if (!index_offset || !load_by_index(trace, index_offset)) {
		scan(trace, true);
		trace->damaged |= !trace->cut_short;
	}
	if (!trace->has_setup && trace->names.sites.count == 1 && !trace->has_summary)
		return xcap_fail(error, -EINVAL,
				 "%s is cut short or damaged, and has no whole block to read",
				 path);
	if (!trace->has_setup)
		memset(&trace->setup, 0, sizeof(trace->setup));
	trace->damaged |= !trace->has_setup || (!trace->has_summary && !trace->cut_short);
	return 0;
}

void xcap_trace_verify(struct xcap_trace *trace)
{
	scan(trace, false);
}

void xcap_trace_close(struct xcap_trace *trace)
{
	xcap_block_reader_close(&trace->blocks);
	xcap_names_free(&trace->names);
	xcap_summary_free(&trace->summary);
	xcap_array_free(&trace->checkpoints);
}

void xcap_cursor_init(struct xcap_cursor *cursor, struct xcap_trace *trace, u64 time)
{
	*cursor = (struct xcap_cursor){
		.trace = trace,
		.offset = XCAP_FILE_HEADER_SIZE,
		.wants_checkpoint = true,
	};
	trace->blocks.wasted = 0;
	xcap_array_for_each(place, &trace->checkpoints) {
		if (place->time < time)
			cursor->offset = place->offset;
	}
}

static enum xcap_item note_damage(struct xcap_cursor *cursor)
{
	cursor->trace->damaged = true;
	cursor->wants_checkpoint = true;
	return XCAP_ITEM_DAMAGE;
}

/* A block that was moved or repeated still has the right checksum. */
static bool is_misplaced(const struct xcap_cursor *cursor, const struct xcap_block *block)
{
	const struct xcap_slice *slice = &cursor->slice;

	if (slice->begin != cursor->time)
		return slice->begin < cursor->time;
	return block->crc == cursor->crc && (slice->runs.count || slice->system.count);
}

static enum xcap_item take_slice(struct xcap_cursor *cursor, const struct xcap_block *block)
{
	struct xcap_input input = xcap_block_content(&cursor->trace->blocks, block);

	cursor->wants_checkpoint = false;
	xcap_slice_decode(&cursor->slice, &input);
	if (input.bad || is_misplaced(cursor, block))
		return note_damage(cursor);
	cursor->crc = block->crc;
	cursor->time = cursor->slice.begin;
	cursor->trace->has_unknown |= cursor->slice.has_unknown;
	return XCAP_ITEM_SLICE;
}

enum xcap_item xcap_cursor_next(struct xcap_cursor *cursor)
{
	struct xcap_block_reader *blocks = &cursor->trace->blocks;
	struct xcap_block block;

	while (xcap_block_find(blocks, cursor->offset, &block)) {
		if (block.offset != cursor->offset) {
			cursor->offset = block.offset;
			return note_damage(cursor);
		}
		if (block.type == XCAP_BLOCK_END)
			break;
		cursor->offset = block.next;
		if (block.type == XCAP_BLOCK_CHECKPOINT && cursor->wants_checkpoint) {
			cursor->wants_checkpoint = false;
			cursor->checkpoint = xcap_block_content(blocks, &block);
			return XCAP_ITEM_CHECKPOINT;
		}
		if (block.type == XCAP_BLOCK_SLICE)
			return take_slice(cursor, &block);
		cursor->trace->has_unknown |= block.type >= XCAP_BLOCK_TYPES;
	}
	return XCAP_ITEM_END;
}

void xcap_cursor_free(struct xcap_cursor *cursor)
{
	xcap_slice_free(&cursor->slice);
}
