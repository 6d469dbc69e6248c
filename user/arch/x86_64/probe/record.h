/* SPDX-License-Identifier: MIT */
/* The steps of writing a record, which libxcap's probes and the injected runtime's share. */
#ifndef XCAP_PROBE_RECORD_H
#define XCAP_PROBE_RECORD_H

#include "arch/x86_64/probe/asm.h"
#include "runtime/probe/fetch.h"
#include "runtime/probe/process.h"
#include "runtime/probe/untimed.h"
#include "runtime/probe/window.h"

/* clang-format off */
#ifdef __ASSEMBLER__

/* As in <linux/xcap.h>, whose enums the assembler cannot read. */
#define KIND_SHIFT 56
#define RECORD_SIZE 16
#define ENTER 1
#define EXIT 2
#define CALLCAP_ENTER 3
#define CALLCAP_EXIT 4
#define FASTCAP_ENTER 5
#define FASTCAP_EXIT 6
#define FETCH_ENTER 0x48
#define UNTIMED_ENTER 0x51
#define FASTCAP_NAME_BIT 48
#define PATCHED_SITE_BIT 48

#define PREFETCH_AHEAD 1024

#define REGISTRY_GENERATION (xcap_control_pages + CONTROL_GENERATION)(%rip)
#define MODULE_GENERATION (xcap_control_pages + CONTROL_PAGE + CONTROL_GENERATION)(%rip)

.macro SAVE_SCRATCH
	mov	%rax, -8(%rsp)
	mov	%rdx, -16(%rsp)
	mov	%rcx, -24(%rsp)
	mov	%r11, -32(%rsp)
.endm

.macro RESTORE_SCRATCH
	mov	-8(%rsp), %rax
	mov	-16(%rsp), %rdx
	mov	-24(%rsp), %rcx
	mov	-32(%rsp), %r11
.endm

.macro SAVE_ARGUMENTS
	mov	%rdi, -40(%rsp)
	mov	%rsi, -48(%rsp)
.endm

.macro RESTORE_ARGUMENTS
	mov	-40(%rsp), %rdi
	mov	-48(%rsp), %rsi
.endm

/* With those above, they fill the red zone as struct xcap_probe_registers says. */
.macro SAVE_OTHERS
	mov	%r8, -64(%rsp)
	mov	%r9, -72(%rsp)
	mov	%r10, -80(%rsp)
	mov	%rbp, -88(%rsp)
	mov	%rbx, -96(%rsp)
	mov	%r12, -104(%rsp)
	mov	%r13, -112(%rsp)
	mov	%r14, -120(%rsp)
	mov	%r15, -128(%rsp)
.endm

/* Takes the window in %r11. Leaves its next slot in %rcx, or goes to `none` or `closed`. */
.macro FIND_SLOT none, closed
	test	%r11, %r11
	jz	\none
	mov	WINDOW_COMMITTED(%r11), %rcx
	cmp	WINDOW_LIMIT(%r11), %rcx
	jae	\closed
.endm

/* A slot's cache line was last on the collector's CPU, or in memory, so it is fetched early. */
.macro PREFETCH_SLOTS
	prefetchw PREFETCH_AHEAD(%rcx)
.endm

/* Goes to `slow` unless the stack pointer `sp` has the high half that the last base gave. */
.macro CHECK_STACK sp, slow
	lea	\sp, %rdx
	shr	$32, %rdx
	cmp	WINDOW_KEY_STACK(%r11), %edx
	jne	\slow
.endm

/*
 * Reserves the slot in %rcx, and as many more bytes as the register `extra` says. Stores the time
 * in %edx and the stack pointer `sp` in the slot, and leaves it in %rax; or goes to `slow`.
 */
.macro FILL_SLOT sp, slow, extra
	mov	%rcx, %rax
	.ifb	\extra
	add	$RECORD_SIZE, %rcx
	.else
	lea	RECORD_SIZE(%rcx,\extra), %rcx
	.endif
	cmpxchg	%rcx, WINDOW_CURSOR(%r11)
	jne	\slow
	mov	%edx, (%rax)
	lea	\sp, %edx
	mov	%edx, 4(%rax)
.endm

/* Both, with the time. What comes before the clock is read costs less than what comes after. */
.macro TAKE_SLOT sp, slow, extra
	PREFETCH_SLOTS
	CHECK_STACK "\sp", \slow
	rdtsc
	add	REGISTRY_GENERATION, %edx
	add	MODULE_GENERATION, %edx
	cmp	WINDOW_KEY_TIME(%r11), %edx
	jne	\slow
	mov	%eax, %edx
	FILL_SLOT "\sp", \slow, \extra
.endm

/* Goes to `cancelled` if a signal handler has ended the chunk before this record. */
.macro COMMIT word, cancelled
	mov	\word, 8(%rax)
	addq	$RECORD_SIZE, WINDOW_COMMITTED(%r11)
	js	\cancelled
.endm

/*
 * For a window that FIND_SLOT has found closed, which it may seem only because some sites are
 * untimed. The macro `word` loads the record's word into a register, and adds a number to its kind.
 * This goes to `closed`, to `timed` for any other site, or to `slow`; or else it has written the
 * record.
 */
