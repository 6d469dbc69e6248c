/* SPDX-License-Identifier: MIT */
/* Thread start and exit. */
#ifndef XCAP_AGENT_THREADS_H
#define XCAP_AGENT_THREADS_H

#include "agent/roster.h"

extern struct xcap_roster xcap_threads;

/* Tells of the threads that did not come or go through the hook. */
void xcap_threads_survey(bool for_newcomer);
/* How many the process has, a first one that has ended included. 0 if /proc does not say. */
u32 xcap_threads_count(void);
void xcap_threads_forked(void);

#endif
