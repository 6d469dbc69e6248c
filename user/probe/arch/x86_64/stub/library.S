/* SPDX-License-Identifier: MIT */
/* In a shared library, the gate opens before the library's own constructors. */
#include "probe/arch/x86_64/asm.h"

	.section .init_array.00000, "aw", @init_array
	.balign 8
	.quad __xcap_load

OBJECT_NOTES
