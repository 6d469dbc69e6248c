// SPDX-License-Identifier: GPL-2.0
/*
 * A coroutine on a local array has no frame with probes while it is suspended, and resumes well
 * below its top, after a switch that no wrapper sees.
 *
 * calls: main>schedule=1 schedule>resume=20 ->advance=20 resume>scheduled=20
 * unfinished: schedule=0 resume=0 main=0
 */
#include <dlfcn.h>

#include "coroutine.h"

#define SIZE (64 << 10)

static struct coroutine coroutine, home;
static int (*swap)(ucontext_t *from, const ucontext_t *to);

LEAF(advance)
LEAF(scheduled)

static __attribute__((no_instrument_function)) void body(void)
{
	char locals[512];

	for (;;) {
		__asm__ volatile("" : : "r"(locals) : "memory");
		advance();
		swap(&coroutine.context, &home.context);
	}
}

static CALLED void resume(void)
{
	swap(&home.context, &coroutine.context);
	scheduled();
	WORK();
}

static CALLED void schedule(char *stack)
{
	create(&coroutine, body, stack, SIZE);
	REPEAT(20)
	{
		resume();
	}
}

int main(void)
{
	char inside[SIZE];

	swap = dlsym(RTLD_DEFAULT, "swapcontext");
	schedule(inside);
	return ok();
}
