// SPDX-License-Identifier: GPL-2.0
/*
 * Calls, tail calls and jumps between objects from both compilers, and a library whose
 * constructor calls back into one that is set up after it.
 *
 * build: $OTHER -DPART=1 -shared -fPIC "$SRC" -o libfirst.so
 * build: $CC -DPART=2 -shared -fPIC "$SRC" -L. -lfirst '-Wl,-rpath,$ORIGIN' -o libsecond.so
 * build: $OTHER -DPART=3 -c "$SRC" -o other.o
 * build: $CC "$SRC" other.o -L. -lsecond '-Wl,-rpath,$ORIGIN' -o program
 * calls: main>ours=2 theirs>ours=20 ours>theirs=20 main>landed=2 *>passed=1
 * calls: ->first_loaded=1 first_loaded>enrol=1 main>enrol=1
 * unfinished: ours=11 theirs=10 main=0
 */
#include <setjmp.h>

#include "hard.h"

void enrol(void);
void ours(int depth, jmp_buf *back);
void theirs(int depth, jmp_buf *back);
void pass(void (*to)(void));

#if PART == 1
static CALLED __attribute__((constructor)) void first_loaded(void)
{
	enrol();
	WORK();
}

void first(void)
{
}
#elif PART == 2
void first(void);
void (*needs_first)(void) = first;

CALLED void enrol(void)
{
	WORK();
}
#elif PART == 3
void theirs(int depth, jmp_buf *back)
{
	ours(depth - 1, back);
	WORK();
}

void pass(void (*to)(void))
{
	to();
}
#else
LEAF(landed)
LEAF(passed)

CALLED void ours(int depth, jmp_buf *back)
{
	if (depth)
		theirs(depth, back);
	else if (back)
		longjmp(*back, 1);
	WORK();
}

int main(void)
{
	jmp_buf back;

	REPEAT(2)
	{
		if (!setjmp(back))
			ours(10, turn ? &back : NULL);
		landed();
	}
	pass(passed);
	enrol();
	return ok();
}
#endif
