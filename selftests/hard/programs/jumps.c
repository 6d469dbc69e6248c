// SPDX-License-Identifier: GPL-2.0
/*
 * Every kind of longjmp, each followed by a call whose arguments reach below the frames that went.
 *
 * flags:
 * flags: --xcap-probes=callcap
 * flags: -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -w -fno-pie -no-pie
 * calls: main>attempt=12 attempt>dive=12 dive>dive=240 attempt>wide=12 main>last=1
 * calls: main>builtin=1 builtin>builtin_jump=1 builtin>landed=1
 * calls: main>level=1 level>level=5 level>level_landed=1
 * unfinished: dive=252 attempt=0 builtin_jump=1 level=3 main=0
 */
#include <alloca.h>
#include <setjmp.h>

#include "hard.h"

struct wide {
	long words[40];
};

static jmp_buf plain;
static sigjmp_buf masked;
static void *builtin_buffer[5];
static volatile int always = 1;

LEAF(last)
LEAF(landed)
LEAF(level_landed)

CALLED void wide(struct wide argument)
{
	USE(&argument);
}

static CALLED void dive(int depth, int kind)
{
	USE(alloca(depth * 500 + 1));
	if (depth)
		dive(depth - 1, kind);
	else if (kind == 0)
		longjmp(plain, 1);
	else if (kind == 1)
		_longjmp(plain, 1);
	else if (always)
		siglongjmp(masked, 1);
	WORK();
}

static CALLED void attempt(int kind)
{
	static struct wide argument;

	if (kind == 2) {
		if (!sigsetjmp(masked, 1))
			dive(20, kind);
	} else if (!setjmp(plain)) {
		dive(20, kind);
	}
	wide(argument);
	WORK();
}

static CALLED void builtin_jump(void)
{
	__builtin_longjmp(builtin_buffer, 1);
}

static CALLED void builtin(void)
{
	if (!__builtin_setjmp(builtin_buffer))
		builtin_jump();
	landed();
	WORK();
}

/* Lands in the middle of its own recursion. */
static CALLED void level(int depth)
{
	if (depth == 2 && setjmp(plain))
		level_landed();
	else if (depth < 5)
		level(depth + 1);
	else if (always)
		longjmp(plain, 1);
	WORK();
}

int main(void)
{
	REPEAT(12)
	attempt(turn % 3);
	builtin();
	level(0);
	last();
	return ok();
}
