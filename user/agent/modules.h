/* SPDX-License-Identifier: MIT */
/* Module load and unload. */
#ifndef XCAP_AGENT_MODULES_H
#define XCAP_AGENT_MODULES_H

#include "agent/roster.h"

extern struct xcap_roster xcap_modules;

/* Asks the loader what is there, and tells of what has changed. */
void xcap_modules_survey(u32 flags, u32 wait_ms);

#endif
