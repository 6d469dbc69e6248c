/* SPDX-License-Identifier: MIT */
/* Reads a trace, or as much of it as is whole. */
#ifndef XCAP_TRACE_READER_H
#define XCAP_TRACE_READER_H

#include "trace/block.h"
#include "trace/names.h"
#include "trace/summary.h"

struct xcap_checkpoint_place {
	u64 offset;
	u64 time;
};

struct xcap_trace {
	struct xcap_block_reader blocks;
	struct xcap_setup setup;
	struct xcap_names names;
	struct xcap_summary summary;
	XCAP_ARRAY(struct xcap_checkpoint_place) checkpoints;
	bool has_setup;
	bool has_summary; /* if not, xcap_survey_trace() makes one */
	bool cut_short;
	bool damaged;	  /* so far: a block is checked when it is read */
	bool has_unknown; /* likewise: blocks or events that a later xcap has added were skipped */
};

/* Reads the index and the names, and no events. Close the trace even if this fails. */
int xcap_trace_open(struct xcap_trace *trace, const char *path, struct xcap_error *error);
void xcap_trace_close(struct xcap_trace *trace);
/* Checks every block, and sets `damaged` if need be. */
void xcap_trace_verify(struct xcap_trace *trace);

static inline bool xcap_trace_complete(const struct xcap_trace *trace)
{
	return !trace->cut_short && !trace->damaged;
}

/* Whether calls may be missing or misread without what a later xcap has added. */
static inline bool xcap_trace_needs_more(const struct xcap_trace *trace)
{
	return trace->setup.needs & ~XCAP_NEEDS_KNOWN;
}

enum xcap_item {
	XCAP_ITEM_END,
	XCAP_ITEM_SLICE,
	XCAP_ITEM_CHECKPOINT, /* only where reading begins, or goes on after damage */
	XCAP_ITEM_DAMAGE,     /* events are missing here */
};

struct xcap_cursor {
	struct xcap_trace *trace;
	u64 offset;
	u64 time; /* no later slice may begin before this */
	u32 crc;  /* of the last slice */
	bool wants_checkpoint;
	struct xcap_slice slice;
	struct xcap_input checkpoint; /* good until the next item */
};

/* Begins at the last checkpoint that comes before `time`, or else at the start. */
void xcap_cursor_init(struct xcap_cursor *cursor, struct xcap_trace *trace, u64 time);
enum xcap_item xcap_cursor_next(struct xcap_cursor *cursor);
void xcap_cursor_free(struct xcap_cursor *cursor);

#endif
