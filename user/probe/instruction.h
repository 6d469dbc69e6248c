/* SPDX-License-Identifier: MIT */
/* The lengths of x86-64 instructions, by which a call is told from bytes that look like one. */
#ifndef XCAP_PROBE_INSTRUCTION_H
#define XCAP_PROBE_INSTRUCTION_H

#include "util/base.h"

#define XCAP_INSTRUCTION_MAX 15

/* Returns 0 for one that it does not know. *opcode is past the prefixes. */
u32 xcap_instruction_length(const u8 *code, const u8 **opcode);

#endif
