// SPDX-License-Identifier: GPL-2.0
/* Code without probes. Built with -O2. */
#include "plain.h"

long plain_double(long value)
{
	return 2 * value;
}

long plain_eight(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

struct wide plain_reverse(struct wide wide)
{
	return (struct wide){ { wide.at[4], wide.at[3], wide.at[2], wide.at[1], wide.at[0] } };
}

long double plain_half(long double value)
{
	return value / 2;
}

void *plain_return_address(void)
{
	return __builtin_return_address(0);
}

uintptr_t plain_bounce(uintptr_t (*back)(int), int left)
{
	return left ? back(left - 1) : (uintptr_t)__builtin_frame_address(0);
}

__attribute__((naked)) void plain_switch(void **save, void *to)
{
	__asm__("push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
		"mov %rsp, (%rdi); mov %rsi, %rsp\n"
		"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
}
