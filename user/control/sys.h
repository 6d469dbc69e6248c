/* SPDX-License-Identifier: MIT */
/*
 * System calls made directly. Inside a profiled program a libc wrapper might
 * set errno, be a cancellation point, or be replaced by a function with probes.
 * Each returns -errno on failure.
 */
#ifndef XCAP_CONTROL_SYS_H
#define XCAP_CONTROL_SYS_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "util/base.h"

static inline long xcap_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return result;
}

#define XCAP_SYS_PADDED(number, a, b, c, d, e, f, ...) \
	xcap_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define xcap_sys(...) XCAP_SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline int xcap_sys_openat(int dir, const char *path, int flags, int mode)
{
	return (int)xcap_sys(SYS_openat, dir, path, flags | O_CLOEXEC, mode);
}

static inline int xcap_sys_open(const char *path, int flags)
{
	return xcap_sys_openat(AT_FDCWD, path, flags, 0);
}

static inline void xcap_sys_close(int fd)
{
	if (fd >= 0)
		xcap_sys(SYS_close, fd);
}

/* Returns NULL on failure, which is as good as always ENOMEM. */
static inline void *xcap_sys_mmap(void *at, size_t size, int prot, int flags, int fd, u64 offset)
{
	long result = xcap_sys(SYS_mmap, at, size, prot, flags, fd, offset);

	return result < 0 ? NULL : (void *)result;
}

static inline void *xcap_sys_alloc(size_t size)
{
	return xcap_sys_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0);
}

static inline int xcap_sys_stat(int dir, const char *path, struct stat *st)
{
	st->st_uid = -1;
	st->st_mode = 0;
	st->st_size = 0;
	st->st_ino = 0;
	st->st_mtim = (struct timespec){ 0 };
	return (int)xcap_sys(SYS_newfstatat, dir, path, st, AT_EMPTY_PATH);
}

/*
 * Not memset() and memcpy(), which use vector registers and which a program may
 * replace. The analyzer is shown those, as it can't read assembly.
 */
static inline void xcap_zero(void *to, size_t size)
{
#ifdef __clang_analyzer__
	__builtin_memset(to, 0, size);
#else
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory");
#endif
}

static inline void xcap_copy(void *to, const void *from, size_t size)
{
#ifdef __clang_analyzer__
	__builtin_memcpy(to, from, size);
#else
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#endif
}

#endif
