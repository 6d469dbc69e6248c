/* SPDX-License-Identifier: MIT */
/* When a heap shot is taken: at a client's request, or after every Nth major collection. */
#ifndef XCAP_MONO_SHOTS_H
#define XCAP_MONO_SHOTS_H

#include <mono/metadata/profiler.h>
#include <xcap/plugin.h>

#include "plugins/mono/options.h"

void shots_prepare(MonoProfilerHandle handle, const struct options *options);
/* The plug-in's request(). */
int shots_request(void *state, const struct xcap_request *request);

/* The rest is for the thread that collects. `whole` unless it goes on from an earlier pause. */
void shots_major_begins(bool whole);
void shots_major_ends(void);
bool shots_due(void);
void shots_take(u64 stopped_at_ns);
/* Once the world runs again. */
void shots_pause_ends(void);

#endif
