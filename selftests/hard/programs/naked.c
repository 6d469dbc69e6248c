// SPDX-License-Identifier: GPL-2.0
/*
 * A naked function finds its arguments in their registers.
 *
 * only: gcc
 * calls: main>last=1
 */
#include "hard.h"

LEAF(last)

static __attribute__((naked, noinline)) long subtract(long from, long amount)
{
	__asm__("mov %rdi, %rax; sub %rsi, %rax; ret");
}

int main(void)
{
	CHECK(subtract(50, 8) == 42);
	last();
	return ok();
}
