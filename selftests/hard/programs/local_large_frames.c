// SPDX-License-Identifier: GPL-2.0
/*
 * A coroutine on a local array resumes with a call far below its innermost frame, after a switch
 * that no wrapper sees. A signal that lands in the middle of a switch looks the same.
 *
 * calls: main>schedule=1 ->body=1 body>advance=20 schedule>scheduled=20
 * unfinished: schedule=0 body=1 main=0
 */
#include <dlfcn.h>

#include "coroutine.h"

#define SIZE (64 << 10)

static struct coroutine coroutine, home;
static int (*swap)(ucontext_t *from, const ucontext_t *to);

LEAF(advance)
LEAF(scheduled)

static CALLED void body(void)
{
	char large[12 << 10];

	for (;;) {
		__asm__ volatile("" : : "r"(large) : "memory");
		advance();
		swap(&coroutine.context, &home.context);
	}
}

static CALLED void schedule(char *stack)
{
	create(&coroutine, body, stack, SIZE);
	REPEAT(20)
	{
		swap(&home.context, &coroutine.context);
		scheduled();
	}
}

int main(void)
{
	char inside[SIZE];

	swap = dlsym(RTLD_DEFAULT, "swapcontext");
	schedule(inside);
	return ok();
}
