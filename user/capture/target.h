/* SPDX-License-Identifier: MIT */
/* A running process that is to be recorded, perhaps another user's or in a container. */
#ifndef XCAP_CAPTURE_TARGET_H
#define XCAP_CAPTURE_TARGET_H

#include "capture/binaries.h"
#include "util/error.h"

struct xcap_target {
	struct xcap_owner owner; /* by our ids, not its own */
	u64 start_time;
	bool sees_device;
};

/*
 * Checks that it has probes and is in no other command's or pid's capture. From then
 * on, captures in files are made in its registry.
 */
int xcap_target_open(struct xcap_target *target, u32 pid, struct xcap_error *error);
bool xcap_target_lives(const struct xcap_target *target);

#endif
