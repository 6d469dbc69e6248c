/* SPDX-License-Identifier: MIT */
/* The container: a header, then checksummed blocks. See Documentation/trace-format.md. */
#ifndef XCAP_TRACE_BLOCK_H
#define XCAP_TRACE_BLOCK_H

#include "util/bytes.h"
#include "util/error.h"

#define XCAP_FORMAT_VERSION 1
#define XCAP_FILE_HEADER_SIZE 16
#define XCAP_BLOCK_HEADER_SIZE 20
#define XCAP_END_BLOCK_SIZE (XCAP_BLOCK_HEADER_SIZE + sizeof(u64))
#define XCAP_BLOCK_MAX (256U << 20)
/* A block unpacks to at most this many times its size, so a small file is quick to read. */
#define XCAP_BLOCK_RATIO_MAX 256

enum xcap_file_kind {
	XCAP_FILE_TRACE = 1,
	XCAP_FILE_HEAP = 2, /* its blocks are in heap/format.h */
};

enum xcap_block_type {
	XCAP_BLOCK_SETUP = 1,
	XCAP_BLOCK_NAMES = 2,
	XCAP_BLOCK_SLICE = 3,
	XCAP_BLOCK_CHECKPOINT = 4,
	XCAP_BLOCK_SUMMARY = 5,
	XCAP_BLOCK_INDEX = 6,
	XCAP_BLOCK_END = 7, /* holds the index's offset */
	XCAP_BLOCK_TYPES,
};

struct xcap_block_writer {
	int fd;
	int err; /* the first failure, after which nothing is written */
	u64 offset;
	struct xcap_bytes stored;
	struct ZSTD_CCtx_s *zstd;
};

void xcap_block_writer_init(struct xcap_block_writer *writer, int fd, enum xcap_file_kind kind);
/* For a file whose header is written already. */
void xcap_block_writer_resume(struct xcap_block_writer *writer, int fd);
void xcap_block_write(struct xcap_block_writer *writer, enum xcap_block_type type,
		      const struct xcap_bytes *content);
/* For content whose last `noise` bytes would take long to compress, for little gain. */
void xcap_block_write_noisy(struct xcap_block_writer *writer, enum xcap_block_type type,
			    const struct xcap_bytes *content, size_t noise);
void xcap_block_write_end(struct xcap_block_writer *writer, u64 index_offset);
void xcap_block_writer_free(struct xcap_block_writer *writer);

struct xcap_block {
	u64 offset;
	u64 next;
	u32 type;
	u32 size;
	u32 flags;
	u32 crc;
};

struct xcap_block_reader {
	int fd;
	u64 size;
	u64 wasted; /* bytes read for blocks that then failed their checksum */
	struct xcap_bytes stored;
	struct xcap_bytes content;
	struct ZSTD_DCtx_s *zstd;
};

/* "-" is standard input. What can't seek is first copied to a temporary file. */
int xcap_block_reader_open(struct xcap_block_reader *reader, const char *path,
			   enum xcap_file_kind kind, struct xcap_error *error);
/* Likewise from a descriptor, which stays open. Messages call it `name`. */
int xcap_block_reader_open_fd(struct xcap_block_reader *reader, int fd, const char *name,
			      enum xcap_file_kind kind, struct xcap_error *error);
/* Whether a whole block with the right checksum lies at `offset`. */
bool xcap_block_check(struct xcap_block_reader *reader, u64 offset, struct xcap_block *block);
/* Finds the first such block at or after `offset`. */
bool xcap_block_find(struct xcap_block_reader *reader, u64 offset, struct xcap_block *block);
/* The content of the block that was last checked or found; `bad` if it does not unpack. */
struct xcap_input xcap_block_content(struct xcap_block_reader *reader,
				     const struct xcap_block *block);
/* Where the file's last block says that the index is, or 0. */
u64 xcap_block_index_offset(struct xcap_block_reader *reader);
void xcap_block_reader_close(struct xcap_block_reader *reader);

#endif
