/* SPDX-License-Identifier: MIT */
/* Managed methods: their names, and their calls. */
#ifndef XCAP_MONO_METHODS_H
#define XCAP_MONO_METHODS_H

#include <mono/metadata/profiler.h>

#include "plugins/mono/options.h"
#include "probe/runtime.h"

struct method {
	struct xcap_runtime_function function;
	u32 epoch;    /* how many images had been unloaded when the name was last checked */
	bool hidden;  /* it is the runtime's own glue */
	bool wanted;  /* its calls are to be recorded */
	bool kept;    /* something else points to this, so it is never freed */
	char names[]; /* its own, then its module's */
};

void methods_follow(MonoProfilerHandle handle, const struct options *options);
/* May take Mono's locks. Returns NULL without memory. */
struct method *methods_get(MonoMethod *method);

#endif
