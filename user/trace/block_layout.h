/* SPDX-License-Identifier: MIT */
/* The container's fixed parts, which are little-endian as x86-64 is. */
#ifndef XCAP_TRACE_BLOCK_LAYOUT_H
#define XCAP_TRACE_BLOCK_LAYOUT_H

#include <zlib.h>

#include "trace/block.h"

/* As in PNG, the last four bytes show whether a transfer has treated the file as text. */
#define FILE_MAGIC "XCAP\r\n\x1a\n"
#define BLOCK_MAGIC "\xb1xcb"
#define BLOCK_ZSTD 1

struct file_header {
	char magic[8];
	u32 version;
	u32 kind;
};

struct block_header {
	char magic[4];
	u16 type;
	u16 flags;
	u32 stored_size;
	u32 size;
	u32 crc;
};

_Static_assert(sizeof(struct file_header) == XCAP_FILE_HEADER_SIZE, "no padding");
_Static_assert(sizeof(struct block_header) == XCAP_BLOCK_HEADER_SIZE, "no padding");

static inline u32 block_crc(const struct block_header *header, const u8 *stored)
{
	return crc32(crc32(0, (const u8 *)header, offsetof(struct block_header, crc)), stored,
		     header->stored_size);
}

#endif
