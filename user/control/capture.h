/* SPDX-License-Identifier: MIT */
/* Starting, finding and stopping captures, in the module or in a file. Errors are -errno. */
#ifndef XCAP_CONTROL_CAPTURE_H
#define XCAP_CONTROL_CAPTURE_H

#include "control/buffer.h"

struct xcap_capture {
	struct xcap_buffer buffer;
	int fd; /* the device or the file; a scoped capture lasts as long as it is open */
	u32 scope;
};

/* Gets now what memory a drained buffer would get as writers need it, so that they need not. */
void xcap_capture_reserve(const struct xcap_capture *capture);
/* -ENODEV if `in_module` is asked for and the module is not loaded. Else as XCAP_IOC_START. */
int xcap_capture_start(struct xcap_capture *capture, const struct xcap_start_args *args,
		       bool in_module);
/* Opens the newest XCAP_SCOPE_USER capture, running or not. -ENOENT if there is none. */
int xcap_capture_open_user(struct xcap_capture *capture);
int xcap_capture_stop(struct xcap_capture *capture);
/* Also ends a capture that is not of XCAP_SCOPE_USER. */
void xcap_capture_close(struct xcap_capture *capture);

/* Makes what every CPU has written to a write-combined payload visible. */
void xcap_capture_sync(const struct xcap_capture *capture);

/* Under sudo, makes `args` cover the user who ran it too. `sudo_uid` is the variable or NULL. */
void xcap_capture_cover_sudo_user(struct xcap_start_args *args, const char *sudo_uid);

#endif
