// SPDX-License-Identifier: GPL-2.0
/*
 * Constructors, destructors, an ifunc and a jump, under each linker and way of linking.
 *
 * flags: -fuse-ld=bfd -ffunction-sections -Wl,--gc-sections,--no-undefined,--build-id=none
 * flags: -fuse-ld=gold -ffunction-sections -Wl,--gc-sections
 * flags: -fuse-ld=lld -ffunction-sections -Wl,--gc-sections
 * flags: -fuse-ld=mold -ffunction-sections -Wl,--gc-sections
 * flags: -flto
 * flags: -static
 * flags: -static-pie -fPIE
 * flags: -fcf-protection -fno-plt -Wl,-z,now,-z,ibtplt
 * calls: ->early=1 early>prepared=1 ->late=1 ->at_end=1 main>chosen=2 ->thread=1 thread>escape=1
 * calls: thread>landed=1 main>forked=1
 * unfinished: escape=1 thread=0 main=0
 */
#include <setjmp.h>

#include "hard.h"

static jmp_buf back;

LEAF(prepared)
LEAF(at_end)
LEAF(chosen)
LEAF(landed)
LEAF(forked)

static CALLED __attribute__((constructor(101))) void early(void)
{
	prepared();
	atexit(at_end);
	WORK();
}

static CALLED __attribute__((destructor(101))) void late(void)
{
	WORK();
}

/* Runs before there is TLS or a GOT. */
__attribute__((used)) void (*resolve(void))(void)
{
	return chosen;
}

void indirect(void) __attribute__((ifunc("resolve")));

static CALLED void escape(void)
{
	longjmp(back, 1);
}

static CALLED void *thread(void *unused)
{
	if (!setjmp(back))
		escape();
	landed();
	return NULL;
}

int main(void)
{
	REPEAT(2)
	indirect();
	run_thread(thread, NULL, NULL);
	if (!fork()) {
		forked();
		_exit(0);
	}
	reap(-1);
	return ok();
}
