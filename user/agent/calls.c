// SPDX-License-Identifier: MIT
/* A probe has saved only the general registers, so this file is compiled to use no others. */
#include <cpuid.h>
#include <linux/xcap.h>

#include "agent/calls.h"
#include "agent/deliver.h"
#include "probe/listener.h"

#define ADDRESS_MASK ((1ULL << 48) - 1)
/* x87, SSE, AVX and AVX-512. A compiler uses no other state unasked. */
#define SAVED_COMPONENTS 0xe7
#define LEGACY_AREA_SIZE 512
#define XSAVE_HEADER_SIZE 64
#define XSAVE_ALIGN_BITS 512
#define CPUID_XSAVE 0xd
#define DEFAULT_MXCSR 0x1f80
#define DEFAULT_X87_CONTROL 0x37f

enum method {
	FXSAVE,
	XSAVE,
	XSAVEC
};

static enum method method;
static u32 area_size;

static void choose_method(void)
{
	u32 a, b, c, d, size = LEGACY_AREA_SIZE + XSAVE_HEADER_SIZE;

	__cpuid(1, a, b, c, d);
	if (c & bit_OSXSAVE) {
		__cpuid_count(CPUID_XSAVE, 1, a, b, c, d);
		method = a & bit_XSAVEC ? XSAVEC : XSAVE;
		for (int component = 2; SAVED_COMPONENTS >> component; component++) {
			__cpuid_count(CPUID_XSAVE, component, a, b, c, d);
			if (SAVED_COMPONENTS >> component & 1)
				size = max(size, a + b);
		}
	}
	store_release(area_size, size);
}

static always_inline void save(char *area)
{
	for (int i = 0; i < XSAVE_HEADER_SIZE; i += sizeof(u64))
		*(volatile u64 *)(area + LEGACY_AREA_SIZE + i) = 0;
	if (method == XSAVEC)
		__asm__ volatile("xsavec64 (%0)" ::"r"(area), "a"(SAVED_COMPONENTS), "d"(0)
				 : "memory");
	else if (method == XSAVE)
		__asm__ volatile("xsave64 (%0)" ::"r"(area), "a"(SAVED_COMPONENTS), "d"(0)
				 : "memory");
	else
		__asm__ volatile("fxsave64 (%0)" ::"r"(area) : "memory");
}

static always_inline void restore(const char *area)
{
	if (method == FXSAVE)
		__asm__ volatile("fxrstor64 (%0)" ::"r"(area) : "memory");
	else
		__asm__ volatile("xrstor64 (%0)" ::"r"(area), "a"(SAVED_COMPONENTS), "d"(0)
				 : "memory");
}

/* As C expects it: an empty x87 stack, rounding to nearest, and no traps. */
static always_inline void reset_arithmetic(void)
{
	const u32 mxcsr = DEFAULT_MXCSR;
	u16 control, status;

	__asm__ volatile("ldmxcsr %2; fnstcw %0; fnstsw %1"
			 : "=m"(control), "=m"(status)
			 : "m"(mxcsr)
			 : "memory");
	if (control != DEFAULT_X87_CONTROL || status)
		__asm__ volatile("fninit" ::: "memory");
}

static noinline void tell(enum xcap_event event, u64 word, u64 sp)
{
	struct xcap_function_event details = { .size = sizeof(details),
					       .address = (void *)(word & ADDRESS_MASK),
					       .stack = (void *)sp };

	xcap_deliver_inline(event, &details, ALL_SLOTS);
}

static void on_call(u64 word, u64 sp)
{
	u32 kind = XCAP_RECORD_KIND(word);
	enum xcap_event event = kind == XCAP_RECORD_ENTER || kind == XCAP_RECORD_CALLCAP_ENTER ?
					EVENT_FUNCTION_ENTER :
					EVENT_FUNCTION_EXIT;
	char *area;

	if (kind > XCAP_RECORD_CALLCAP_EXIT || !xcap_is_heard(event))
		return;
	area = __builtin_alloca_with_align(load_acquire(area_size), XSAVE_ALIGN_BITS);
	save(area);
	reset_arithmetic();
	tell(event, word, sp);
	restore(area);
}

void xcap_calls_listen(bool listen)
{
	if (!area_size)
		choose_method();
	xcap_private_listen_to_calls(listen ? on_call : NULL);
}
