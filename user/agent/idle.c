// SPDX-License-Identifier: MIT
#include "agent/idle.h"
#include "probe/park.h"

/* A control page can't be waited on, so this is how late a bare ioctl is noticed. */
#define LOOK_MS 10

static bool plugins_listen;

void xcap_idle_begin(void)
{
	static bool begun;

	/* Finding every site takes 5 ms for each MiB of code, and is left to the agent's thread. */
	xcap_private_park(plugins_listen || !begun);
	begun = true;
}

u32 xcap_idle_tend(void)
{
	xcap_private_park(plugins_listen);
	return LOOK_MS;
}

void xcap_idle_want_calls(bool wanted)
{
	plugins_listen = wanted;
	xcap_private_park(wanted);
}
