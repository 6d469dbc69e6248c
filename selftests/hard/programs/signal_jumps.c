// SPDX-License-Identifier: GPL-2.0
/*
 * Handlers that jump out of whatever they interrupt: a probe, or another jump.
 *
 * calls: main>round_trip=200 round_trip>landed=200 *>leave=200 main>last=1
 * unfinished: round_trip=0 landed=0 leave=200 main=0
 */
#include <setjmp.h>

#include "hard.h"

static char other_stack[64 << 10];
static sigjmp_buf escape;
static jmp_buf near;

LEAF(spin)
LEAF(landed)
LEAF(last)

static CALLED void leave(int number)
{
	siglongjmp(escape, 1);
}

static CALLED void hop(void)
{
	spin();
	_longjmp(near, 1);
}

static CALLED void victim(void)
{
	alarm_in(20);
	REPEAT(2000)
	{
		if (!_setjmp(near))
			hop();
	}
	for (;;)
		WORK();
}

static CALLED void round_trip(void)
{
	if (!sigsetjmp(escape, 1))
		victim();
	landed();
	WORK();
}

int main(void)
{
	stack_t stack = { other_stack, 0, sizeof(other_stack) };

	handle(SIGALRM, leave, SA_ONSTACK);
	REPEAT(200)
	{
		if (turn == 100)
			sigaltstack(&stack, NULL);
		round_trip();
	}
	last();
	return ok();
}
