// SPDX-License-Identifier: GPL-2.0
/* Native code with probes, between two managed frames. */
void native_visit(void (*callback)(void));

static volatile int visits;

void native_visit(void (*callback)(void))
{
	callback();
	visits++;
}
