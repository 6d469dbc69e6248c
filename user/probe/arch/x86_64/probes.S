/* SPDX-License-Identifier: MIT */
/*
 * The probes. probe/window.h gives the protocol that they follow.
 *
 * They keep every register but the flags, and save the few that they use below
 * the stack pointer, where a signal frame does not reach. The slow path is C
 * that is compiled to use no vector or x87 register.
 */
#include "probe/arch/x86_64/asm.h"
#include "probe/process.h"
#include "probe/stub_abi.h"
#include "probe/window.h"

/* As in <linux/xcap.h>, whose enums the assembler cannot read. */
#define KIND_SHIFT 56
#define RECORD_SIZE 16
#define ENTER 1
#define EXIT 2
#define CALLCAP_ENTER 3
#define CALLCAP_EXIT 4
#define FASTCAP_ENTER 5
#define FASTCAP_EXIT 6
#define FASTCAP_NAME_BIT 48

/* A slot's line was last on the collector's CPU, or in memory. */
#define PREFETCH_AHEAD 1024

#define SITE_OFFSET_SHIFT 48
#define SITE_OFFSET_MAX 255
/* No sane frame is larger, so a %rbp further off is no frame pointer. */
#define FRAME_MAX (1 << 28)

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

/*
 * Reserves a slot, and stores the time and the stack pointer `sp` in it. Leaves
 * the slot in %rax and the window in %r11, or goes to `closed` or `slow`.
 */
.macro RESERVE sp, closed, slow
	mov	xcap_thread@gottpoff(%rip), %r11
	mov	%fs:(%r11), %r11
	test	%r11, %r11
	jz	\closed
	mov	WINDOW_CURSOR(%r11), %rcx
	cmp	WINDOW_LIMIT(%r11), %rcx
	jae	\closed
	prefetchw PREFETCH_AHEAD(%rcx)
	rdtsc
	add	REGISTRY_GENERATION, %edx
	add	MODULE_GENERATION, %edx
	cmp	WINDOW_KEY_TIME(%r11), %edx
	jne	\slow
	lea	\sp, %rdx
	rol	$32, %rdx
	cmp	WINDOW_KEY_STACK(%r11), %edx
	jne	\slow
	xor	%edx, %eax
	xor	%rax, %rdx		/* the low half is now the time */
	mov	%rcx, %rax
	add	$RECORD_SIZE, %rcx
	cmpxchg	%rcx, WINDOW_CURSOR(%r11)
	jne	\slow
	mov	%rdx, (%rax)
.endm

.macro COMMIT word
	mov	\word, 8(%rax)
	addq	$RECORD_SIZE, WINDOW_COMMITTED(%r11)
.endm

/* Sets ZF if no capture covers this process, and no plug-in listens. */
.macro TEST_IDLE
	mov	REGISTRY_GENERATION, %edx
	add	MODULE_GENERATION, %edx
	cmp	xcap_quiet_generation(%rip), %edx
.endm

/* The site is the probe's return address, and the function's own lies just above it. */
.macro SITE_PROBE name, kind
FUNCTION \name, 64
	endbr64
	SAVE_SCRATCH
	RESERVE 8(%rsp), 2f, 3f
	mov	(%rsp), %rdx
	bts	$(KIND_SHIFT + \kind - 1), %rdx
	COMMIT	%rdx
1:	RESTORE_SCRATCH
	ret
2:	TEST_IDLE
	je	1b
3:	SAVE_ARGUMENTS
	mov	(%rsp), %rdi
	bts	$(KIND_SHIFT + \kind - 1), %rdi
	lea	8(%rsp), %rsi
	jmp	record_slowly
END \name
.endm

SITE_PROBE probe_enter, ENTER
SITE_PROBE probe_exit, EXIT

/* %rdi: the record's word. %rsi: its stack pointer. Both sets of registers are saved. */
FUNCTION record, 64
	RESERVE	(%rsi), 2f, record_slowly
	COMMIT	%rdi
1:	RESTORE_ARGUMENTS
	RESTORE_SCRATCH
	ret
2:	TEST_IDLE
	je	1b
	jmp	record_slowly
END record

FUNCTION record_slowly
	lea	-48(%rsp), %rsp
	.cfi_adjust_cfa_offset 48
	SAVE	%r8
	SAVE	%r9
	SAVE	%r10
	SAVE	%rbp
	.cfi_rel_offset %rbp, 0
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	and	$-16, %rsp
	call	xcap_listener_take_call
	mov	%rbp, %rsp
	.cfi_def_cfa_register %rsp
	RESTORE	%rbp
	.cfi_restore %rbp
	RESTORE	%r10
	RESTORE	%r9
	RESTORE	%r8
	lea	48(%rsp), %rsp
	.cfi_adjust_cfa_offset -48
	RESTORE_ARGUMENTS
	RESTORE_SCRATCH
	ret
END record_slowly

.macro SET_KIND kind
	movabs	$(\kind << KIND_SHIFT), %rax
	or	%rax, %rdi
.endm

/* How far into the function the probe's site is tells a real entry from an inlined one. */
.macro SET_SITE_OFFSET
	mov	(%rsp), %rax
	sub	%rdi, %rax
	shr	$2, %rax
	mov	$SITE_OFFSET_MAX, %edx
	cmp	%rdx, %rax
	cmova	%rdx, %rax
	shl	$SITE_OFFSET_SHIFT, %rax
	or	%rax, %rdi
