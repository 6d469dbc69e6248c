// SPDX-License-Identifier: MIT
/* A shot's roots: the modules' variables, and each thread's stack, registers and TLS. */
#include <string.h>

#include "plugins/heap/scan.h"
#include "plugins/heap/sites.h"

/* A function that calls none may keep its variables this far below the stack pointer. */
#define RED_ZONE 128
/* How far a stack of the program's own making is read, as nothing says where it ends. */
#define FOREIGN_STACK_SIZE (1UL << 20)
#define MAX_TLS_MODULES (1UL << 16)

/* A holder is written when its first root is. */
struct source {
	struct xcap_heap_holder holder;
	uintptr_t origin; /* what the places count from */
	bool is_libc;
	u32 number;
};

static void write_root(struct scan *scan, struct source *source, u64 place, uintptr_t target)
{
	if (!source->number)
		source->number = xcap_heap_put_holder(scan->writer, &source->holder);
	xcap_heap_put_root(scan->writer, source->number, place, target);
}

/* glibc's bins point at chunks, and a chunk's header overlaps the end of the object before it. */
static bool is_chunk_header(const struct scan *scan, uintptr_t target)
{
	const struct object *object = scan_object_at(scan, target);

	return object && target % 16 == 0 && target != object->address &&
	       object->address + object->size - target <= 8;
}

static void write_span(struct scan *scan, struct source *source, struct span rest)
{
	struct span piece;

	while (memory_next_piece(&scan->memory, &rest, &piece)) {
		for_each_word(word, piece) {
			if (scan_may_be_pointer(scan, *word) &&
			    !(source->is_libc && is_chunk_header(scan, *word)))
				write_root(scan, source, (uintptr_t)word - source->origin, *word);
		}
	}
}

static void write_globals(struct scan *scan, const struct module *module)
{
	struct source source = {
		.holder = { .kind = XCAP_ROOT_GLOBAL, .module = module->number },
		.origin = module->bias,
		.is_libc = span_has(module->span, scan->layout->in_libc),
	};

	for (u32 i = 0; !module->is_xcaps && i < module->data_count; i++)
		write_span(scan, &source, module->data[i]);
}

static struct source source_of(const struct thread *thread, u32 kind, uintptr_t origin)
{
	return (struct source){ { thread->name, kind, .tid = thread->tid }, origin };
}

static void write_registers(struct scan *scan, const struct thread *thread)
{
	uintptr_t general = (uintptr_t)&thread->registers, vectors = (uintptr_t)thread->vectors;
	struct source source = source_of(thread, XCAP_ROOT_REGISTERS, general);

	write_span(scan, &source, (struct span){ general, general + sizeof(thread->registers) });
	write_span(scan, &source, (struct span){ vectors + VECTORS_START, vectors + VECTORS_END });
}

static struct span first_stack(const struct scan *scan)
{
	for (size_t i = scan->memory.count; i--;) {
		if (!strcmp(scan->memory.mappings[i].path, "[stack]"))
			return scan->memory.mappings[i].span;
	}
	return (struct span){ 0 };
}

/* pthread_create() puts a thread's TLS on top of its stack. */
static struct span created_stack(const struct scan *scan, const struct thread *thread)
{
	uintptr_t pointer = thread->registers.fs_base;
	const struct mapping *mapping = memory_find(&scan->memory, pointer);
	const struct object *object = scan_object_at(scan, pointer);

	if (!mapping)
		return (struct span){ 0 };
	return (struct span){ object ? object->address : mapping->span.start,
			      pointer - scan->layout->tls_size };
}

/* A thread that is on another stack, a coroutine's or a signal's, has its own read whole. */
static void write_stack(struct scan *scan, const struct thread *thread, uintptr_t sp)
{
	struct span created = created_stack(scan, thread);
	struct span own = thread->tid == scan->freeze->pid ? first_stack(scan) : created;
	const struct mapping *mapping = memory_find(&scan->memory, sp);
	struct source source = source_of(thread, XCAP_ROOT_STACK, own.start);

	if (span_has(own, sp)) {
		own.start = max(own.start, sp - RED_ZONE);
	} else if (mapping && !scan_object_at(scan, sp)) {
		/* After a fork, the main thread may be one that was created. */
		struct span other = { max(mapping->span.start, sp - RED_ZONE),
				      span_has(created, sp) ?
					      created.end :
					      min(mapping->span.end, sp + FOREIGN_STACK_SIZE) };

		source.origin = other.start;
		write_span(scan, &source, other);
	}
	source.origin = own.start;
	write_span(scan, &source, own);
}

