/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PLAIN_H
#define PLAIN_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Keeps a function whole and under its name, and its calls as they are written. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#define CHECK(condition)                                                 \
	do {                                                             \
		if (!(condition)) {                                      \
			fprintf(stderr, "line %d is wrong\n", __LINE__); \
			abort();                                         \
		}                                                        \
	} while (0)

struct wide {
	long at[5];
};

/* plain.c, which has no probes. */
long plain_double(long value);
long plain_eight(long a, long b, long c, long d, long e, long f, long g, long h);
struct wide plain_reverse(struct wide wide);
long double plain_half(long double value);
void *plain_return_address(void);
uintptr_t plain_bounce(uintptr_t (*back)(int), int left);
void plain_switch(void **save, void *to);

/* With probes: neighbour.c in the program, and probed.c in a library. */
long neighbour(long value);
long probed(long value);
long probed_alias(long value);
long probed_wide(struct wide wide);

#endif
