/* SPDX-License-Identifier: MIT */
/* What the module does for its captures, done in user space for those in a file. */
#ifndef XCAP_CONTROL_FILE_CAPTURE_H
#define XCAP_CONTROL_FILE_CAPTURE_H

#include "control/capture.h"

int xcap_file_capture_start(struct xcap_capture *capture, const struct xcap_start_args *args);
/* Zeroes the payload's pages, as otherwise the writer that first touches each would. */
void xcap_file_capture_prefault(const struct xcap_capture *capture);
int xcap_file_capture_open_user(struct xcap_capture *capture);
void xcap_file_capture_stop(struct xcap_capture *capture);
void xcap_file_capture_remove(struct xcap_capture *capture);

#endif
