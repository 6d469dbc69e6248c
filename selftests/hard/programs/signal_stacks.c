// SPDX-License-Identifier: GPL-2.0
/*
 * Handlers on stacks above, below and inside the thread's; nested; and one that jumps out of a
 * stack overflow.
 *
 * flags:
 * flags: --xcap-probes=callcap
 * calls: *>visit=8 visit>signalled=8 signalled>first=8 first>second=8 second>handled=8
 * calls: visit>resumed=8 main>overflow=1 overflow>rescued=1 *>rescue=1
 * calls: main>lend=1 main>tower=1 tower>tower=40 tower>summit=1
 * unfinished: visit=0 signalled=0 first=0 overflow=0 tower=0 main=0
 */
#include <setjmp.h>
#include <sys/resource.h>

#include "hard.h"

#define SIZE (64 << 10)
#define AUTODISARM (1U << 31)

static char in_data[SIZE];
static sigjmp_buf escape;
static volatile int always = 1;

LEAF(handled)
LEAF(resumed)
LEAF(rescued)
LEAF(summit)

static CALLED void second(int number)
{
	handled();
	WORK();
}

static CALLED void first(int number)
{
	char room[6000];

	raise(SIGUSR2);
	USE(room);
}

static CALLED void signalled(void)
{
	raise(SIGUSR1);
	WORK();
}

UNSEEN void use_stack(void *memory, int flags)
{
	stack_t stack = { memory, flags, SIZE };

	CHECK(!sigaltstack(&stack, NULL));
}

static CALLED void visit(void *memory)
{
	REPEAT(1)
	{
		static int visits;

		use_stack(memory, visits++ % 2 ? AUTODISARM : 0);
		signalled();
		resumed();
	}
}

static void *in_thread(void *above)
{
	char inside[SIZE];

	visit(above);
	visit(inside);
	visit(in_data);
	visit(above);
	return NULL;
}

static CALLED void endless(void)
{
	if (always)
		endless();
	WORK();
}

static CALLED void rescue(int number)
{
	siglongjmp(escape, 1);
}

static CALLED void overflow(void)
{
	struct rlimit limit = { 512 << 10, 512 << 10 };

	setrlimit(RLIMIT_STACK, &limit);
	use_stack(in_data, 0);
	handle(SIGSEGV, rescue, SA_ONSTACK);
	if (!sigsetjmp(escape, 1))
		endless();
	rescued();
	WORK();
}

/* The kernel goes on calling this the signal stack, while plain frames pass through it. */
static CALLED void lend(void)
{
	char inside[SIZE];

	use_stack(inside, 0);
}

static CALLED void tower(int depth)
{
	char room[5000];

	if (depth)
		tower(depth - 1);
	else
		summit();
	USE(room);
}

int main(void)
{
	char inside[SIZE];

	handle(SIGUSR1, first, SA_ONSTACK);
	handle(SIGUSR2, second, SA_ONSTACK);
	visit(in_data);
	visit(inside);
	visit(inside);
	visit(malloc(SIZE));
	run_thread(in_thread, inside, NULL);
	overflow();
	lend();
	tower(40);
	return ok();
}
