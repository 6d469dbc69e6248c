/* SPDX-License-Identifier: MIT */
/* Where each object was allocated, followed as the collector moves it. */
#ifndef XCAP_MONO_SITES_H
#define XCAP_MONO_SITES_H

#include <mono/metadata/profiler.h>

#include "heap/writer.h"

void sites_follow(MonoProfilerHandle handle);
/* The object's site, or 0. It is written at its first use in the shot of that serial. */
u32 sites_write(struct xcap_heap_writer *writer, u32 shot, const MonoObject *object);

#endif
