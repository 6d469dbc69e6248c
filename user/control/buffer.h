/* SPDX-License-Identifier: MIT */
/* One process's mapping of a capture's memory, whether the module or a file holds it. */
#ifndef XCAP_CONTROL_BUFFER_H
#define XCAP_CONTROL_BUFFER_H

#include <linux/xcap.h>

#include "util/base.h"

/* All but the pointers' targets is a private copy, which no other process can spoil. */
struct xcap_buffer {
	struct xcap_header *header; /* NULL if nothing is mapped */
	char *payload;
	struct xcap_geometry geometry;
	u64 id;
	u32 flags; /* XCAP_START_* */
	enum xcap_clock clock;
	bool in_module;
};

/* These return -EPROTO for another layout than ours, and -EINVAL for what is no capture. */
int xcap_buffer_map_file(struct xcap_buffer *buffer, int fd);
int xcap_buffer_map_device(struct xcap_buffer *buffer, int fd,
			   const struct xcap_select_args *selected);
void xcap_buffer_unmap(struct xcap_buffer *buffer);
/* Lets go of the capture, but leaves memory in its place for a probe that is still writing. */
void xcap_buffer_detach(const struct xcap_buffer *buffer);

/* Opens the device and selects a capture. Returns the descriptor or -errno. */
int xcap_device_select(struct xcap_select_args *selected, u32 flags);

static inline bool xcap_buffer_running(const struct xcap_buffer *buffer)
{
	return !load_acquire(buffer->header->stop.ticks);
}

static inline bool xcap_buffer_stops_when_full(const struct xcap_buffer *buffer)
{
	return !(buffer->flags & (XCAP_START_RING | XCAP_START_DRAIN));
}

static inline bool xcap_buffer_write_combined(const struct xcap_buffer *buffer)
{
	return !(buffer->flags & XCAP_START_CACHED);
}

static inline u64 *xcap_buffer_recycled(const struct xcap_buffer *buffer)
{
	return (u64 *)((char *)buffer->header + buffer->geometry.recycled_offset);
}

static inline struct xcap_chunk *xcap_buffer_chunk(const struct xcap_buffer *buffer, u32 index)
{
	return (struct xcap_chunk *)((char *)buffer->header + buffer->geometry.chunks_offset) +
	       index;
}

static inline struct xcap_record *xcap_buffer_records(const struct xcap_buffer *buffer, u32 index)
{
	return (struct xcap_record *)(buffer->payload + (u64)index * buffer->geometry.chunk_size);
}

static inline u32 xcap_buffer_chunk_slots(const struct xcap_buffer *buffer)
{
	return buffer->geometry.chunk_size / sizeof(struct xcap_record);
}

static inline u32 xcap_buffer_new_serial(const struct xcap_buffer *buffer)
{
	return fetch_add(buffer->header->last_serial, 1) + 1;
}

#endif
