/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_CHUNK_H
#define _XCAP_CHUNK_H

#include "buffer.h"

int xcap_chunk_claim(const struct xcap_buffer *buffer, u64 now);
void xcap_chunk_open(const struct xcap_buffer *buffer, u32 index, u64 writer, u64 sequence,
		     u64 now);
void xcap_chunk_seal(const struct xcap_buffer *buffer, u32 index, u32 slots, u32 events,
		     u64 end_time);

static inline struct xcap_record *xcap_chunk_records(const struct xcap_buffer *buffer, u32 index)
{
	return buffer->payload.base + (size_t)index * buffer->geometry.chunk_size;
}

#endif /* _XCAP_CHUNK_H */