static void mark(struct scan *scan, uintptr_t address)
{
	struct object *object = scan_object_at(scan, address);

	if (object)
		object->marked = true;
}

/*
 * The second word at the thread pointer leads to the blocks of modules that were loaded later: an
 * array of pairs, with its length in the pair before it.
 */
static void write_dynamic_tls(struct scan *scan, struct source *source, uintptr_t pointer)
{
	const uintptr_t *vector = (const uintptr_t *)((const uintptr_t *)pointer)[1];

	if (!memory_find(&scan->memory, (uintptr_t)vector - 16) || vector[-2] > MAX_TLS_MODULES)
		return;
	mark(scan, (uintptr_t)vector);
	for (uintptr_t i = 1; i <= vector[-2]; i++) {
		if (scan_object_at(scan, vector[2 * i])) {
			mark(scan, vector[2 * i]);
			write_root(scan, source, 0, vector[2 * i]);
		}
	}
}

static void write_tls(struct scan *scan, const struct thread *thread)
{
	const struct layout *layout = scan->layout;
	uintptr_t pointer = thread->registers.fs_base, lowest = pointer;
	struct source rest = source_of(thread, XCAP_ROOT_TLS, pointer - layout->tls_size);

	for (size_t i = 0; i < layout->count; i++) {
		const struct module *module = &layout->modules[i];
		uintptr_t start = pointer - module->tls_offset;
		struct source source = { { NULL, XCAP_ROOT_TLS, module->number, thread->tid },
					 start };

		if (!module->is_xcaps)
			write_span(scan, &source, (struct span){ start, start + module->tls_size });
		lowest = min(lowest, start);
	}
	rest.holder.name = NULL;
	write_span(scan, &rest, (struct span){ rest.origin, lowest });
	/* With the values of pthread_setspecific(). */
	write_span(scan, &rest, (struct span){ pointer, pointer + layout->descriptor_size });
	write_dynamic_tls(scan, &rest, pointer);
}

static void write_thread(struct scan *scan, const struct thread *thread)
{
	bool still = thread->state == THREAD_ASLEEP || thread->state >= THREAD_STOPPED;

	if (thread->state < THREAD_STOPPED)
		scan->outcome.flags |= XCAP_HEAP_ROOTS_MISSING;
	write_stack(scan, thread, still ? thread->registers.rsp : 0);
	write_registers(scan, thread);
	if (memory_find(&scan->memory, thread->registers.fs_base))
		write_tls(scan, thread);
}

/* The loader keeps its pointers in memory of its own, and in the stacks of threads that are gone. */
static void write_loaders_objects(struct scan *scan)
{
	const struct module *loader = layout_find(scan->layout, scan->layout->in_loader);
	struct source source = { { "the dynamic loader", XCAP_ROOT_OTHER } };

	for (size_t i = 0; loader && i < scan->count; i++) {
		const struct object *object = &scan->objects[i];

		if (object->site && !object->marked &&
		    span_has(loader->span, sites_get(object->site)->frames[0]))
			write_root(scan, &source, 0, object->address);
	}
}

void roots_write(struct scan *scan)
{
	for (size_t i = 0; i < scan->layout->count; i++)
		write_globals(scan, &scan->layout->modules[i]);
	for (u32 i = 0; i < scan->freeze->count; i++) {
		if (scan->freeze->threads[i].state != THREAD_GONE)
			write_thread(scan, &scan->freeze->threads[i]);
	}
	if (scan->freeze->incomplete)
		scan->outcome.flags |= XCAP_HEAP_ROOTS_MISSING;
	write_loaders_objects(scan);
}
