// SPDX-License-Identifier: GPL-2.0
/*
 * Coroutines that a timer's handler switches between, wherever they stand. A probe then stays
 * interrupted while the others fill chunks.
 *
 * calls: ->body=3 main>last=1
 * unfinished: body=0 outer=0 inner=0 main=0
 */
#include "coroutine.h"

#define COUNT 3
#define SIZE (64 << 10)
#define CALLS 20000

static struct coroutine coroutines[COUNT], home, *volatile current;
static char stacks[COUNT][SIZE];
static volatile int done[COUNT];

LEAF(inner)
LEAF(last)

static CALLED void outer(void)
{
	inner();
	WORK();
}

UNSEEN void mask_timer(int how)
{
	sigset_t timer;

	sigemptyset(&timer);
	sigaddset(&timer, SIGALRM);
	sigprocmask(how, &timer, NULL);
}

static CALLED void preempt(int number)
{
	transfer(current, &home);
	WORK();
}

static CALLED void body(void)
{
	mask_timer(SIG_UNBLOCK);
	REPEAT(CALLS)
	outer();
	mask_timer(SIG_BLOCK);
	done[current - coroutines] = 1;
}

int main(void)
{
	int left = COUNT;

	handle(SIGALRM, preempt, 0);
	mask_timer(SIG_BLOCK);
	for (int i = 0; i < COUNT; i++) {
		create(&coroutines[i], body, stacks[i], SIZE);
		coroutines[i].context.uc_link = &home.context;
		makecontext(&coroutines[i].context, body, 0);
	}
	for (int i = 0; left; i = (i + 1) % COUNT) {
		if (done[i])
			continue;
		current = &coroutines[i];
		alarm_in(300);
		transfer(&home, current);
		left -= done[i];
	}
	last();
	dprintf(1, "calls: body>outer=%d outer>inner=%d\n", COUNT * CALLS, COUNT * CALLS);
	return ok();
}
