// SPDX-License-Identifier: GPL-2.0
/*
 * Coroutines on small adjacent stacks: in data, on the heap and inside their scheduler's frame.
 * They pass control round a ring, are dropped midway, and have their stacks used again.
 *
 * flags:
 * flags: -DFIBER
 * flags: -DWRAPPED
 * calls: main>ring=4 main>host=1 ->body=20 body>lap=100 lap>before=100 lap>after=80
 * calls: body>large=20 large>within=20 ring>between=20 host>hosted=5 main>last=1
 * unfinished: body=20 lap=20 ring=0 host=0 main=0
 */
#include "coroutine.h"

#define MEMBERS 4
#define SIZE (16 << 10)

static struct coroutine members[MEMBERS + 1], *const home = &members[MEMBERS];
static char in_data[MEMBERS * SIZE];
static int order[MEMBERS + 1], place;

LEAF(before)
LEAF(after)
LEAF(between)
LEAF(hosted)
LEAF(within)
LEAF(last)

static CALLED void lap(void)
{
	before();
	place++;
	transfer(&members[order[place - 1]], &members[order[place]]);
	after();
	WORK();
}

static CALLED void large(void)
{
	char room[6000];

	within();
	USE(room);
}

static CALLED void body(void)
{
	large();
	for (;;)
		lap();
}

UNSEEN void go_round(char *stacks, int downwards, void (*meanwhile)(void))
{
	for (int i = 0; i < MEMBERS; i++) {
		create(&members[i], body, stacks + i * SIZE, SIZE);
		order[i] = downwards ? MEMBERS - 1 - i : i;
	}
	order[MEMBERS] = MEMBERS;
	REPEAT(5)
	{
		place = 0;
		transfer(home, &members[order[0]]);
		meanwhile();
	}
}

static CALLED void ring(char *stacks, int downwards)
{
	go_round(stacks, downwards, between);
}

static CALLED void host(void)
{
	char inside[MEMBERS * SIZE];

	go_round(inside, 1, hosted);
}

int main(void)
{
	char inside[MEMBERS * SIZE];

	host();
	ring(in_data, 0);
	ring(in_data, 1);
	ring(malloc(sizeof(in_data)), 1);
	ring(inside, 0);
	last();
	return ok();
}
