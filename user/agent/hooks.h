/* SPDX-License-Identifier: MIT */
/*
 * The functions that the agent stands in for. Where it is preloaded, the loader
 * binds their callers to it. Elsewhere xcap_hooks_patch() does, when first needed.
 */
#ifndef XCAP_AGENT_HOOKS_H
#define XCAP_AGENT_HOOKS_H

#include "util/base.h"

struct xcap_hook {
	const char *name;
	void *replacement;
	void *real;
	u64 events; /* those that need it */
} __attribute__((aligned(64)));

/* Declares `hook_NAME`, which the caller goes on to define, and exports it as NAME. */
#define HOOK(events, type, name, ...)                                                      \
	static type hook_##name(__VA_ARGS__);                                              \
	static struct xcap_hook entry_##name                                               \
		__attribute__((section("xcap_hooks"), used)) = { #name, hook_##name, NULL, \
								 events };                 \
	extern typeof(hook_##name) export_##name __asm__(#name)                            \
		__attribute__((alias("hook_" #name), visibility("default")));              \
	static type hook_##name(__VA_ARGS__)

/* The function that the program would have called. */
#define REAL(name)                                                 \
	((typeof(&hook_##name))(load_acquire(entry_##name.real) ?: \
								  xcap_hook_resolve(&entry_##name)))

/* Allocates nothing for libc's functions. Aborts if nothing defines the name. */
void *xcap_hook_resolve(struct xcap_hook *hook);
void xcap_hooks_init(void);
/* Patches the hooks that `events` need, for good. Returns 0 or -errno. */
int xcap_hooks_patch(u64 events);

#endif
