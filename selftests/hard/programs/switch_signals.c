// SPDX-License-Identifier: GPL-2.0
/*
 * Signals that land in the middle of a switch, on either side of it.
 *
 * flags:
 * flags: -DFIBER
 * flags: -DWRAPPED
 * calls: main>schedule=2 ->body=6 *>handler=200 handler>handled=200
 * unfinished: schedule=0 handler=0 body=6 give_way=6 main=0
 */
#include "coroutine.h"

#define COUNT 3
#define SIZE (32 << 10)

static struct coroutine coroutines[COUNT], home, *current;
static char in_data[COUNT * SIZE];
static volatile long signals, turns;

LEAF(handled)
LEAF(advance)
LEAF(scheduled)

static CALLED void handler(int number)
{
	handled();
	signals++;
}

static CALLED void give_way(void)
{
	transfer(current, &home);
	WORK();
}

static CALLED void body(void)
{
	for (;;) {
		advance();
		give_way();
	}
}

static CALLED void schedule(char *stacks)
{
	for (int i = 0; i < COUNT; i++)
		create(&coroutines[i], body, stacks + i * SIZE, SIZE);
	REPEAT(100)
	{
		long before = signals;

		alarm_in(20);
		for (int i = 0; i < COUNT || (i < 500 && signals == before); i++, turns++) {
			current = &coroutines[i % COUNT];
			transfer(&home, current);
			scheduled();
		}
		while (signals == before)
			;
	}
}

int main(void)
{
	char inside[COUNT * SIZE];

	handle(SIGALRM, handler, 0);
	schedule(in_data);
	schedule(inside);
	dprintf(1, "calls: body>advance=%ld body>give_way=%ld schedule>scheduled=%ld\n", turns,
		turns, turns);
	return ok();
}
