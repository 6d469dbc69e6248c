/* SPDX-License-Identifier: MIT */
/* Function entry and exit, from the probes' slow path. */
#ifndef XCAP_AGENT_CALLS_H
#define XCAP_AGENT_CALLS_H

#include "util/base.h"

void xcap_calls_listen(bool listen);

#endif
