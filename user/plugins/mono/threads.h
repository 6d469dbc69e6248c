/* SPDX-License-Identifier: MIT */
/* The threads that Mono knows, which are those that a collection stops. */
#ifndef XCAP_MONO_THREADS_H
#define XCAP_MONO_THREADS_H

#include <mono/metadata/profiler.h>

#include "util/base.h"

void threads_follow(MonoProfilerHandle handle);
/* From Mono's id, which is the pthread_t. Returns 0 if the thread is unknown. */
u32 threads_tid(uintptr_t thread);
/* Both tell the capture, from the thread that collects. */
void threads_stopped(u64 asked_ns);
void threads_restarted(void);

#endif
