/* SPDX-License-Identifier: MIT */
/* Writes a trace of a capture that has no collector, and leaves the capture as it is. */
#ifndef XCAP_CAPTURE_DUMP_H
#define XCAP_CAPTURE_DUMP_H

#include "capture/recorder.h"

struct xcap_dump {
	const struct xcap_capture *capture;
	const struct xcap_buffer *snapshot; /* if set, this copy of the capture's ring is written */
	const struct xcap_debug_dirs *debug_dirs;
	int fd;
	struct xcap_summary summary; /* of what was written; the caller frees it */
};

/* Returns 0 or -errno. */
int xcap_dump_write(struct xcap_dump *dump);

#endif
