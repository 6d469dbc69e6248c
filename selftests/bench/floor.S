/* SPDX-License-Identifier: GPL-2.0 */
/* The least that a timing probe can do: keep the registers, and read the clock. With EMPTY, not even that. */
	.text
	.balign 32
	.globl _penter, __return__
_penter:
__return__:
#ifndef EMPTY
	mov	%rax, -8(%rsp)
	mov	%rdx, -16(%rsp)
	rdtsc
	mov	-8(%rsp), %rax
	mov	-16(%rsp), %rdx
#endif
	ret

	.section .note.GNU-stack, "", @progbits
