// SPDX-License-Identifier: MIT
/* libmono-profiler-xcap.so, which `mono --profile=xcap` loads. See Documentation/mono.md. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "plugins/mono/collections.h"
#include "plugins/mono/methods.h"
#include "plugins/mono/shots.h"
#include "plugins/mono/threads.h"

XCAP_API void mono_profiler_init_xcap(const char *description);

static const struct xcap_plugin plugin = {
	.size = sizeof(plugin),
	.abi = XCAP_PLUGIN_ABI,
	.name = "mono",
	.flags = XCAP_PLUGIN_SINGLE,
	.request = shots_request,
};

void mono_profiler_init_xcap(const char *description)
{
	static struct options options;
	static MonoProfilerHandle handle;
	int err;

	if (handle)
		options_refuse("--profile=xcap is given twice, perhaps once in MONO_ENV_OPTIONS");
	options_parse(&options, description);
	handle = mono_profiler_create(NULL);
	shots_prepare(handle, &options);
	threads_follow(handle);
	collections_follow(handle);
	methods_follow(handle, &options);

	err = xcap_plugin_register(&plugin, NULL, 0);
	/* EPERM is XCAP_DISABLE, or a setuid program. */
	if (err && err != -EPERM)
		fprintf(stderr, "xcap: no agent, so `xcapctl heap shot` will not work: %s\n",
			strerror(-err));
}
