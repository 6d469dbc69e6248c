/* SPDX-License-Identifier: MIT */
/* The roots of a collection, and what each lies in. All but the first run with the world stopped. */
#ifndef XCAP_MONO_ROOTS_H
#define XCAP_MONO_ROOTS_H

#include <mono/metadata/profiler.h>

#include "heap/writer.h"

void roots_follow(MonoProfilerHandle handle);
/* Keeps those that Mono reports from now on, and forgets earlier ones. */
void roots_gather(void);
/* Returns false if some are missing. */
bool roots_write(struct xcap_heap_writer *writer);
void roots_forget(void);

#endif
