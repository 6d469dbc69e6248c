/* SPDX-License-Identifier: MIT */
/*
 * Which sites are parked, and for whom: for one capture, which lists them, or all of
 * them while the process is idle. A process feeds no other capture until they are
 * all back, so a trace never lacks a call that it does not account for.
 */
#ifndef XCAP_PROBE_PARK_H
#define XCAP_PROBE_PARK_H

#include <xcap/xcap.h>

#include "probe/writer.h"

/* These are for the slow path, and never wait. */

/* Restores what was not parked for that link. False if another thread is still at it. */
bool xcap_park_settle(const struct xcap_link *link);
/* Before the writer seals its chunk: holds it against the budget. */
void xcap_park_review(struct xcap_writer *writer);
/* Once it has a new one: parks what has been listed since, and says how far it has got. */
void xcap_park_serve(struct xcap_writer *writer, u64 sp);

/* These may wait for another thread. */

void xcap_park_load(void *gate);
void xcap_park_unload(const void *gate);
/* Parks every site, unless they are `wanted` or a capture covers the process: then none. */
XCAP_API void xcap_private_park(bool wanted);
/* For a caller that has just started a capture, and whose next call belongs in it. */
void xcap_park_wake(void);

#endif
