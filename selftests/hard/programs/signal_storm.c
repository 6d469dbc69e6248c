// SPDX-License-Identifier: GPL-2.0
/*
 * Signals that land anywhere, and so mostly inside a probe. Some handlers fill several chunks.
 *
 * calls: main>busy=2 main>last=1
 * unfinished: busy=0 outer=0 inner=0 handler=0 filler=0
 */
#include "hard.h"

#define SIGNALS 100
#define FLOOD 5000

static char other_stack[64 << 10];
static volatile long handled, filled;

LEAF(inner)
LEAF(filler)
LEAF(last)

static CALLED void handler(int number)
{
	REPEAT(handled % 20 ? 1 : FLOOD)
	{
		filler();
		filled++;
	}
	handled++;
}

static CALLED void outer(void)
{
	inner();
	WORK();
}

static CALLED long busy(void)
{
	long calls = 0;

	REPEAT(SIGNALS)
	{
		long before = handled;

		alarm_in(20);
		for (int i = 0; i < 2000 && handled == before; i++, calls++)
			outer();
		while (handled == before)
			;
	}
	return calls;
}

int main(void)
{
	stack_t stack = { other_stack, 0, sizeof(other_stack) };
	long calls;

	handle(SIGALRM, handler, SA_ONSTACK);
	calls = busy();
	sigaltstack(&stack, NULL);
	calls += busy();
	last();
	dprintf(1, "calls: busy>outer=%ld outer>inner=%ld *>handler=%ld handler>filler=%ld\n",
		calls, calls, handled, filled);
	return ok();
}
