// SPDX-License-Identifier: MIT
#include <limits.h>
#include <linux/futex.h>

#include "control/sys.h"
#include "plugins/heap/gate.h"
#include "plugins/heap/now.h"

#define LANE_BITS 5

struct counter {
	u32 value;
} __attribute__((__aligned__(64)));

/* The child of a fork finds it zeroed: open, and with none of the threads that it has lost. */
static struct gate {
	struct counter closed;
	struct counter inside[1 << LANE_BITS];
} * gate;

int gate_init(void)
{
	gate = xcap_sys_alloc(sizeof(*gate));
	return gate ? (int)xcap_sys(SYS_madvise, gate, sizeof(*gate), MADV_WIPEONFORK) : -ENOMEM;
}

void gate_release(void)
{
	if (gate)
		xcap_sys(SYS_munmap, gate, sizeof(*gate));
	gate = NULL;
}

static u32 *lane_of(const void *thread)
{
	return &gate->inside[(uintptr_t)thread * 0x9e3779b97f4a7c15ULL >> (64 - LANE_BITS)].value;
}

/* Each side writes its word with a full barrier before it reads the other's. */
void gate_enter(const void *thread)
{
	for (;;) {
		fetch_add(*lane_of(thread), 1);
		if (likely(!load_acquire(gate->closed.value)))
			return;
		gate_leave(thread);
		xcap_sys(SYS_futex, &gate->closed.value, FUTEX_WAIT_PRIVATE, 1);
	}
}

void gate_leave(const void *thread)
{
	fetch_add(*lane_of(thread), -1);
}

bool gate_close(u64 deadline_ns)
{
	__atomic_store_n(&gate->closed.value, 1, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < ARRAY_SIZE(gate->inside); i++) {
		while (load_acquire(gate->inside[i].value)) {
			if (now_ns() > deadline_ns)
				return false;
			xcap_sys(SYS_nanosleep,
				 &(struct timespec){ .tv_nsec = 50 * NSEC_PER_USEC });
		}
	}
	return true;
}

void gate_open(void)
{
	store_release(gate->closed.value, 0);
	xcap_sys(SYS_futex, &gate->closed.value, FUTEX_WAKE_PRIVATE, INT_MAX);
}
