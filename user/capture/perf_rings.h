/* SPDX-License-Identifier: MIT */
/* The perf events that report switches, and the ring that each CPU's write to. */
#ifndef XCAP_CAPTURE_PERF_RINGS_H
#define XCAP_CAPTURE_PERF_RINGS_H

#include <linux/perf_event.h>

#include "capture/kernel_event.h"
#include "util/array.h"

/* What the kernel has said, whatever its type. */
struct xcap_perf_record {
	u64 ns;
	u32 type; /* PERF_RECORD_SWITCH, _FORK, _COMM, _EXIT or _LOST */
	u16 misc;
	u16 cpu;
	struct xcap_kernel_task task; /* only a COMM has the name */
	u64 value;		      /* the parent of a FORK, or how many were LOST */
	size_t order;
};

struct xcap_perf_ring {
	XCAP_ARRAY(int) fds; /* the first one's own; the others write to it */
	struct perf_event_mmap_page *page;
	u64 lost; /* as far as it has been told */
};

struct xcap_perf_rings {
	XCAP_ARRAY(struct xcap_perf_ring) cpus;
	XCAP_ARRAY(struct xcap_perf_record) records; /* of the last read, in order of time */
	size_t size;
	bool counts_lost;
};

/*
 * With `commands`, they cover the caller's later descendants from their exec on; else
 * nobody yet. A ring is of `size`, or as near as the limits on locked memory allow.
 */
int xcap_perf_rings_open(struct xcap_perf_rings *rings, size_t size, bool commands);
/* Also covers that thread, and the threads that it creates. */
int xcap_perf_rings_watch(struct xcap_perf_rings *rings, u32 tid);
/* The `last` read also asks for the losses that no record has told of yet. */
void xcap_perf_rings_read(struct xcap_perf_rings *rings, bool last);
void xcap_perf_rings_close(struct xcap_perf_rings *rings);

#endif
