/* SPDX-License-Identifier: MIT */
/* The process's ELF objects, kept in a list that a signal handler can publish from. */
#ifndef XCAP_PROBE_MODULES_H
#define XCAP_PROBE_MODULES_H

#include "probe/link.h"

/* Asks the loader what is loaded now, and opens the new gates but one. Not for signal handlers. */
void xcap_modules_update(const char *argv0, const void *own_gate);
/* Maps every gate anew, as a listener has come or gone. */
void xcap_modules_map_gates(void);
void xcap_modules_unload(const void *gate);
/* The xcap_park_key() of the module that holds that gate, or 0. */
u64 xcap_modules_key(const void *gate);
/* Writes a note for each module, for a process that is joining a capture. */
void xcap_modules_publish(struct xcap_link *link);
/* Goes up before a new module is published. */
u32 xcap_modules_version(void);

#endif
