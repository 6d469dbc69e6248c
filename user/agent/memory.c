// SPDX-License-Identifier: MIT
/*
 * The hooks of the malloc family, and of C++'s new and delete.
 *
 * One allocator may call another, as libstdc++'s operator new calls malloc(), or
 * may not, as jemalloc's. Either way a block is told of once. Nothing is held
 * across a call of the real operator new, so it may throw through its hook.
 */
#include <linux/xcap.h>
#include <malloc.h>
#include <xcap/heap.h>

#include "agent/deliver.h"
#include "agent/hooks.h"

#define FRAME ((void *const *)__builtin_frame_address(0))

static always_inline void tell(enum xcap_event event, u32 kind, void *block, size_t bytes,
			       const char *type, void *const *frame)
{
	struct xcap_memory_event details = {
		.size = sizeof(details),
		.kind = kind,
		.address = block,
		.bytes = bytes,
		.caller = frame[1],
		.stack = frame + 2,
		.frame_pointer = frame[0],
		.type = type,
	};

	xcap_deliver_inline(event, &details, ALL_SLOTS);
}

static noinline void *tell_allocation(u32 kind, void *block, size_t bytes, void *const *frame)
{
	struct xcap_self *self = &xcap_self;

	if (self->resizing)
		return block;
	/* One that lies deeper was left behind by an exception. */
	if (self->new_frame && self->new_frame >= frame) {
		/* libstdc++ rounds an aligned new up to its alignment. */
		if (kind == XCAP_MEMORY_ALIGNED)
			bytes = min(bytes, self->new_bytes);
		frame = self->new_frame;
		kind = self->new_kind;
	}
	self->new_frame = NULL;
	if (block && block != self->told_block)
		tell(EVENT_ALLOCATION, kind, block, bytes, NULL, frame);
	self->told_block = block;
	return block;
}

static noinline void tell_deallocation(u32 kind, void *block, void *const *frame)
{
	if (block && xcap_is_heard(EVENT_DEALLOCATION) && block != xcap_self.deleted_block)
		tell(EVENT_DEALLOCATION, kind, block, 0, NULL, frame);
}

/* The barrier keeps the hook's frame: a tail call would give it up while it is being read. */
#define ALLOCATE(kind, bytes, call)                                 \
	({                                                          \
		void *block_;                                       \
		if (!xcap_is_heard(EVENT_ALLOCATION))               \
			return call;                                \
		xcap_self.told_block = NULL;                        \
		block_ = tell_allocation(kind, call, bytes, FRAME); \
		barrier();                                          \
		block_;                                             \
	})

HOOK(MEMORY_EVENTS, void *, malloc, size_t bytes)
{
	return ALLOCATE(XCAP_MEMORY_MALLOC, bytes, REAL(malloc)(bytes));
}

HOOK(MEMORY_EVENTS, void *, calloc, size_t count, size_t each)
{
	return ALLOCATE(XCAP_MEMORY_CALLOC, count * each, REAL(calloc)(count, each));
}

HOOK(MEMORY_EVENTS, void *, memalign, size_t alignment, size_t bytes)
{
	return ALLOCATE(XCAP_MEMORY_ALIGNED, bytes, REAL(memalign)(alignment, bytes));
}

HOOK(MEMORY_EVENTS, void *, aligned_alloc, size_t alignment, size_t bytes)
{
	return ALLOCATE(XCAP_MEMORY_ALIGNED, bytes, REAL(aligned_alloc)(alignment, bytes));
}

HOOK(MEMORY_EVENTS, void *, valloc, size_t bytes)
{
	return ALLOCATE(XCAP_MEMORY_ALIGNED, bytes, REAL(valloc)(bytes));
}

HOOK(MEMORY_EVENTS, void *, pvalloc, size_t bytes)
{
	return ALLOCATE(XCAP_MEMORY_ALIGNED, DIV_ROUND_UP(bytes, XCAP_PAGE_SIZE) * XCAP_PAGE_SIZE,
			REAL(pvalloc)(bytes));
}

HOOK(MEMORY_EVENTS, int, posix_memalign, void **block, size_t alignment, size_t bytes)
{
	int err;

	if (!xcap_is_heard(EVENT_ALLOCATION))
		return REAL(posix_memalign)(block, alignment, bytes);
	xcap_self.told_block = NULL;
	err = REAL(posix_memalign)(block, alignment, bytes);
	tell_allocation(XCAP_MEMORY_ALIGNED, err ? NULL : *block, bytes, FRAME);
	return err;
}

HOOK(MEMORY_EVENTS, void, free, void *block)
{
	if (READ_ONCE(xcap_listeners[EVENT_DEALLOCATION]))
		tell_deallocation(XCAP_MEMORY_MALLOC, block, FRAME);
	REAL(free)(block);
}

static void *resize(void *old, size_t bytes, void *const *frame);

HOOK(MEMORY_EVENTS, void *, realloc, void *old, size_t bytes)
{
	void *block;

	if (!xcap_pair_listeners(EVENT_ALLOCATION))
		return REAL(realloc)(old, bytes);
	block = resize(old, bytes, FRAME);
	barrier();
	return block;
}

