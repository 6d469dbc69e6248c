// SPDX-License-Identifier: GPL-2.0
/*
 * Nested functions, whose static chain is live in the probes, and a goto out of one.
 *
 * only: gcc
 * flags: -Wl,-z,execstack
 * flags: -Wl,-z,execstack --xcap-probes=callcap
 * calls: main>outer=1 outer>add=3 apply>add=1 add>added=4 outer>apply=2 apply>bail=1 outer>out=1
 * unfinished: add=0 bail=1 apply=1 outer=0
 */
#include "hard.h"

#ifndef __clang__
LEAF(added)
LEAF(out)

static CALLED void apply(void (*action)(int))
{
	action(10);
	WORK();
}

static CALLED int outer(void)
{
	__label__ done;
	int total = 0;

	CALLED void add(int value)
	{
		added();
		total += value;
	}

	CALLED void bail(int value)
	{
		goto done;
	}

	REPEAT(3)
	add(turn);
	apply(add);
	apply(bail);
	total = 0;
done:
	out();
	return total;
}

int main(void)
{
	CHECK(outer() == 13);
	return ok();
}
#endif
