// SPDX-License-Identifier: MIT
#include <errno.h>

#include "trace/feeder.h"

/* A smaller file is read before a thread would pay. */
#define THREAD_FROM_BYTES (4 << 20)

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		;
}

static void *read_ahead(void *argument)
{
	struct xcap_feeder *feeder = argument;

	for (await(&feeder->asked); !feeder->closing; await(&feeder->asked)) {
		feeder->item = xcap_cursor_next(&feeder->cursor);
		sem_post(&feeder->answered);
	}
	return NULL;
}

void xcap_feeder_init(struct xcap_feeder *feeder, struct xcap_trace *trace, u64 time)
{
	*feeder = (struct xcap_feeder){ 0 };
	xcap_cursor_init(&feeder->cursor, trace, time);
	sem_init(&feeder->asked, 0, 0);
	sem_init(&feeder->answered, 0, 0);
	feeder->has_thread = trace->blocks.size >= THREAD_FROM_BYTES &&
			     !pthread_create(&feeder->thread, NULL, read_ahead, feeder);
}

enum xcap_item xcap_feeder_next(struct xcap_feeder *feeder)
{
	struct xcap_slice spent = feeder->slice;
	enum xcap_item item;

	if (feeder->asking)
		await(&feeder->answered);
	item = feeder->asking ? feeder->item : xcap_cursor_next(&feeder->cursor);
	feeder->checkpoint = feeder->cursor.checkpoint;
	feeder->offset = feeder->cursor.offset;
	if (item == XCAP_ITEM_SLICE) {
		feeder->slice = feeder->cursor.slice;
		feeder->cursor.slice = spent;
	}
	/* Not after a checkpoint, which lies in the memory that the next block is read into. */
	feeder->asking = feeder->has_thread && item == XCAP_ITEM_SLICE;
	if (feeder->asking)
		sem_post(&feeder->asked);
	return item;
}

void xcap_feeder_free(struct xcap_feeder *feeder)
{
	if (feeder->asking)
		await(&feeder->answered);
	if (feeder->has_thread) {
		feeder->closing = true;
		sem_post(&feeder->asked);
		pthread_join(feeder->thread, NULL);
	}
	sem_destroy(&feeder->asked);
	sem_destroy(&feeder->answered);
	xcap_slice_free(&feeder->slice);
	xcap_cursor_free(&feeder->cursor);
}