.macro RECORD_UNTIMED word, sp, closed, timed, slow
	cmp	WINDOW_UNTIMED_LIMIT(%r11), %rcx
	jae	\closed
	\word	%rax
	mov	%eax, %edx
	and	$UNTIMED_OFFSET_MASK, %edx
	add	xcap_untimed_sites(%rip), %rdx
	cmp	(%rdx), %eax
	jne	\timed
	PREFETCH_SLOTS
	CHECK_STACK "\sp", \slow
	mov	REGISTRY_GENERATION, %edx
	add	MODULE_GENERATION, %edx
	add	xcap_untimed_serial(%rip), %edx
	sub	WINDOW_UNTIMED_KEY(%r11), %edx	/* which leaves the time, 0 */
	jne	\timed
	FILL_SLOT "\sp", \slow
	\word	%rdx, (UNTIMED_ENTER-ENTER)
	COMMIT	%rdx, \slow
.endm

/*
 * Likewise for a window that may seem closed only because the capture fetches
 * values. The macro `key` loads the site's key into the register that it is given. This goes to
 * `closed`, or to `plain` for a site without values, or else on with its fetcher in %rax.
 */
.macro FIND_FETCHER key, closed, plain
	cmp	WINDOW_FETCH_LIMIT(%r11), %rcx
	jae	\closed
	mov	WINDOW_FETCHERS(%r11), %rdx
	test	%rdx, %rdx		/* a signal handler may have reused the window */
	jz	\closed
	\key	%rax
	and	$(FETCH_BUCKETS - 1), %eax
	mov	(%rdx,%rax,4), %eax
	test	%eax, %eax
	jz	\plain
	add	%rdx, %rax
	\key	%rdx
8:	cmp	FETCHER_KEY(%rax), %rdx
	je	9f
	mov	FETCHER_NEXT(%rax), %rax
	test	%rax, %rax
	jnz	8b
	jmp	\plain
9:
.endm

/*
 * Writes a call's record with the registers that the fetcher in %rax wants, or goes to `slow`. It
 * takes %r11 and %rcx from FIND_SLOT, the record's word in %rdi, and its stack pointer in %rsi.
 */
.macro RECORD_VALUES slow
	SAVE_OTHERS
	mov	%rax, %r8
	mov	FETCHER_QUICK_SIZE(%r8), %r9
	test	%r9, %r9
	jz	8f
	lea	(%rcx,%r9), %rax
	cmp	WINDOW_FETCH_LIMIT(%r11), %rax
	jae	8f
	TAKE_SLOT (%rsi), 8f, %r9
	mov	%r9, %rcx
7:	mov	(FETCHER_QUICK - RECORD_SIZE)(%r8,%rcx), %rdx
	mov	(%rsp,%rdx), %rdx
	mov	%rdx, (%rax,%rcx)
	mov	(FETCHER_QUICK - RECORD_SIZE + 8)(%r8,%rcx), %rdx
	mov	%rdx, 8(%rax,%rcx)
	incq	WINDOW_NON_EVENTS(%r11)
	sub	$RECORD_SIZE, %ecx
	jnz	7b
	movabs	$((FETCH_ENTER - ENTER) << KIND_SHIFT), %rdx
	add	%rdi, %rdx
	mov	%rdx, 8(%rax)
	add	$RECORD_SIZE, %r9
	add	%r9, WINDOW_COMMITTED(%r11)
	jns	9f
8:	mov	-64(%rsp), %r8
	mov	-72(%rsp), %r9
	jmp	\slow
9:	mov	-64(%rsp), %r8
	mov	-72(%rsp), %r9
.endm

#define PROBE_REGISTERS_SIZE 208

/*
 * Calls C with %rdi, %rsi and a struct xcap_probe_registers, whose key is in %rdx. The program's
 * stack pointer lies `above` ours. The caller saves and restores the scratch registers and the
 * arguments.
 */
.macro CALL_SLOW_PATH function, above
	SAVE_OTHERS
	lea	\above(%rsp), %rax
	lea	-PROBE_REGISTERS_SIZE(%rsp), %rsp
	.cfi_adjust_cfa_offset PROBE_REGISTERS_SIZE
	.cfi_rel_offset %rbp, PROBE_REGISTERS_SIZE - 88
	mov	%rdx, (%rsp)
	.irp	number, 0, 1, 2, 3, 4, 5, 6, 7
	movq	%xmm\number, (8 + 8 * \number)(%rsp)
	.endr
	mov	%rax, 72(%rsp)
	mov	%rsp, %rdx
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	and	$-16, %rsp
	call	\function
	lea	PROBE_REGISTERS_SIZE(%rbp), %rsp
	.cfi_def_cfa %rsp, 8
	mov	-88(%rsp), %rbp
	.cfi_restore %rbp
	mov	-80(%rsp), %r10
	mov	-72(%rsp), %r9
	mov	-64(%rsp), %r8
.endm

/* Sets ZF if no capture covers this process, and no plug-in listens. */
.macro TEST_IDLE
	mov	REGISTRY_GENERATION, %edx
	add	MODULE_GENERATION, %edx
	cmp	xcap_quiet_generation(%rip), %edx
.endm

/* They go into the current section. */
.macro CONTROL_PAGES
	.balign CONTROL_PAGE
	.globl xcap_control_pages
	.hidden xcap_control_pages
	.type xcap_control_pages, @object
xcap_control_pages:
	.zero 2 * CONTROL_PAGE
	.size xcap_control_pages, . - xcap_control_pages
.endm

#endif
/* clang-format on */

#endif
