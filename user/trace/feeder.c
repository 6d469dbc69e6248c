// SPDX-License-Identifier: MIT
#include "trace/feeder.h"

/* A smaller file is read before a thread would pay. */
#define THREAD_FROM_BYTES (4 << 20)

static void read_ahead(struct xcap_errand *reader)
{
	struct xcap_feeder *feeder = container_of(reader, struct xcap_feeder, reader);

	feeder->item = xcap_cursor_next(&feeder->cursor);
}

void xcap_feeder_init(struct xcap_feeder *feeder, struct xcap_trace *trace, u64 time)
{
	*feeder = (struct xcap_feeder){ .reader.run = read_ahead,
					.is_large = trace->blocks.size >= THREAD_FROM_BYTES };
	xcap_cursor_init(&feeder->cursor, trace, time);
}

enum xcap_item xcap_feeder_next(struct xcap_feeder *feeder)
{
	struct xcap_slice spent = feeder->slice;
	enum xcap_item item;

	xcap_errand_await(&feeder->reader);
	item = feeder->asking ? feeder->item : xcap_cursor_next(&feeder->cursor);
	feeder->checkpoint = feeder->cursor.checkpoint;
	feeder->offset = feeder->cursor.offset;
	if (item == XCAP_ITEM_SLICE) {
		feeder->slice = feeder->cursor.slice;
		feeder->cursor.slice = spent;
	}
	/* Not after a checkpoint, which lies in the memory that the next block is read into. */
	feeder->asking = feeder->is_large && item == XCAP_ITEM_SLICE;
	if (feeder->asking)
		xcap_errand_send(&feeder->reader);
	return item;
}

void xcap_feeder_free(struct xcap_feeder *feeder)
{
	xcap_errand_free(&feeder->reader);
	xcap_slice_free(&feeder->slice);
	xcap_cursor_free(&feeder->cursor);
}
