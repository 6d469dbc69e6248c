// SPDX-License-Identifier: GPL-2.0
/*
 * Contexts that return through uc_link, nest in each other's frames, loop by setcontext(), and
 * are resumed by longjmp().
 *
 * calls: ->nest=4 nest>entered=4 nest>returned=4 main>chain=1 ->link_body=3 link_body>linked=3
 * calls: chain>chained=1 main>loop=1 loop>again=3 loop>looped=1 main>by_jumps=1 ->jumper=1
 * calls: jumper>there=4 by_jumps>here=4
 * unfinished: nest=0 link_body=0 chain=0 again=3 loop=0 by_jumps=0 main=0
 */
#undef _FORTIFY_SOURCE
#include <alloca.h>
#include <setjmp.h>
#include <ucontext.h>

#include "hard.h"

#define SIZE (16 << 10)

static jmp_buf inside, outside;

LEAF(entered)
LEAF(returned)
LEAF(linked)
LEAF(chained)
LEAF(looped)
LEAF(here)
LEAF(there)

UNSEEN void prepare(ucontext_t *context, void *stack, size_t size, ucontext_t *next)
{
	context->uc_stack = (stack_t){ stack, 0, size };
	context->uc_link = next;
}

static void nest(int depth);

#define RUN_NESTED(depth)                                              \
	do {                                                           \
		static ucontext_t contexts[4][2];                      \
		ucontext_t *pair = contexts[depth];                    \
		size_t size = (depth + 1) * SIZE;                      \
		getcontext(&pair[0]);                                  \
		prepare(&pair[0], alloca(size), size, &pair[1]);       \
		makecontext(&pair[0], (void (*)(void))nest, 1, depth); \
		swapcontext(&pair[1], &pair[0]);                       \
	} while (0)

static CALLED void nest(int depth)
{
	entered();
	if (depth--)
		RUN_NESTED(depth);
	returned();
	WORK();
}

static CALLED void link_body(void)
{
	linked();
	WORK();
}

static CALLED void chain(void)
{
	static ucontext_t links[4];
	char stacks[3][SIZE];

	for (int i = 0; i < 3; i++) {
		getcontext(&links[i]);
		prepare(&links[i], stacks[i], SIZE, &links[i + 1]);
		makecontext(&links[i], link_body, 0);
	}
	swapcontext(&links[3], &links[0]);
	chained();
	WORK();
}

static CALLED void again(ucontext_t *start)
{
	setcontext(start);
	WORK();
}

static CALLED void loop(void)
{
	volatile int turns = 0;
	ucontext_t start;

	getcontext(&start);
	if (turns++ < 3)
		again(&start);
	looped();
	WORK();
}

static CALLED void jumper(void)
{
	for (;;) {
		there();
		if (!_setjmp(inside))
			_longjmp(outside, 1);
	}
}

static CALLED void by_jumps(void)
{
	static ucontext_t context;
	char stack[SIZE];

	getcontext(&context);
	prepare(&context, stack, SIZE, NULL);
	makecontext(&context, jumper, 0);
	REPEAT(4)
	{
		if (_setjmp(outside))
			here();
		else if (turn)
			_longjmp(inside, 1);
		else
			setcontext(&context);
	}
}

int main(void)
{
	RUN_NESTED(3);
	chain();
	loop();
	by_jumps();
	return ok();
}