.endm

/*
 * The hooks of -finstrument-functions get the function and its return address.
 * Finding where that lies gives the same stack pointer at both ends of a call,
 * whatever the frame has done meanwhile. xcap-cc builds with frame pointers;
 * without them it takes a search, which the real slot is sure to end.
 */
.macro HOOK_PROBE name, kind, trust_frame_pointer
FUNCTION \name, 32
	endbr64
	SAVE_SCRATCH
	SAVE_ARGUMENTS
	TEST_IDLE
	je	4f
	.if \kind == CALLCAP_ENTER
	SET_SITE_OFFSET
	.endif
	SET_KIND \kind
	mov	%rsp, %rcx
	.if \trust_frame_pointer
	cmp	(%rsp), %rsi		/* a tail call: the frame is gone already */
	je	3f
	mov	%rbp, %rax
	sub	%rsp, %rax
	cmp	$FRAME_MAX, %rax
	jae	2f
	cmp	8(%rbp), %rsi
	jne	2f
	lea	8(%rbp), %rsi
	jmp	record
	.endif
1:	cmp	(%rcx), %rsi
	je	3f
2:	add	$8, %rcx
	jmp	1b
3:	mov	%rcx, %rsi
	jmp	record
4:	mov	-16(%rsp), %rdx
	ret
END \name
.endm

HOOK_PROBE framed_hook_enter, CALLCAP_ENTER, 1
HOOK_PROBE framed_hook_exit, CALLCAP_EXIT, 1
HOOK_PROBE hook_enter, CALLCAP_ENTER, 0
HOOK_PROBE hook_exit, CALLCAP_EXIT, 0

/* These know only the caller's stack pointer, `above` bytes over their own. */
.macro NAMED_PROBE name, kind, address, above
FUNCTION \name
	endbr64
	SAVE_SCRATCH
	SAVE_ARGUMENTS
	mov	\address, %rdi
	shl	$(64 - SITE_OFFSET_SHIFT), %rdi
	shr	$(64 - SITE_OFFSET_SHIFT), %rdi
	.if \kind == CALLCAP_ENTER
	SET_SITE_OFFSET
	.endif
	SET_KIND \kind
	lea	\above(%rsp), %rsi
	jmp	record
END \name
.endm

NAMED_PROBE callcap_enter, CALLCAP_ENTER, %rdi, 8
/* Lower, or an exit that is a tail call would look like the caller's. */
NAMED_PROBE callcap_exit, CALLCAP_EXIT, %rdi, 0
/* The callee's return address will lie where the probe's does. */
NAMED_PROBE fastcap_enter, FASTCAP_ENTER, %rsi, 0
NAMED_PROBE fastcap_exit, FASTCAP_EXIT, %rdi, 0

/* For the thunks of --xcap-fastcap. The callee's return address lies `above` the probe's. */
.macro THUNK_PROBE name, kind, above
FUNCTION \name, 32
	endbr64
	SAVE_SCRATCH
	SAVE_ARGUMENTS
	movabs	$(\kind << KIND_SHIFT | 1 << FASTCAP_NAME_BIT), %rdi
	.if \kind == FASTCAP_ENTER
	or	XCAP_FASTCAP_NAME_SLOT(%rsp), %rdi
	.endif
	lea	\above(%rsp), %rsi
	jmp	record
END \name
.endm

THUNK_PROBE thunk_enter, FASTCAP_ENTER, 0
THUNK_PROBE thunk_jump, FASTCAP_ENTER, 8
THUNK_PROBE thunk_exit, FASTCAP_EXIT, 0

.macro EXPORT name, target
	.globl \name
	ALIAS \name, \target
.endm

/* Weak, so that in a static program the stub's versions, which test the gate, win. */
.macro EXPORT_WEAK name, target
	.weak \name
	ALIAS \name, \target
.endm

EXPORT xcap_stub_enter, probe_enter
EXPORT xcap_stub_exit, probe_exit
EXPORT xcap_stub_hook_enter, framed_hook_enter
EXPORT xcap_stub_hook_exit, framed_hook_exit
EXPORT xcap_stub_fastcap_enter, thunk_enter
EXPORT xcap_stub_fastcap_jump, thunk_jump
EXPORT xcap_stub_fastcap_exit, thunk_exit

EXPORT_WEAK _penter, probe_enter
EXPORT_WEAK _pexit, probe_exit
EXPORT_WEAK __return__, probe_exit
EXPORT_WEAK __cyg_profile_func_enter, hook_enter
EXPORT_WEAK __cyg_profile_func_exit, hook_exit
EXPORT _CAP_Enter_Function, callcap_enter
EXPORT _CAP_Exit_Function, callcap_exit
EXPORT _CAP_Start_Profiling, fastcap_enter
EXPORT _CAP_End_Profiling, fastcap_exit

/* Not in .bss, where a program that restores its own data would write to them. */
	.section .rodata.xcap_control_pages, "a", @progbits
	.balign CONTROL_PAGE
	.globl xcap_control_pages
	.hidden xcap_control_pages
	.type xcap_control_pages, @object
xcap_control_pages:
	.zero 2 * CONTROL_PAGE
	.size xcap_control_pages, . - xcap_control_pages

OBJECT_NOTES
