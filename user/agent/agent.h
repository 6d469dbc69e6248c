/* SPDX-License-Identifier: MIT */
/* The agent's thread and its lock. */
#ifndef XCAP_AGENT_AGENT_H
#define XCAP_AGENT_AGENT_H

#include <pthread.h>

#include "util/base.h"

#define XCAP_WAIT_FOREVER UINT32_MAX
/* How long a plug-in that is stuck may hold up fork(), exit() or another plug-in. */
#define XCAP_PATIENCE_MS 1000

/* Has the agent's thread look around now. Safe in signal handlers, and keeps errno. */
void xcap_agent_wake(void);
int xcap_agent_tid(void);
bool xcap_mutex_lock_within(pthread_mutex_t *mutex, u32 wait_ms);

/* Loads what XCAP_PLUGINS lists. */
void xcap_startup_load(void);

#endif
