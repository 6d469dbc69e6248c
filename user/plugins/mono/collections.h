/* SPDX-License-Identifier: MIT */
/* The garbage collector's pauses, as calls of the thread that collects. */
#ifndef XCAP_MONO_COLLECTIONS_H
#define XCAP_MONO_COLLECTIONS_H

#include <mono/metadata/profiler.h>

void collections_follow(MonoProfilerHandle handle);

#endif
