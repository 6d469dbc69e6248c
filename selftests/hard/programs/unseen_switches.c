// SPDX-License-Identifier: GPL-2.0
/*
 * Coroutines on adjacent stacks, and jumps, by a library that has no probes and tells nothing.
 *
 * build: $PLAIN -DLIBRARY -shared -fPIC "$SRC" -o libswitch.so
 * build: $CC "$SRC" -L. -lswitch '-Wl,-rpath,$ORIGIN' -o program
 * calls: ->body=6 body>lap=24 lap>resumed=18 main>between=24 main>risky=3 risky>deeper=3
 * calls: main>recovered=3
 * unfinished: body=6 lap=6 risky=3 main=0
 */
#include <setjmp.h>
#include <ucontext.h>

#include "hard.h"

#define COUNT 6

void spawn(int number, void (*body)(void));
void resume(int number);
void suspend(void);
void protect(void (*body)(void));
void fail(void);

#ifdef LIBRARY
static ucontext_t home, contexts[COUNT], *current;
static char stacks[COUNT][32 << 10];
static jmp_buf recovery;

void spawn(int number, void (*body)(void))
{
	getcontext(&contexts[number]);
	contexts[number].uc_stack = (stack_t){ stacks[number], 0, sizeof(*stacks) };
	makecontext(&contexts[number], body, 0);
}

void resume(int number)
{
	current = &contexts[number];
	swapcontext(&home, current);
}

void suspend(void)
{
	swapcontext(current, &home);
}

void protect(void (*body)(void))
{
	if (!setjmp(recovery))
		body();
}

void fail(void)
{
	longjmp(recovery, 1);
}
#else
LEAF(resumed)
LEAF(between)
LEAF(recovered)

static CALLED void lap(void)
{
	suspend();
	resumed();
	WORK();
}

static CALLED void body(void)
{
	for (;;)
		lap();
}

static CALLED void deeper(void)
{
	fail();
	WORK();
}

static CALLED void risky(void)
{
	deeper();
	WORK();
}

int main(void)
{
	static const int order[COUNT] = { 3, 2, 4, 0, 1, 5 };

	for (int i = 0; i < COUNT; i++)
		spawn(i, body);
	REPEAT(4 * COUNT)
	{
		resume(order[turn % COUNT]);
		between();
	}
	REPEAT(3)
	{
		protect(risky);
		recovered();
	}
	return ok();
}
#endif
