// SPDX-License-Identifier: GPL-2.0
/* What a user builds against an installed xcap: 7 calls of step(), and a comment. */
#include <xcap/xcap.h>

static volatile int steps;

static __attribute__((noinline)) void step(void)
{
	steps++;
}

int main(void)
{
	while (steps < 7)
		step();
	return xcap_comment(1, "installed");
}
