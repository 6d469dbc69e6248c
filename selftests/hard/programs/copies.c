// SPDX-License-Identifier: GPL-2.0
/*
 * Functions that gcc splits and clones. names_test.py checks that it does.
 *
 * calls: main>by_pointer=1 by_pointer>split=10 split>slow_half=5 main>rare=10 rare>complain=2
 * calls: main>narrowed=10 main>fixed=10
 * unfinished: split=0 rare=0 narrowed=0 fixed=0
 */
#include "hard.h"

struct pair {
	long first, second;
};

static volatile long sink;

LEAF(slow_half)

static CALLED __attribute__((cold)) void complain(void)
{
	WORK();
}

void split(int wanted)
{
	if (__builtin_expect(!wanted, 1))
		return;
	slow_half();
#define TEN(step) step step step step step step step step step step
	TEN(TEN(sink = sink * 3 + 1;))
}

/* Never run: callers that make it worth inlining the test alone. */
void unused(int a, int b)
{
	split(a);
	split(b);
}

static CALLED void by_pointer(void (*volatile action)(int))
{
	REPEAT(10)
	action(turn % 2);
}

static CALLED long rare(int value)
{
	if (value % 5 == 0) {
		complain();
		return sink * 7;
	}
	return sink;
}

static __attribute__((noinline)) void narrowed(const struct pair *pair)
{
	sink = pair->second;
}

static __attribute__((noinline)) void fixed(int factor, int value)
{
	sink = sink * factor + value;
}

int main(void)
{
	by_pointer(split);
	REPEAT(10)
	{
		struct pair pair = { 0, turn };

		sink = rare(turn);
		narrowed(&pair);
		fixed(9, turn);
	}
	return ok();
}
