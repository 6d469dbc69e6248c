/* SPDX-License-Identifier: MIT */
/* An open capture. capture.h has its operations, and file_capture.h implements some of them. */
#ifndef XCAP_BUFFER_CAPTURE_HANDLE_H
#define XCAP_BUFFER_CAPTURE_HANDLE_H

#include "runtime/buffer/buffer.h"

struct xcap_registry_view;

struct xcap_capture {
	struct xcap_buffer buffer;
	/* The device or the file. Closing it ends any capture but one of XCAP_SCOPE_USER. */
	int fd;
	u32 scope;
	/* For xcap_file_memory_reserve_step(). Each is 0 if it has nothing to do. */
	u32 notes_left;			       /* bytes */
	u64 reserved;			       /* the offset of the next chunks to allocate */
	const struct xcap_registry_view *view; /* where it is listed; NULL for our own /dev/shm */
};

#endif
