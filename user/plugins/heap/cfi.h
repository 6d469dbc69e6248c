/* SPDX-License-Identifier: MIT */
/* Reads a module's .eh_frame: how to get from a frame to its caller's, frame pointers or not. */
#ifndef XCAP_PLUGINS_HEAP_CFI_H
#define XCAP_PLUGINS_HEAP_CFI_H

#include "util/base.h"

/* Where the CFA is: the stack pointer before the call, just above the return address. */
enum cfi_base {
	CFI_END,      /* the outermost frame, a signal's, or one that nothing describes */
	CFI_SP,	      /* at rsp + offset */
	CFI_BP,	      /* at rbp + offset */
	CFI_REALIGNED /* stored at rbp - offset, and the caller's rbp at rbp */
};

struct cfi_rule {
	enum cfi_base base;
	u64 offset;
	u64 saved_bp; /* how far below the CFA the caller's rbp is; 0 if it is unchanged */
};

void cfi_init(void);
/* `pc` must be in code that is running, so that its module stays loaded. */
struct cfi_rule cfi_rule_at(uintptr_t pc);

#endif
