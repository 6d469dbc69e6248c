/* SPDX-License-Identifier: MIT */
/* Turns copies of the writers' records into a slice, checking each. */
#ifndef XCAP_CAPTURE_DECODER_H
#define XCAP_CAPTURE_DECODER_H

#include "capture/aliases.h"
#include "capture/intake.h"
#include "capture/notes.h"
#include "capture/parking.h"
#include "capture/step_table.h"

#define XCAP_SLOPE_SHIFT 32

/* The line through two samples of both clocks. */
struct xcap_timescale {
	u64 ticks;
	u64 ns; /* from the capture's start */
	s64 slope;
};

struct xcap_decoder {
	struct xcap_slice slice;
	struct xcap_peers peers;
	struct xcap_notes notes;
	const struct xcap_aliases *aliases; /* may be NULL */
	struct xcap_parking *parking;	    /* likewise */
	struct xcap_timescale scale;
	u64 latest_ticks; /* a base beyond this is garbage */
	u64 garbled;	  /* records that made no sense */

	struct xcap_step_table steps;
	u64 slices;
	u64 threads;
	u64 run_sp;
};

void xcap_decoder_begin_slice(struct xcap_decoder *decoder);
/* Takes the records at hand from before `limit`. Returns whether that was all of them. */
bool xcap_decoder_take(struct xcap_decoder *decoder, struct xcap_stream *stream, u64 limit);
/* Ends each of its threads where it stood. */
void xcap_decoder_end_process(struct xcap_decoder *decoder, struct xcap_peer *peer);
void xcap_decoder_free(struct xcap_decoder *decoder);

/* Whether the slice has as many events as it should. */
static inline bool xcap_decoder_full(const struct xcap_decoder *decoder)
{
	return decoder->slice.codes.count + decoder->slice.system.count > XCAP_SLICE_EVENTS_MAX / 8;
}

static inline u64 xcap_timescale_ns(const struct xcap_timescale *scale, u64 ticks)
{
	/* In 128 bits, so that later ticks never give an earlier time, whatever the buffer held. */
	__int128 ns =
		scale->ns + (((__int128)ticks - scale->ticks) * scale->slope >> XCAP_SLOPE_SHIFT);

	return min(max(ns, 0), (__int128)XCAP_TIME_MAX - 1);
}

#endif
