/* SPDX-License-Identifier: MIT */
/* Writes a trace strictly forwards. The first failure stays in `blocks.err`. */
#ifndef XCAP_TRACE_WRITER_H
#define XCAP_TRACE_WRITER_H

#include "trace/block.h"
#include "trace/names.h"
#include "trace/summary.h"

struct xcap_trace_writer {
	struct xcap_block_writer blocks;
	const struct xcap_names *names;
	struct xcap_names_mark names_written;
	struct xcap_bytes content;
	struct xcap_bytes index;
};

void xcap_trace_writer_init(struct xcap_trace_writer *writer, int fd,
			    const struct xcap_setup *setup, const struct xcap_names *names);
/* Each first writes the names that are new. */
void xcap_trace_write_slice(struct xcap_trace_writer *writer, const struct xcap_slice *slice);
void xcap_trace_write_checkpoint(struct xcap_trace_writer *writer, u64 time,
				 const struct xcap_bytes *state);
/* Ends the file, and frees the writer. Returns 0 or -errno. */
int xcap_trace_writer_finish(struct xcap_trace_writer *writer, const struct xcap_summary *summary);
/* In place of finishing: leaves the file cut short. */
void xcap_trace_writer_free(struct xcap_trace_writer *writer);

#endif
