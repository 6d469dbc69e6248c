/* SPDX-License-Identifier: MIT */
/* Starting, finding and stopping captures, in the module or in a file. Errors are -errno. */
#ifndef XCAP_BUFFER_CAPTURE_H
#define XCAP_BUFFER_CAPTURE_H

#include "runtime/buffer/capture_handle.h"
#include "runtime/buffer/idle_file.h"

/* Allocates all of a command's buffer now. Otherwise most of it is allocated as writers need it. */
void xcap_capture_reserve(struct xcap_capture *capture);
/*
 * Starts a capture, in the module or in a file. It fails as XCAP_IOC_START does, or with -ENODEV if
 * `in_module` is asked for and the module is not loaded.
 */
int xcap_capture_start(struct xcap_capture *capture, const struct xcap_start_args *args,
		       bool in_module);
/* The same for a process that sees the registry through `view`, which must outlive the capture. */
int xcap_capture_start_in(struct xcap_capture *capture, const struct xcap_registry_view *view,
			  const struct xcap_start_args *args, bool in_module);
/* Opens the newest XCAP_SCOPE_USER capture, running or not. -ENOENT if there is none. */
int xcap_capture_open_user(struct xcap_capture *capture);
/* Stops recording. The buffer can still be read. */
int xcap_capture_stop(struct xcap_capture *capture);
/* Closes the handle. Any capture but one of XCAP_SCOPE_USER ends with it. */
void xcap_capture_close(struct xcap_capture *capture);

/* Makes what every CPU has written to a write-combined payload visible. */
void xcap_capture_sync(const struct xcap_capture *capture);

/*
 * A program that can't open a capture reports that in its user's registry. This copies those
 * reports into the capture, and adds the processes that have ended with their sites parked.
 */
void xcap_capture_fetch_omissions(const struct xcap_capture *capture, u32 uid);
/* Creates the calling process's idle file, before it first parks all its sites. */
void xcap_capture_announce_idle(struct xcap_idle_file *file, u32 uid);

/* Under sudo, makes `args` cover the user who ran it too. `sudo_uid` is the variable or NULL. */
void xcap_capture_cover_sudo_user(struct xcap_start_args *args, const char *sudo_uid);
/* Makes the processes that may be in the capture look at its header again. */
void xcap_capture_announce_change(const struct xcap_capture *capture);

#endif
