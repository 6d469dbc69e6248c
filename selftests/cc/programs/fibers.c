// SPDX-License-Identifier: GPL-2.0
/* A hand-written switch of stacks, in a function that gets bracketed. */
#include <xcap/xcap.h>

#include "plain.h"

#define STACK_WORDS 8192
#define SAVED_REGISTERS 6

static void *stack[STACK_WORDS] __attribute__((aligned(16)));
static void *main_sp, *fiber_sp;

KEEP void fiber(void)
{
	for (;;) {
		CHECK(plain_double(1) == 2);
		xcap_fiber_switch(0);
		plain_switch(&fiber_sp, main_sp);
	}
}

int main(void)
{
	stack[STACK_WORDS - 2] = (void *)fiber;
	fiber_sp = &stack[STACK_WORDS - 2 - SAVED_REGISTERS];
	for (int i = 0; i < 5; i++) {
		xcap_fiber_switch(1);
		plain_switch(&main_sp, fiber_sp);
		CHECK(plain_half(2) == 1);
	}
	return 0;
}
