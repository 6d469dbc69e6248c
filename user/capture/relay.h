/* SPDX-License-Identifier: MIT */
/*
 * For the sources that can't write to the capture's buffer themselves. Before each
 * look at the buffer, the collector has the relay fetch their events, put them on
 * the capture's clock, and write them as the module would have.
 */
#ifndef XCAP_CAPTURE_RELAY_H
#define XCAP_CAPTURE_RELAY_H

#include "capture/aliases.h"
#include "capture/kernel_event.h"
#include "control/buffer.h"
#include "util/array.h"

#define XCAP_RELAY_PAIRS 4

/* A source embeds it, zeroed but for the first four fields. */
struct xcap_relay {
	const char *source;
	u32 sees;
	/* Adds what the kernel has. The `last` time, that includes any loss not yet told of. */
	void (*fetch)(struct xcap_relay *relay, bool last);
	void (*destroy)(struct xcap_relay *relay);

	struct xcap_aliases aliases;

	/* The rest is private. */
	const struct xcap_buffer *buffer;
	XCAP_ARRAY(struct xcap_kernel_event) fetched;
	XCAP_ARRAY(struct xcap_relay_writer *) writers; /* by CPU */
	struct xcap_map handlers;			/* ids, by the hash of the name */
	struct xcap_clock_pair pairs[XCAP_RELAY_PAIRS]; /* the newest first */
	u64 start_ns;
	s64 clock_offset; /* of our time namespace */
};

/* For each CPU's queue in the kernel: a power of two that grows with the capture's buffer. */
size_t xcap_relay_queue_size(const struct xcap_start_args *args);

void xcap_relay_begin(struct xcap_relay *relay, const struct xcap_buffer *buffer);
/* Afterwards the buffer has all that happened before the call. */
void xcap_relay_pump(struct xcap_relay *relay, bool last);
/* Ends the source too. */
void xcap_relay_close(struct xcap_relay *relay);

/* These are for fetch(). A CPU's events must come nearly in order. */
void xcap_relay_add(struct xcap_relay *relay, const struct xcap_kernel_event *event);
/* The kernel has dropped `count` events after the last one added for that CPU. */
void xcap_relay_add_loss(struct xcap_relay *relay, u16 cpu, u64 count);
/* The id for a tasklet's or a handler's name, or 0. */
u32 xcap_relay_handler(struct xcap_relay *relay, const char *name);

#endif
