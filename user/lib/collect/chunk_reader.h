/* SPDX-License-Identifier: MIT */
/*
 * The collector's side of the chunk protocol. It finds each writer's chunks, and hands out private
 * copies of their records, in order, as that writer's stream. Any process in the capture can write
 * anything to the buffer, so records are decoded only from a copy, and every index is checked.
 */
#ifndef XCAP_COLLECT_CHUNK_READER_H
#define XCAP_COLLECT_CHUNK_READER_H

#include "lib/collect/untimed.h"
#include "lib/util/array.h"
#include "lib/util/map.h"
#include "runtime/buffer/capture.h"

/* A chunk that has been found, and is not yet read to its end. */
struct xcap_queued_chunk {
	u64 sequence; /* its place among its writer's chunks */
	u64 start_time;
	u32 index;
	u32 use; /* the chunk's use count; if that changes, it has been overwritten */
};

/* One writer's records. */
struct xcap_stream {
	u64 writer;
	u32 process; /* the producer's serial number; 0 for the kernel and for tools */
	u32 pid;
	bool dead;   /* its process has died, so nothing more will be written */
	bool broken; /* chunks are missing before `next`; the decoder clears it */

	/* The copied records that are yet to be decoded. Some slots among them may be empty. */
	const struct xcap_record *next;
	const struct xcap_record *end;
	bool more_to_come; /* the chunk is still open, and `end` may lie inside a record's text */
	u64 chunk_start;
	struct xcap_untimed_bounds bounds; /* if the capture has untimed records */

	/* The decoder's state. */
	u64 base_ticks; /* of the last base record */
	u64 time_high;	/* the high halves that the last base record gave */
	u64 sp_high;
	u64 author;	    /* the thread that the next records belong to */
	u64 next_author_at; /* in ticks, if the decoder has stopped before a change of author */
	bool has_base;
	bool may_change_author; /* allows one such change; the decoder clears it */

	/* The rest is private. */
	bool skipped_hole; /* an empty slot was passed, which may yet be filled */
	XCAP_ARRAY(struct xcap_queued_chunk) queue;
	size_t first; /* in the queue: the chunk being read */
	u64 next_sequence;
	struct xcap_record *copy;
	u32 copied; /* how many slots of that chunk are in `copy` */
	u32 taken;  /* how many events those slots hold */
};

/*
 * Returns the moment at which to look for the module of a call at `ticks`. An untimed call's time is
 * an estimate, and its library may have been replaced by then. But none was loaded between its base
 * and the call, or it would have been timed; see runtime/probe/untimed.h.
 */
static inline u64 xcap_stream_module_ticks(const struct xcap_stream *stream, u64 word, u64 ticks)
{
	return xcap_record_is_untimed(word) ? stream->base_ticks : ticks;
}

/* A chunk that has been read, but that an interrupted probe may still store into. */
struct xcap_pending_chunk {
	u32 index;
	u32 use;
	u32 slots;
	u32 taken;
	u32 process;
};

struct xcap_chunk_reader {
	const struct xcap_capture *capture;
	bool consumes;	  /* false for a dump, which leaves the buffer as it is */
	bool final;	  /* this is the last pass, so open chunks are read as they are */
	bool has_untimed; /* the capture allows records that need a time filled in */
	XCAP_ARRAY(struct xcap_stream *) streams;
	XCAP_ARRAY(u64) start_times; /* of the chunks not yet begun; sorted by a scan */
	u64 late;		     /* events that came after their slot was given up */

	struct xcap_map by_writer;
	u32 *seen_use; /* by chunk: the use count with which it was last queued */
	XCAP_ARRAY(struct xcap_pending_chunk) pending;
};

void xcap_chunk_reader_init(struct xcap_chunk_reader *reader, const struct xcap_capture *capture,
			    bool consumes);
/* Queues the chunks that are new since the last scan. */
void xcap_chunk_reader_scan(struct xcap_chunk_reader *reader);
/*
 * Copies the stream's next records, once the decoder has used up the last ones. Returns false if
 * there are none yet, or if the next chunk begins after `limit`.
 */
bool xcap_chunk_reader_refill(struct xcap_chunk_reader *reader, struct xcap_stream *stream,
			      u64 limit);
/*
 * Says that a process has died, so that the chunks it left open can be reused once they are read.
 */
void xcap_chunk_reader_mark_dead(struct xcap_chunk_reader *reader, u32 process);
/* Forgets the streams that have ended and are read to their end. */
void xcap_chunk_reader_prune(struct xcap_chunk_reader *reader);
/* Whether that process has any stream left. */
bool xcap_chunk_reader_has_process(const struct xcap_chunk_reader *reader, u32 process);
/* Whether any of its streams has records that are not yet decoded. */
bool xcap_chunk_reader_has_unread(const struct xcap_chunk_reader *reader, u32 process);
void xcap_chunk_reader_free(struct xcap_chunk_reader *reader);

#endif
