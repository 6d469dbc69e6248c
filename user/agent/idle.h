/* SPDX-License-Identifier: MIT */
/* Keeps every site parked while no capture or plug-in wants calls. Needs the agent's lock. */
#ifndef XCAP_AGENT_IDLE_H
#define XCAP_AGENT_IDLE_H

#include "util/base.h"

/* Looks for a capture now, which opens descriptors, so that a new thread need not. */
void xcap_idle_begin(void);
/* Looks at the control pages. Returns for how many milliseconds the agent may then sleep. */
u32 xcap_idle_tend(void);
/* Whether any plug-in wants function entry or exit. */
void xcap_idle_want_calls(bool wanted);

#endif
