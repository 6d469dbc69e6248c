/* SPDX-License-Identifier: MIT */
/*
 * runtime/buffer is the user-space side of the memory that a capture's writers and its collector
 * share. <linux/xcap.h> lays that memory out, and Documentation/ioctl-abi.md explains it. Both
 * libxcap and the tools link this folder. Other processes can write anything to that memory, so no
 * index from it is used unchecked.
 *
 * Each module uses only those above it:
 *
 *   buffer           this file: one process's mapping of a capture, in the module or in a file
 *   clock_log        a capture's time, also across a suspend
 *   omission         reports that a capture lacks some of a process's calls
 *   chunk            claiming and sealing chunks
 *   note, note_sweep the names that records refer to; keeping room for them in a ring
 *   fetch_table      the arguments and results that are to be recorded
 *   park_list        the list of code whose probes are to be switched off
 *   filter_list      the patterns of --only and --skip, for a capture with no collector
 *   registry         a user's list of the captures that lie in files
 *   idle_file        the sign that a process leaves if it dies with its sites parked
 *   snapshot         copies of a ring
 *   capture_handle, file_memory, file_capture, capture
 *                    starting, finding and stopping captures
 *   feed             which capture a process should write to
 */
#ifndef XCAP_BUFFER_BUFFER_H
#define XCAP_BUFFER_BUFFER_H

#include <linux/xcap.h>

#include "runtime/base/base.h"

/* The header and the payload are shared. The rest is a private copy that nobody else can spoil. */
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
/*
 * For a writer that is short of address space: maps only the first chunks. That works if a
 * collector drains the buffer, as writers take the lowest free chunk. Else it returns -ENOMEM.
 */
int xcap_buffer_map_file_part(struct xcap_buffer *buffer, int fd);
void xcap_buffer_unmap(struct xcap_buffer *buffer);
/* Lets go of the capture, but leaves memory in its place for a probe that is still writing. */
void xcap_buffer_detach(const struct xcap_buffer *buffer);

/* Opens the device and selects a capture. Returns the descriptor or -errno: ESRCH for none. */
int xcap_device_select(struct xcap_select_args *selected, u32 flags);

/*
 * Maps the pages of that part in one call. A command's buffer is allocated as it is needed, and so
 * this returns false if /dev/shm has no room for them.
 */
bool xcap_buffer_populate(const struct xcap_buffer *buffer, const void *at, size_t size);
/*
 * A table lies in chunks that are never opened, and the header holds the number of the first, plus
 * 1. This takes unused chunks for one, and returns that number, or 0 if too few are left.
 */
u32 xcap_buffer_reserve_table(const struct xcap_buffer *buffer, size_t size);
/* Returns NULL if there is none. Any process can write to the header, so the number is checked. */
void *xcap_buffer_table(const struct xcap_buffer *buffer, u32 number, size_t size);

static inline bool xcap_buffer_running(const struct xcap_buffer *buffer)
{
	return !load_acquire(buffer->header->stop.ticks);
}

static inline bool xcap_buffer_stops_when_full(const struct xcap_buffer *buffer)
{
	return !(buffer->flags & (XCAP_START_RING | XCAP_START_DRAIN));
}

/* A drained buffer needs none, as its first chunks are used over and over. */
static inline bool xcap_buffer_wants_huge_pages(const struct xcap_buffer *buffer)
{
	return !(buffer->flags & XCAP_START_DRAIN);
}

static inline bool xcap_buffer_write_combined(const struct xcap_buffer *buffer)
{
	return !(buffer->flags & XCAP_START_CACHED);
}

/* The bitmap of the chunks that the collector has handed back. */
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

/* Of a capture's file, which holds the ledger and then the payload. */
static inline u64 xcap_geometry_size(const struct xcap_geometry *geometry)
{
	return geometry->ledger_size + geometry->payload_size;
}

/* How many records the whole buffer holds. */
static inline u64 xcap_buffer_slots(const struct xcap_buffer *buffer)
{
	return buffer->geometry.payload_size / sizeof(struct xcap_record);
}

/* A number that no other process or writer of this capture has. */
static inline u32 xcap_buffer_new_serial(const struct xcap_buffer *buffer)
{
	return fetch_add(buffer->header->last_serial, 1) + 1;
}

#endif
