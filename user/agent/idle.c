// SPDX-License-Identifier: MIT
/* Keeps every site parked while no capture or plug-in wants calls. */
#include "agent/duty.h"
#include "probe/park.h"

/* A control page can't be waited on, so this is how late a bare ioctl is noticed. */
#define LOOK_MS 10

static bool plugins_listen;

static u32 tick(void)
{
	xcap_private_park(plugins_listen);
	return LOOK_MS;
}

static void calls_wanted(bool wanted)
{
	plugins_listen = wanted;
	xcap_private_park(wanted);
}

static __attribute__((constructor(101))) void add_duty(void)
{
	static const struct xcap_duty duty = { tick, calls_wanted };

	xcap_duty_add(&duty);
}
