// SPDX-License-Identifier: GPL-2.0
/*
 * Forks from a signal handler that may have interrupted a probe, from a coroutine that the child
 * then leaves, and down a long line. The main thread ends first.
 *
 * calls: *>in_handler=20 body>in_coroutine=1 host>came_home=2 main>line=1 line>heir=40
 * calls: ->survivor=1 survivor>last=1 ->at_end=1
 * unfinished: main=1 survivor=0 host=0 line=0
 */
#include "coroutine.h"

static struct coroutine coroutine, home;
static volatile int signals;
static pid_t child;

LEAF(busy)
LEAF(in_handler)
LEAF(in_coroutine)
LEAF(came_home)
LEAF(heir)
LEAF(last)
LEAF(at_end)

static CALLED void handler(int number)
{
	if (!fork()) {
		in_handler();
		_exit(0);
	}
	reap(-1);
	signals++;
}

static CALLED void body(void)
{
	child = fork();
	if (!child)
		in_coroutine();
	transfer(&coroutine, &home);
	WORK();
}

static CALLED void host(void)
{
	create(&coroutine, body, malloc(64 << 10), 64 << 10);
	transfer(&home, &coroutine);
	came_home();
	if (!child)
		_exit(0);
	reap(child);
}

static CALLED void line(void)
{
	int generation = 0;

	for (; generation < 40 && !fork(); generation++)
		heir();
	if (generation < 40)
		reap(-1);
	if (generation)
		_exit(0);
}

static CALLED void *survivor(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	last();
	ok();
	return NULL;
}

int main(void)
{
	pthread_t thread;

	handle(SIGALRM, handler, 0);
	REPEAT(20)
	{
		alarm_in(20);
		for (int i = 0; signals == turn; i++) {
			if (i < 3000)
				busy();
		}
	}
	host();
	line();
	atexit(at_end);
	CHECK(!pthread_create(&thread, NULL, survivor, (void *)pthread_self()));
	pthread_exit(NULL);
}
