// SPDX-License-Identifier: MIT
#include "agent/duty.h"
#include "agent/agent.h"

#define DUTIES_MAX 4

static const struct xcap_duty *duties[DUTIES_MAX];
static int count;

void xcap_duty_add(const struct xcap_duty *duty)
{
	if (count < DUTIES_MAX)
		duties[count++] = duty;
}

u32 xcap_duties_tick(void)
{
	u32 sleep_ms = XCAP_WAIT_FOREVER;

	for (int i = 0; i < count; i++) {
		if (duties[i]->tick)
			sleep_ms = min(sleep_ms, duties[i]->tick());
	}
	return sleep_ms;
}

void xcap_duties_calls_wanted(bool wanted)
{
	for (int i = 0; i < count; i++) {
		if (duties[i]->calls_wanted)
			duties[i]->calls_wanted(wanted);
	}
}
