/* SPDX-License-Identifier: MIT */
/*
 * The collector's side of the chunk protocol: finds each writer's chunks, and
 * hands out private copies of their records in order. Any process in the capture
 * can write anything to the buffer, so nothing in it is read twice or believed.
 */
#ifndef XCAP_CAPTURE_INTAKE_H
#define XCAP_CAPTURE_INTAKE_H

#include "control/capture.h"
#include "util/array.h"
#include "util/map.h"

struct xcap_queued_chunk {
	u64 sequence;
	u64 start_time;
	u32 index;
	u32 use;
};

/* One writer's records. */
struct xcap_stream {
	u64 writer;
	u32 process;
	u32 pid;
	bool dead;   /* nothing more will be written, so an empty slot stays empty */
	bool broken; /* chunks are missing before the records at hand; the decoder clears it */

	/* The decoder takes from `next`, up to `end`. Empty slots may lie between. */
	const struct xcap_record *next;
	const struct xcap_record *end;
	bool more_to_come; /* in this chunk, which may end inside a record's text so far */
	u64 chunk_start;
	u64 time_high; /* the decoder's, like the next three */
	u64 sp_high;
	bool has_base;
	u64 author;

	/* The rest is private. */
	XCAP_ARRAY(struct xcap_queued_chunk) queue;
	size_t first; /* in the queue: the chunk being read */
	u64 next_sequence;
	struct xcap_record *copy;
	u32 copied; /* slots of that chunk */
	u32 taken;  /* events among them */
	u64 stalled_since;
};

struct xcap_parked_chunk {
	u32 index;
	u32 use;
	u32 taken;
	u32 process;
};

struct xcap_intake {
	const struct xcap_capture *capture;
	bool consumes; /* false for a dump, which leaves the buffer as it is */
	bool final;    /* no writer is waited for */
	XCAP_ARRAY(struct xcap_stream *) streams;
	XCAP_ARRAY(u64) start_times; /* of the chunks not yet begun; sorted by a scan */
	u64 late;		     /* events that came after their slot was given up */

	struct xcap_map by_writer;
	u32 *seen_use;
	XCAP_ARRAY(struct xcap_parked_chunk) parked; /* read, but still held by their writers */
};

void xcap_intake_init(struct xcap_intake *intake, const struct xcap_capture *capture,
		      bool consumes);
/* Queues the chunks that are new since the last scan. */
void xcap_intake_scan(struct xcap_intake *intake);
/* Once the decoder is done with the records at hand. False if none from before `limit` are ready. */
bool xcap_intake_refill(struct xcap_intake *intake, struct xcap_stream *stream, u64 limit);
/* Takes back the chunks that a process has left open, once they are read. */
void xcap_intake_mark_dead(struct xcap_intake *intake, u32 process);
/* Forgets the streams that are dead and read. */
void xcap_intake_prune(struct xcap_intake *intake);
bool xcap_intake_has_process(const struct xcap_intake *intake, u32 process);
void xcap_intake_free(struct xcap_intake *intake);

#endif
