// SPDX-License-Identifier: GPL-2.0
/* A library with probes, and no plug-in. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void *planted_in_library(size_t bytes)
{
	void *block = malloc(bytes);

	__asm__ volatile("" ::: "memory");
	return block;
}

static __attribute__((constructor)) void on_load(void)
{
	puts("constructed");
	free(planted_in_library(200001));
}
