// SPDX-License-Identifier: GPL-2.0
/*
 * A coroutine's stack is an array whose block ends while its function goes on. Later frames use
 * that memory, and an exception comes back up into it from below.
 *
 * calls: main>run=1 ->body=1 run>catcher=1 catcher>guarded=1 guarded>large=1 large>toss=1
 * calls: guarded>cleaned=1 catcher>caught=1
 * unfinished: main=0 run=0 catcher=0 guarded=1
 */
#include "coroutine.h"

#define KEEP(array) __asm__ volatile("" : : "r"(array) : "memory")

static coroutine abandoned, home;
static volatile size_t stack_size = 64 << 10;

LEAF(cleaned)
LEAF(caught)

static CALLED void body()
{
	for (;;)
		transfer(&abandoned, &home);
}

static CALLED void toss()
{
	if (stack_size)
		throw 1;
}

static CALLED void large()
{
	char locals[100 << 10];

	KEEP(locals);
	toss();
	KEEP(locals);
}

UNSEEN void clean_up(const int *)
{
	cleaned();
}

static CALLED void guarded()
{
	int guard __attribute__((cleanup(clean_up), unused)) = 0;

	large();
}

static CALLED void catcher()
{
	char locals[20 << 10];

	KEEP(locals);
	try {
		guarded();
	} catch (int) {
		caught();
	}
	KEEP(locals);
}

static CALLED void run()
{
	{
		char stack[stack_size];

		create(&abandoned, body, stack, sizeof(stack));
		transfer(&home, &abandoned);
	}
	catcher();
	WORK();
}

int main()
{
	run();
	return ok();
}
