// SPDX-License-Identifier: GPL-2.0
/*
 * A signal after each instruction of a call in turn, its probes' too. The handler records
 * nothing, a little or several chunks, and returns or jumps out.
 *
 * calls: main>trial=1040 trial>landed=1040 main>last=1
 * unfinished: trial=0 landed=0 filler=0 main=0
 */
#include <setjmp.h>
#include <ucontext.h>

#include "hard.h"

#define STEPS 130
#define TRAP_FLAG 0x100
#define FLOOD 2500

static sigjmp_buf escape;
static volatile int steps_left, calls_wanted, jumps;
static long filled;

LEAF(stepped)
LEAF(filler)
LEAF(landed)
LEAF(last)

static CALLED void interrupt(void)
{
	REPEAT(calls_wanted)
	{
		filler();
		filled++;
	}
	if (jumps)
		siglongjmp(escape, 1);
}

static __attribute__((no_instrument_function)) void on_step(int number, siginfo_t *info, void *data)
{
	ucontext_t *context = data;

	if (steps_left--)
		return;
	context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	/* While the slow path has blocked the other signals, no event can be taken. */
	if (!sigismember(&context->uc_sigmask, SIGUSR1))
		interrupt();
}

static CALLED void trial(int steps)
{
	steps_left = steps;
	if (!sigsetjmp(escape, 1)) {
		__asm__ volatile("pushf; orl %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory");
		stepped();
		while (steps_left >= 0)
			;
	}
	landed();
	WORK();
}

int main(void)
{
	static char other_stack[64 << 10];
	stack_t stack = { other_stack, 0, sizeof(other_stack) };

	handle(SIGTRAP, (void (*)(int))on_step, SA_SIGINFO | SA_ONSTACK);
	for (int round = 0; round < 8; round++) {
		if (round == 4)
			sigaltstack(&stack, NULL);
		jumps = round & 1;
		REPEAT(STEPS)
		{
			calls_wanted = !(round & 2) ? turn % 2 : turn % 8 == round ? FLOOD : 3;
			trial(turn);
		}
	}
	last();
	dprintf(1, "calls: interrupt>filler=%ld\n", filled);
	return ok();
}
