/* SPDX-License-Identifier: MIT */
/* Reads a capture's buffer, while it runs or afterwards, and passes it on slice by slice. */
#ifndef XCAP_CAPTURE_COLLECTOR_H
#define XCAP_CAPTURE_COLLECTOR_H

#include "capture/decoder.h"
#include "capture/relay.h"
#include "trace/summary.h"

struct xcap_sink {
	void (*add)(struct xcap_sink *sink, const struct xcap_slice *slice);
	/* In a ring: events from before `time` are missing, so what came before is of no use. */
	void (*forget)(struct xcap_sink *sink, u64 time);
};

/* How a capture went, beyond what its slices say. */
struct xcap_outcome {
	u64 end;
	enum xcap_end_reason reason;
	u64 overwritten;
	u64 names_lost;
};

struct xcap_collector {
	struct xcap_names names;
	struct xcap_setup setup;
	struct xcap_sink *sink; /* the caller sets it before the first poll */

	/* The rest is private. */
	const struct xcap_capture *capture;
	struct xcap_relay *relay;
	struct xcap_intake intake;
	struct xcap_decoder decoder;
	struct xcap_clock_pair start;
	struct xcap_clock_pair now;
	u64 watermark; /* in ticks: the last slice's end */
	u64 horizon;
	u64 lost;
	u64 kernel_lost;
	u64 flushed_ns;
	u64 checked_ns;
};

/* If it `consumes`, it is the capture's one collector, and frees what it has read. */
void xcap_collector_init(struct xcap_collector *collector, const struct xcap_capture *capture,
			 const struct xcap_debug_dirs *debug_dirs, bool consumes);
/* Has it fetch the kernel's events through `relay`, unless that is NULL. */
void xcap_collector_use_relay(struct xcap_collector *collector, struct xcap_relay *relay);
/* Passes on what has gathered. Returns how many nanoseconds it is safe to sleep. */
u64 xcap_collector_poll(struct xcap_collector *collector);
/* Passes on all that has been recorded so far, however little. */
void xcap_collector_flush(struct xcap_collector *collector);
/* Passes on the rest. The capture may still be running, for a dump. */
void xcap_collector_finish(struct xcap_collector *collector);
/* So far. The reason is XCAP_END_FULL, XCAP_END_RUNNING or XCAP_END_STOP. */
struct xcap_outcome xcap_collector_outcome(const struct xcap_collector *collector);
void xcap_collector_free(struct xcap_collector *collector);

#endif
