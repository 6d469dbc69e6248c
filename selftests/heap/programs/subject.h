/* SPDX-License-Identifier: GPL-2.0 */
/* What the programs share whose shots are taken. The tests know objects by their functions. */
#ifndef SELFTESTS_HEAP_SUBJECT_H
#define SELFTESTS_HEAP_SUBJECT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noclone))

/* Keeps the compiler from dropping an allocation, or making it a tail call. */
static inline __attribute__((always_inline)) void *used(void *pointer)
{
	__asm__ volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}

/* A pointer that an earlier call has left on the stack would count. */
static SITE void wipe_stack(void)
{
	char junk[32768];

	explicit_bzero(junk, sizeof(junk));
	__asm__ volatile("xor %%r8d, %%r8d; xor %%r9d, %%r9d; xor %%r10d, %%r10d"
			 :
			 :
			 : "r8", "r9", "r10");
}

/* Says so, and waits for a line. Returns its first letter, or 0 at the end. */
static inline int say_and_wait(long number)
{
	char line[2] = "";

	printf("%ld\n", number);
	fflush(stdout);
	wipe_stack();
	return read(0, line, sizeof(line)) > 0 ? line[0] : 0;
}

#endif
