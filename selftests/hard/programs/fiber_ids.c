// SPDX-License-Identifier: GPL-2.0
/*
 * Ids as programs really give them: used again on other memory, the same in every thread, 0 for
 * a fiber, and for fibers that are copied in and out of one stack. And a thread's own stack that
 * goes on in another thread.
 *
 * calls: ->body=19 body>lap=57 lap>resumed=38 main>drive=4 ->thread=2 thread>drive=2
 * calls: drive>between=51 main>share=1 share>between=6 main>travel=1 travel>abroad=1 main>last=1
 * unfinished: body=19 lap=19 drive=0 share=0 travel=0 main=0
 */
#define FIBER
#include "coroutine.h"

#define SIZE (8 << 10)
#define ROUNDS 3
#define HOME_ID 99

static char stacks[12][SIZE];
static __thread struct coroutine home, *current;
static pthread_barrier_t together;

LEAF(resumed)
LEAF(between)
LEAF(abroad)
LEAF(last)

/* With optimization, the switch is a tail call. */
static CALLED void give_way(struct coroutine *from, struct coroutine *to)
{
	transfer(from, to);
}

static CALLED void lap(void)
{
	give_way(current, &home);
	resumed();
	WORK();
}

static CALLED void body(void)
{
	for (;;)
		lap();
}

static CALLED void drive(int count, int first_stack, uint64_t first_id, int in_step)
{
	struct coroutine fibers[3];

	for (int i = 0; i < count; i++) {
		create(&fibers[i], body, stacks[first_stack - i], SIZE);
		fibers[i].id = first_id + i;
	}
	REPEAT(ROUNDS * count)
	{
		current = &fibers[turn % count];
		give_way(&home, current);
		between();
		if (in_step)
			pthread_barrier_wait(&together);
	}
}

static CALLED void *thread(void *first_stack)
{
	home.id = HOME_ID;
	drive(3, (long)first_stack, 1, 1);
	return NULL;
}

static CALLED void share(void)
{
	static struct coroutine fibers[2];
	static char shared[SIZE], copies[2][SIZE];

	REPEAT(ROUNDS * 2)
	{
		current = &fibers[turn % 2];
		memcpy(shared, copies[turn % 2], SIZE);
		if (turn < 2)
			create(current, body, shared, SIZE);
		give_way(&home, current);
		memcpy(copies[turn % 2], shared, SIZE);
		between();
	}
}

static struct coroutine traveller = { NULL, 500 }, ferry, port = { NULL, 501 };

static CALLED void *receive(void *unused)
{
	give_way(&port, &traveller);
	WORK();
	return NULL;
}

static CALLED void carry(void)
{
	transfer(&ferry, &traveller);
	run_thread(receive, NULL, NULL);
	transfer(&ferry, &traveller);
}

static CALLED void travel(void)
{
	static char stack[64 << 10];

	create(&ferry, carry, stack, sizeof(stack));
	REPEAT(2)
	give_way(&traveller, &ferry);
	abroad();
	give_way(&traveller, &port);
	WORK();
}

int main(void)
{
	pthread_t other;

	drive(3, 11, 1, 0);
	drive(3, 10, 1, 0);
	drive(2, 11, 7, 0);
	home.id = -1;
	drive(3, 8, 0, 0);
	share();

	pthread_barrier_init(&together, NULL, 2);
	CHECK(!pthread_create(&other, NULL, thread, (void *)5));
	run_thread(thread, (void *)2, NULL);
	pthread_join(other, NULL);
	travel();
	last();
	return ok();
}
