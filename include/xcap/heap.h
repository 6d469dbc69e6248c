/* SPDX-License-Identifier: MIT */
/*
 * Shows the objects of a program's own pools and arenas in heap shots. See
 * Documentation/leak.md.
 *
 * It needs no library and no probes. In a process without libxcap, each call is
 * one test. All may be called from any thread, and none changes errno.
 */
#ifndef XCAP_HEAP_H
#define XCAP_HEAP_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XCAP_HEAP_INLINE_ \
	static __inline__ __attribute__((__always_inline__, __no_instrument_function__))

enum xcap_heap_operation {
	XCAP_HEAP_ALLOC,
	XCAP_HEAP_FREE,
	XCAP_HEAP_FREE_RANGE
};

typedef void xcap_heap_report_(int operation, const void *address, size_t size, const char *type);

XCAP_HEAP_INLINE_ void xcap_heap_tell_(int operation, const void *address, size_t size,
				       const char *type)
{
	xcap_heap_report_ *report = 0;

#ifdef __x86_64__
	/* In assembly, as a compiler that makes no PIE has the linker settle a weak symbol. */
	__asm__ __volatile__(".weak xcap_heap_report\n\t"
			     "{movq xcap_heap_report@GOTPCREL(%%rip), %0|"
			     "mov %0, QWORD PTR [rip + xcap_heap_report@GOTPCREL]}"
			     : "=r"(report));
#endif
	if (report) {
		report(operation, address, size, type);
		/* No tail call, which would take the caller out of the object's site. */
		__asm__ __volatile__("");
	}
}

/* `object` has been handed out. `type` may be NULL; up to 119 bytes of it are copied. */
XCAP_HEAP_INLINE_ void xcap_heap_alloc(const void *object, size_t size, const char *type)
{
	xcap_heap_tell_(XCAP_HEAP_ALLOC, object, size, type);
}

/* Call it before `object` can be handed out again. One that was never reported is ignored. */
XCAP_HEAP_INLINE_ void xcap_heap_free(const void *object)
{
	xcap_heap_tell_(XCAP_HEAP_FREE, object, 0, 0);
}

/* Frees all reported objects that start in these bytes: before an arena is reset or released. */
XCAP_HEAP_INLINE_ void xcap_heap_free_range(const void *start, size_t size)
{
	xcap_heap_tell_(XCAP_HEAP_FREE_RANGE, start, size, 0);
}

#ifdef __cplusplus
}
#endif

#endif
