// SPDX-License-Identifier: GPL-2.0
/*
 * Many short threads; threads on adjacent stacks of the program's own, some inside main's frame;
 * and one whose stack is far larger than the limit says, with frames of megabytes.
 *
 * calls: ->brief=300 brief>touch=300 ->neighbour=8 neighbour>step=800
 * calls: ->roomy=1 roomy>huge=1 huge>huge=9 huge>deepest=1
 * unfinished: brief=0 neighbour=0 huge=0 roomy=0
 */
#include "hard.h"

#define STACK_SIZE (64 << 10)
#define NEIGHBOURS 4

static pthread_barrier_t together;

LEAF(touch)
LEAF(step)
LEAF(deepest)

static CALLED void *brief(void *unused)
{
	touch();
	return NULL;
}

static CALLED void *neighbour(void *unused)
{
	REPEAT(100)
	{
		step();
		if (turn % 25 == 0)
			pthread_barrier_wait(&together);
	}
	return NULL;
}

static CALLED void huge(int depth)
{
	char room[3 << 20];

	USE(room);
	if (depth)
		huge(depth - 1);
	else
		deepest();
	USE(room);
}

static CALLED void *roomy(void *unused)
{
	huge(9);
	return NULL;
}

static void run_neighbours(char *stacks)
{
	pthread_t threads[NEIGHBOURS];
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	for (int i = 0; i < NEIGHBOURS; i++) {
		pthread_attr_setstack(&attributes, stacks + i * STACK_SIZE, STACK_SIZE);
		CHECK(!pthread_create(&threads[i], &attributes, neighbour, NULL));
	}
	for (int i = 0; i < NEIGHBOURS; i++)
		pthread_join(threads[i], NULL);
}

int main(void)
{
	char inside[NEIGHBOURS * STACK_SIZE];
	pthread_attr_t attributes;

	REPEAT(300)
	run_thread(brief, NULL, NULL);
	pthread_barrier_init(&together, NULL, NEIGHBOURS);
	run_neighbours(inside);
	run_neighbours(malloc(sizeof(inside)));
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 20);
	run_thread(roomy, NULL, &attributes);
	return ok();
}
