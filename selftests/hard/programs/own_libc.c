// SPDX-License-Identifier: GPL-2.0
/*
 * A program with its own malloc and system call wrappers, none of which the probes may call.
 *
 * calls: main>last=1 ->thread=3 *>mmap=0 *>open=0 *>sigprocmask=0
 */
#include <dlfcn.h>

#include "hard.h"

static _Alignas(16) char arena[4 << 20];
static size_t used, allocations;

LEAF(last)

CALLED void *malloc(size_t size)
{
	size_t start = __atomic_fetch_add(&used, (size + 15) & -16UL, __ATOMIC_RELAXED);

	__atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED);
	CHECK(start + size < sizeof(arena));
	return arena + start;
}

void *calloc(size_t count, size_t size)
{
	void *(*volatile allocate)(size_t) = malloc;

	return allocate(count * size);
}

void *realloc(void *old, size_t size)
{
	void *new = calloc(1, size);

	return old ? memmove(new, old, size) : new;
}

void free(void *block)
{
	USE(block);
}

void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	abort();
}

int open(const char *path, int flags, ...)
{
	abort();
}

int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	abort();
}

static CALLED void *thread(void *unused)
{
	return strdup("text");
}

int main(void)
{
	char line[64];

	REPEAT(3)
	run_thread(thread, NULL, NULL);
	CHECK(dlopen("libm.so.6", RTLD_NOW));
	last();
	CHECK(write(1, line, sprintf(line, "calls: *>malloc=%zu\n", allocations)) > 0);
	return ok();
}
