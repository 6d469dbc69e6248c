/* SPDX-License-Identifier: MIT */
/* A capture's list of code to park, and what parking does to a byte. */
#ifndef XCAP_CONTROL_PARK_LIST_H
#define XCAP_CONTROL_PARK_LIST_H

#include "control/buffer.h"

/* The same in a process and its collector, and never 0. `stamp` is the note's inode plus mtime. */
u64 xcap_park_key(const char *path, const u8 *build_id, u32 size, u64 stamp);
/* False if the fresh chunks are gone already. */
bool xcap_park_list_create(const struct xcap_buffer *buffer);
/* Appends it, at `from` or later. False if the list is full. */
bool xcap_park_post(const struct xcap_buffer *buffer, u32 from, struct xcap_park_request request);
/* False at the list's end. */
bool xcap_park_read(const struct xcap_buffer *buffer, u32 index, struct xcap_park_request *request);

#define XCAP_OPCODE_CALL 0xe8
#define XCAP_OPCODE_JUMP 0xe9
#define XCAP_OPCODE_INDIRECT 0xff

/*
 * The first byte of a site when it is parked, or 0 if no site begins so. A thread
 * sees either byte, and either way a whole instruction that changes only flags.
 */
static inline u8 xcap_opcode_parked(u8 live)
{
	switch (live) {
	case XCAP_OPCODE_CALL:
		return 0xa9; /* test $imm32, %eax */
	case XCAP_OPCODE_JUMP:
		return 0xc3; /* ret, as the probe would have */
	case XCAP_OPCODE_INDIRECT:
		return 0x85; /* test %edx, slot(%rip) */
	default:
		return 0;
	}
}

#endif
