/* SPDX-License-Identifier: MIT */
/* Work that the agent's thread does between clients, such as watching the control pages. */
#ifndef XCAP_AGENT_DUTY_H
#define XCAP_AGENT_DUTY_H

#include "util/base.h"

/* Any member may be NULL. No two calls overlap, and none is made across a fork(). */
struct xcap_duty {
	/*
	 * Runs on the agent's thread each time that it wakes, also in a child of
	 * fork(). Returns for how many milliseconds at most it may then sleep.
	 */
	u32 (*tick)(void);
	/*
	 * The set of plug-ins that want function entry or exit is no longer empty, or
	 * has become so. Runs before the attach is answered, or main() begins.
	 */
	void (*calls_wanted)(bool wanted);
};

/* Call it from a constructor with a priority, which runs before the agent starts. */
void xcap_duty_add(const struct xcap_duty *duty);

#endif