HOOK(MEMORY_EVENTS, void *, reallocarray, void *old, size_t count, size_t each)
{
	size_t bytes;
	void *block;

	if (!xcap_pair_listeners(EVENT_ALLOCATION) || __builtin_mul_overflow(count, each, &bytes))
		return REAL(reallocarray)(old, count, each);
	block = resize(old, bytes, FRAME);
	barrier();
	return block;
}

/* The old block is told of first, as another thread may get its address at once. */
static void *resize(void *old, size_t bytes, void *const *frame)
{
	void *outer = xcap_self.deleted_block, *block;
	bool nested = xcap_self.resizing;

	/* A size of 0 frees it, and then no allocation need follow. */
	tell_deallocation(bytes ? XCAP_MEMORY_REALLOC : XCAP_MEMORY_MALLOC, old, frame);
	xcap_self.told_block = NULL;
	xcap_self.deleted_block = old;
	xcap_self.resizing = true;
	block = REAL(realloc)(old, bytes);
	xcap_self.resizing = nested;
	xcap_self.deleted_block = outer;
	/* Plug-ins pair the two events by their kind, so no operator new may claim the second. */
	xcap_self.new_frame = NULL;
	if (!xcap_is_heard(EVENT_ALLOCATION))
		return block;
	if (!block && old && bytes)
		tell_allocation(XCAP_MEMORY_KEPT, old, malloc_usable_size(old), frame);
	else
		tell_allocation(old && bytes ? XCAP_MEMORY_REALLOC : XCAP_MEMORY_MALLOC, block,
				bytes, frame);
	return block;
}

HOOK(MEMORY_EVENTS, void, xcap_heap_report, int operation, void *object, size_t bytes,
     const char *type)
{
	enum xcap_event event =
		operation == XCAP_HEAP_ALLOC ? EVENT_ALLOCATION : EVENT_DEALLOCATION;
	u32 kind = operation == XCAP_HEAP_FREE_RANGE ? XCAP_MEMORY_POOL_RANGE : XCAP_MEMORY_POOL;

	if (object && operation <= XCAP_HEAP_FREE_RANGE && xcap_is_heard(event))
		tell(event, kind, object, bytes, type, FRAME);
}

typedef void *new_function(size_t bytes, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

static always_inline void *call_new(new_function *real, u32 kind, size_t bytes, uintptr_t second,
				    uintptr_t third, void *const *frame)
{
	struct xcap_self *self = &xcap_self;
	void *block;

	/* One form may call another: the outermost is the program's. */
	if (self->new_frame <= frame) {
		self->new_frame = frame;
		self->new_kind = kind;
		self->new_bytes = bytes;
	}
	self->told_block = NULL;
	block = tell_allocation(kind, real(bytes, second, third), bytes, frame);
	barrier();
	return block;
}

static always_inline void call_delete(delete_function *real, u32 kind, void *block,
				      uintptr_t second, uintptr_t third, void *const *frame)
{
	void *outer = xcap_self.deleted_block;

	tell_deallocation(kind, block, frame);
	xcap_self.deleted_block = block;
	real(block, second, third);
	xcap_self.deleted_block = outer;
}

/* Every form takes up to two more words: a size, an alignment, or std::nothrow. */
#define HOOK_NEW(name, kind)                                                               \
	HOOK(MEMORY_EVENTS, void *, name, size_t bytes, uintptr_t second, uintptr_t third) \
	{                                                                                  \
		if (!xcap_is_heard(EVENT_ALLOCATION))                                      \
			return REAL(name)(bytes, second, third);                           \
		return call_new(REAL(name), kind, bytes, second, third, FRAME);            \
	}
#define HOOK_DELETE(name, kind)                                                         \
	HOOK(MEMORY_EVENTS, void, name, void *block, uintptr_t second, uintptr_t third) \
	{                                                                               \
		if (xcap_is_heard(EVENT_DEALLOCATION))                                  \
			call_delete(REAL(name), kind, block, second, third, FRAME);     \
		else                                                                    \
			REAL(name)(block, second, third);                               \
	}
#define HOOK_NEWS(parameters)                       \
	HOOK_NEW(_Znw##parameters, XCAP_MEMORY_NEW) \
	HOOK_NEW(_Zna##parameters, XCAP_MEMORY_NEW_ARRAY)
#define HOOK_DELETES(parameters)                       \
	HOOK_DELETE(_Zdl##parameters, XCAP_MEMORY_NEW) \
	HOOK_DELETE(_Zda##parameters, XCAP_MEMORY_NEW_ARRAY)

HOOK_NEWS(m)
HOOK_NEWS(mRKSt9nothrow_t)
HOOK_NEWS(mSt11align_val_t)
HOOK_NEWS(mSt11align_val_tRKSt9nothrow_t)
HOOK_DELETES(Pv)
HOOK_DELETES(Pvm)
HOOK_DELETES(PvRKSt9nothrow_t)
HOOK_DELETES(PvSt11align_val_t)
HOOK_DELETES(PvmSt11align_val_t)
HOOK_DELETES(PvSt11align_val_tRKSt9nothrow_t)
