/* SPDX-License-Identifier: MIT */
/* Searches a thread's full chunks for functions to park, and adds them to the capture's list. */
#ifndef XCAP_PROBE_PARK_SEARCH_H
#define XCAP_PROBE_PARK_SEARCH_H

#include "runtime/probe/budget.h"
#include "runtime/probe/window.h"

/*
 * Call it before sealing a chunk. If the thread is over its budget, it lists the hot functions. It
 * never waits.
 */
void xcap_park_search(const struct xcap_window *window, struct xcap_budget *budget);

#endif
