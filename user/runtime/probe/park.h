/* SPDX-License-Identifier: MIT */
/*
 * Decides which probe sites are parked, that is, switched off in the code. Either the sites that
 * one capture lists are parked, or all of them while the process is idle. A process feeds no other
 * capture until they are all restored, and reports an omission to a capture that began before then.
 *
 * The lower modules do the work: park_search asks for functions to be parked, sites finds and
 * switches a function's sites, and code_pages makes the code writable. park_state.h explains the
 * state.
 */
#ifndef XCAP_PROBE_PARK_H
#define XCAP_PROBE_PARK_H

#include <xcap/xcap.h>

#include "runtime/probe/budget.h"
#include "runtime/probe/link.h"
#include "runtime/probe/window.h"

/* These are for the slow path, and never wait. */

/*
 * Restores the sites that were parked for anything but that link's capture. Returns false if
 * another thread is still restoring them. The caller must then drop its event.
 */
bool xcap_park_settle(const struct xcap_link *link);
/* Call it after opening a chunk. It applies the list's new requests, and records how many. */
void xcap_park_serve(struct xcap_window *window, struct xcap_budget *budget, u64 sp);

/* These may wait for another thread. */

/*
 * The ELF object that holds this gate has been loaded, or is about to be unloaded. `link` is the
 * process's, and may be NULL unless xcap_park_in_use().
 */
void xcap_park_load(void *gate, const struct xcap_link *link);
void xcap_park_unload(const void *gate);
/* Parks every site, unless they are `wanted` or `link` has a capture: then it restores them. */
void xcap_park_update(const struct xcap_link *link, u32 generation, bool wanted);

/* Whether any site may be parked. */
bool xcap_park_in_use(void);
/* Whether xcap_park_update() has dealt with that generation of the control pages. */
bool xcap_park_is_up_to_date(u32 generation);

#endif
