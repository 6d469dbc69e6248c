// SPDX-License-Identifier: MIT
/*
 * The stack pointers in the calls' records leave room for doubt after a jump: a
 * call with arguments on the stack looks like the child of a frame that is gone.
 * So the stubs report the jumps that they can see, and these records settle it.
 */
#include <setjmp.h>
#include <ucontext.h>

#include "probe/stub_abi.h"
#include "probe/thread.h"
#include "probe/transfer.h"

#define JMP_BUF_SP 6
#define MANGLE_ROTATION 17
#define RETURN_ADDRESS_SIZE 8

static bool reads_jmp_buf;
/* Where the function of a context from makecontext() returns to. */
static u64 context_start;

static u64 jmp_buf_sp(const struct __jmp_buf_tag *buffer)
{
	u64 mangled = buffer->__jmpbuf[JMP_BUF_SP], guard;

	__asm__("mov %%fs:0x30, %0" : "=r"(guard));
	return (mangled >> MANGLE_ROTATION | mangled << (64 - MANGLE_ROTATION)) ^ guard;
}

static void never_run(void)
{
}

void xcap_transfer_init(void)
{
	static ucontext_t context;
	static u64 stack[32];
	jmp_buf trial;

	/* The layout is glibc's own affair, so check it before relying on it. */
	if (!_setjmp(trial))
		reads_jmp_buf = (uintptr_t)trial - jmp_buf_sp(trial) < XCAP_PAGE_SIZE;

	context.uc_stack.ss_sp = stack;
	context.uc_stack.ss_size = sizeof(stack);
	makecontext(&context, never_run, 0);
	context_start = *(u64 *)context.uc_mcontext.gregs[REG_RSP];
}

static void emit(u32 kind, u32 arg, u64 data, u64 sp)
{
	xcap_thread_emit(&(struct xcap_entry){
		.word = XCAP_RECORD_WORD(kind, XCAP_RECORD_DATA(data)), .arg = arg, .sp = sp });
}

static void enter_new_stack(u64 top, u64 size, u64 sp)
{
	/* Where the thread stands shows whether the new stack lies in one of its frames. */
	emit(XCAP_RECORD_JUMP, 0, sp + RETURN_ADDRESS_SIZE, sp);
	emit(XCAP_RECORD_NEW_STACK, min(size, (u64)UINT32_MAX), top, sp);
}

/* There and back, which makes the stack known if uc_link or a library is what switches to it. */
static void visit_context(const ucontext_t *context, u64 sp)
{
	const stack_t *stack = &context->uc_stack;

	enter_new_stack((uintptr_t)stack->ss_sp + stack->ss_size - 1, stack->ss_size - 1, sp);
	emit(XCAP_RECORD_JUMP, 0, sp + RETURN_ADDRESS_SIZE, sp);
}

static void enter_context(const ucontext_t *context, u64 sp)
{
	u64 target = context->uc_mcontext.gregs[REG_RSP];
	u64 depth = target - (uintptr_t)context->uc_stack.ss_sp;

	if (depth >= context->uc_stack.ss_size || *(u64 *)target != context_start)
		emit(XCAP_RECORD_JUMP, 0, target, sp);
	else
		enter_new_stack(target, depth, sp);
}

void xcap_stub_transfer(const void *target, unsigned int kind, uintptr_t sp)
{
	switch (kind) {
	case XCAP_TRANSFER_LONGJMP:
		if (reads_jmp_buf)
			emit(XCAP_RECORD_JUMP, 0, jmp_buf_sp(target), sp);
		break;
	case XCAP_TRANSFER_SETCONTEXT:
		if (target)
			enter_context(target, sp);
		break;
	case XCAP_TRANSFER_MAKECONTEXT:
		/* Some libraries give only the top, and a size of 0. */
		if (((const ucontext_t *)target)->uc_stack.ss_size >= XCAP_PAGE_SIZE)
			visit_context(target, sp);
		break;
	case XCAP_TRANSFER_CATCH:
		emit(XCAP_RECORD_JUMP, 0, sp + RETURN_ADDRESS_SIZE, sp);
		break;
	case XCAP_TRANSFER_VFORK:
		xcap_thread_before_vfork(sp);
		break;
	case XCAP_TRANSFER_SIGALTSTACK:
		xcap_thread_signal_stack_changed(sp);
		break;
	default:
		break;
	}
}

int xcap_fiber_switch(uint64_t id)
{
	u64 sp = (uintptr_t)__builtin_dwarf_cfa() - RETURN_ADDRESS_SIZE;

	emit(XCAP_RECORD_FIBER, sp, id, sp);
	return 0;
}
