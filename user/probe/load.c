// SPDX-License-Identifier: MIT
/* What happens when libxcap, or an object with probes, is loaded and unloaded. */
#include <errno.h>
#include <unistd.h>

#include "probe/modules.h"
#include "probe/park.h"
#include "probe/process.h"
#include "probe/stub_abi.h"
#include "probe/thread.h"
#include "probe/transfer.h"

/* The loader runs one constructor at a time, and a stub's may come before the library's. */
static void init_once(const void *gate, char **argv, char **envp)
{
	static bool tried;

	if (tried)
		return;
	tried = true;
	if (!xcap_process_init(environ ?: envp))
		return;
	xcap_thread_init();
	xcap_transfer_init();
	xcap_modules_update(argv ? argv[0] : NULL, gate);
	WRITE_ONCE(xcap_idle_generation, xcap_generation() - 1);
	store_release(xcap_process.enabled, true);
}

void xcap_stub_load(void *gate, char **argv, char **envp)
{
	int saved_errno = errno;

	init_once(gate, argv, envp);
	if (xcap_process.enabled && gate) {
		xcap_modules_update(NULL, gate);
		xcap_process_map_gate(gate);
		xcap_park_load(gate);
	}
	errno = saved_errno;
}

/*
 * This also runs at exit, while other threads may still be in the object. So its
 * names stay good until another module takes its addresses.
 */
void xcap_stub_unload(void *gate)
{
	xcap_modules_unload(gate);
	if (xcap_process.enabled)
		xcap_park_unload(gate);
}

static __attribute__((constructor(101))) void on_load(int argc, char **argv, char **envp)
{
	xcap_stub_load(NULL, argv, envp);
}

static __attribute__((destructor(101))) void on_unload(void)
{
	if (xcap_process.enabled)
		xcap_thread_process_ends();
}
