// SPDX-License-Identifier: GPL-2.0
/*
 * Throws, rethrows, a throw inside a destructor that unwinding runs, and one through libc.
 *
 * calls: main>outer=6 outer>middle=6 middle>sink=6 sink>sink=18 sink>release=24
 * calls: middle>noted=6 outer>wide=6 outer>careful=6 careful>toss=6 careful>calmed=6
 * calls: main>sort=1 sort>compare=1 sort>sorted=1 main>last=1
 * unfinished: sink=24 middle=6 toss=6 outer=0 careful=0 compare=1 main=0
 */
#include "hard.h"

struct words {
	long at[40];
};

static volatile int always = 1;

LEAF(release)
LEAF(noted)
LEAF(calmed)
LEAF(sorted)
LEAF(last)

CALLED void wide(words argument)
{
	USE(&argument);
}

static CALLED void toss()
{
	if (always)
		throw 2.5;
}

static CALLED void careful()
{
	try {
		toss();
	} catch (double) {
		calmed();
	}
	WORK();
}

template <void (*action)()>
struct guard {
	__attribute__((always_inline)) ~guard()
	{
		action();
		WORK();
	}
};

static CALLED void sink(int depth)
{
	guard<release> held;

	if (depth)
		sink(depth - 1);
	else if (always)
		throw 7;
}

static CALLED void middle()
{
	try {
		sink(3);
	} catch (...) {
		noted();
		throw;
	}
}

static CALLED void outer()
{
	static words argument;

	try {
		guard<careful> held;

		middle();
	} catch (int value) {
		CHECK(value == 7);
		wide(argument);
	}
	WORK();
}

static CALLED int compare(const void *, const void *)
{
	throw 'c';
}

static CALLED void sort()
{
	int pair[2] = { 2, 1 };

	try {
		qsort(pair, 2, sizeof(*pair), compare);
	} catch (char) {
		sorted();
	}
	WORK();
}

int main()
{
	REPEAT(6)
	outer();
	sort();
	last();
	return ok();
}
