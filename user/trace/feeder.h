/* SPDX-License-Identifier: MIT */
/* A cursor whose next slice is unpacked on another thread while this one is in use. */
#ifndef XCAP_TRACE_FEEDER_H
#define XCAP_TRACE_FEEDER_H

#include "trace/reader.h"
#include "util/errand.h"

struct xcap_feeder {
	/* Good until the next item. */
	struct xcap_slice slice;
	struct xcap_input checkpoint;
	u64 offset;

	/* The rest is private. While `reader` is away, the cursor is its own. */
	struct xcap_cursor cursor;
	enum xcap_item item;
	struct xcap_errand reader;
	bool is_large, asking;
};

/* As xcap_cursor_init(). Until it is freed, the trace's blocks and flags are the feeder's. */
void xcap_feeder_init(struct xcap_feeder *feeder, struct xcap_trace *trace, u64 time);
enum xcap_item xcap_feeder_next(struct xcap_feeder *feeder);
void xcap_feeder_free(struct xcap_feeder *feeder);

#endif
