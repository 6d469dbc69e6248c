/* SPDX-License-Identifier: MIT */
/* The calling thread's return addresses, in a few nanoseconds each. Takes no lock. */
#ifndef XCAP_PLUGINS_HEAP_UNWIND_H
#define XCAP_PLUGINS_HEAP_UNWIND_H

#include "util/base.h"

/* A frame as it is when a call returns to it. */
struct unwind_frame {
	uintptr_t pc, sp, bp;
};

/* Stores the frame's own address and its callers', up to `most`. Returns how many. */
unsigned int unwind(struct unwind_frame frame, u64 *pcs, unsigned int most);
/* Call it when code is unloaded. */
void unwind_forget(void);

#endif
