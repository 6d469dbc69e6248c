/* SPDX-License-Identifier: MIT */
/* The code that a running process has mapped, seen from outside. */
#ifndef XCAP_CAPTURE_LIVE_CODE_H
#define XCAP_CAPTURE_LIVE_CODE_H

#include "util/array.h"

struct xcap_code_range {
	u64 start;
	u64 end;
	u64 offset; /* in the file */
	int fd;
};

struct xcap_live_code {
	XCAP_ARRAY(struct xcap_code_range) probed; /* of the files that xcap-cc has linked */
	bool incomplete; /* a file could not be opened, and may be one of those */
	bool has_libxcap;
	bool watches; /* it has mapped a control page */
};

/* Returns 0 or -errno. */
int xcap_live_code_read(struct xcap_live_code *code, u32 pid);
void xcap_live_code_free(struct xcap_live_code *code);

/*
 * Restores the sites that an ended capture has left parked. It takes the right to
 * debug the process. One with the agent is left alone, as the agent sees to it.
 */
void xcap_live_code_unpark(u32 pid);

#endif
