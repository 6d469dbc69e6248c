// SPDX-License-Identifier: MIT
#include <limits.h>
#include <pthread.h>
#include <signal.h>

#include "control/sys.h"
#include "probe/author.h"
#include "probe/park.h"
#include "probe/process.h"
#include "probe/thread.h"

/* pthread_setspecific() allocates for any key past glibc's first block. */
#define KEYS_WITHOUT_MALLOC 32
/* More than the slow path uses. */
#define STACK_NEEDED 1280
/* A call this close to that of vfork() comes from the same frame, not from a signal handler. */
#define VFORK_FRAME_BYTES 512
#define FORK_SERIAL_BITS 24

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
/* The kernel kills a thread that has blocked the signal for its own fault or seccomp trap. */
#define BLOCKED_SIGNALS \
	(~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP)))

__thread struct xcap_thread xcap_thread __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key = KEYS_WITHOUT_MALLOC;
static u32 forks;

u64 xcap_thread_block_signals(void)
{
	u64 blocked = BLOCKED_SIGNALS, old = 0;

	xcap_sys(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &old, sizeof(old));
	return old;
}

void xcap_thread_restore_signals(u64 mask)
{
	xcap_sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

/* Returns the mask to restore. */
static u64 begin_critical(void)
{
	u64 old;

	/* If the stack is to overflow, let it do so now, when a handler can still jump out. */
	__asm__ volatile("testb $0, -%c0(%%rsp)" : : "i"(STACK_NEEDED) : "cc", "memory");
	old = xcap_thread_block_signals();
	xcap_thread.busy = true;
	xcap_thread.window = NULL;
	barrier();
	return old;
}

static void end_critical(u64 mask)
{
	if (xcap_thread.writer && xcap_thread.missed)
		xcap_writer_count_lost(xcap_thread.writer,
				       __atomic_exchange_n(&xcap_thread.missed, 0,
							   __ATOMIC_RELAXED));
	if (xcap_thread.writer && !xcap_thread.vforking)
		xcap_thread.window = xcap_writer_window(xcap_thread.writer);
	barrier();
	xcap_thread.busy = false;
	xcap_thread_restore_signals(mask);
}

static struct xcap_writer *own_writer(void)
{
	struct xcap_thread *self = &xcap_thread;
	u32 tid;

	/* fork() has wiped a child's copy. */
	if (self->writer && self->writer->owner)
		return self->writer;
	tid = xcap_sys(SYS_gettid);
	if (self->writer || tid != self->tid)
		self->capture_id = 0;
	self->tid = tid;
	self->vforking = 0;
	self->writer = xcap_writer_acquire(tid);
	if (!self->writer)
		return NULL;
	self->writer->author_tid = 0;
	if (exit_key < KEYS_WITHOUT_MALLOC && !self->exit_rounds)
		pthread_setspecific(exit_key, self);
	return self->writer;
}

static void put_marker(struct xcap_writer *writer, u32 kind, u64 data, u64 sp)
{
	xcap_writer_put(writer,
			&(struct xcap_entry){ .word = XCAP_RECORD_WORD(kind, data), .sp = sp });
}

/* A child that first records in a later capture must not match one of that capture's forks. */
static u64 fork_token_in(const struct xcap_writer *writer)
{
	u64 token = xcap_thread.fork_token;

	return token ? XCAP_RECORD_DATA(token + (writer->link->buffer.id << 40)) : 0;
}

static noinline void change_author(struct xcap_writer *writer, u32 tid, u64 sp)
{
	struct xcap_thread *self = &xcap_thread;
	bool borrowed = tid != self->tid;
	bool is_new = borrowed || self->capture_id != writer->link->buffer.id;
	bool is_child =
		borrowed || (tid == xcap_process.unshared->pid && tid != xcap_process.loaded_pid);

	xcap_author_describe(&writer->author, writer->link, tid);
	xcap_writer_read_name(writer);
	writer->author_tid = tid;
	if (is_new)
		writer->author.flags |= XCAP_THREAD_NEW;
	if (borrowed)
		writer->author.flags |= XCAP_THREAD_BORROWED;
	else
		self->capture_id = writer->link->buffer.id;
	xcap_writer_announce(writer, sp);
	if (is_new && is_child)
		put_marker(writer, XCAP_RECORD_FORKED, fork_token_in(writer), sp);
	self->fork_token = 0;
}

/*
 * A child of vfork() runs on its parent's TLS, and only the kernel can tell them
 * apart. An event of the parent's does not show that the child has come and gone:
 * it may be a signal handler's, just before the system call.
 */
static u32 tid_during_vfork(const struct xcap_writer *writer, u64 sp)
{
	struct xcap_thread *self = &xcap_thread;
	u32 tid = xcap_sys(SYS_gettid);

	if (tid != self->tid)
		return tid;
	self->vforking--;
	if (writer->author_tid != tid ||
	    sp - self->vfork_sp + VFORK_FRAME_BYTES < 2ULL * VFORK_FRAME_BYTES)
		self->vforking = 0;
	if (!self->vforking)
		self->fork_token = 0;
	return tid;
}

/* Returns the thread's writer, ready for the capture that covers the process, or NULL. */
static struct xcap_writer *prepare(u64 sp)
{
	struct xcap_writer *writer = own_writer();
	u32 generation = xcap_generation(), tid = xcap_thread.tid;

	if (!writer)
		return NULL;
	if (!writer->link || !xcap_link_is_fresh(writer->link, generation)) {
		xcap_process_retry_device();
		generation = xcap_generation();
		xcap_writer_set_link(writer, xcap_link_get_fresh(generation));
	}
	if (writer->link && !xcap_park_settle(writer->link))
		return NULL;
	if (!writer->link || !writer->link->buffer.header) {
		WRITE_ONCE(xcap_idle_generation, generation);
		return NULL;
	}
	xcap_writer_set_generation(writer, generation);

	if (xcap_thread.vforking)
		tid = tid_during_vfork(writer, sp);
	if (writer->author_tid != tid)
		change_author(writer, tid, sp);
	return writer;
}

static bool idle(u32 generation)
{
	return generation == READ_ONCE(xcap_idle_generation) || !xcap_process.enabled;
}

static bool lacks(const struct xcap_link *link, const struct xcap_preface *preface)
{
	return preface && load_acquire(*preface->written_to) != link->serial;
}

static noinline bool emit_blocked(const struct xcap_entry *entry,
				  const struct xcap_preface *preface)
{
	u64 mask = begin_critical();
	struct xcap_writer *writer = prepare(entry->sp);
	bool written;

	if (writer && lacks(writer->link, preface)) {
		preface->write(writer->link, preface->data);
		store_release(*preface->written_to, writer->link->serial);
	}
	written = writer && xcap_writer_put(writer, entry);
	end_critical(mask);
	return written;
}

static always_inline bool emit(const struct xcap_entry *entry, const struct xcap_preface *preface)
{
	struct xcap_window *window = READ_ONCE(xcap_thread.window);
	struct xcap_writer *writer = READ_ONCE(xcap_thread.writer);
	u32 generation = xcap_generation();

	if (window && READ_ONCE(window->cursor) && !lacks(writer->link, preface) &&
	    xcap_window_put(window, writer->link->buffer.clock, generation, entry))
		return true;
	if (idle(generation))
		return false;
	/* Called from a handler of one of the few signals that stay unblocked. */
	if (xcap_thread.busy) {
		fetch_add(xcap_thread.missed, xcap_record_is_event(entry->word));
		return false;
	}
	if (window && xcap_writer_starving(writer, generation, entry->word))
		return false;
	return emit_blocked(entry, preface);
}

bool xcap_thread_emit(const struct xcap_entry *entry)
{
	return emit(entry, NULL);
}

bool xcap_thread_emit_after(const struct xcap_entry *entry, const struct xcap_preface *preface)
{
	return emit(entry, preface);
}

void xcap_thread_emit_call(u64 word, u64 sp)
{
	xcap_thread_emit(&(struct xcap_entry){ .word = word, .arg = sp, .sp = sp });
}

/* Runs `action` with signals blocked, if a capture covers the process. */
static void with_writer(void (*action)(struct xcap_writer *writer, u64 sp), u64 sp)
{
	struct xcap_writer *writer;
	u64 mask;

	if (idle(xcap_generation()) || xcap_thread.busy)
		return;
	mask = begin_critical();
	writer = prepare(sp);
	if (writer)
		action(writer, sp);
	end_critical(mask);
}

static void mark_fork(struct xcap_writer *writer, u64 sp)
{
	xcap_thread.fork_token = (u64)writer->link->process << FORK_SERIAL_BITS |
				 fetch_add(forks, 1) % (1U << FORK_SERIAL_BITS);
	put_marker(writer, XCAP_RECORD_FORK, fork_token_in(writer), sp);
}

static void mark_vfork(struct xcap_writer *writer, u64 sp)
{
	mark_fork(writer, sp);
	xcap_thread.vforking = UINT8_MAX;
	xcap_thread.vfork_sp = sp;
}

/* Only for a thread that has recorded: the others have no frames to hand on. */
static void before_fork(void)
{
	if (xcap_thread.writer)
		with_writer(mark_fork, xcap_stack_pointer());
}

static void after_fork_in_parent(void)
{
	xcap_thread.fork_token = 0;
}

void xcap_thread_before_vfork(u64 sp)
{
	with_writer(mark_vfork, sp);
}

static void reread_signal_stack(struct xcap_writer *writer, u64 sp)
{
	/* Where the thread stands shows whether the stack lies in one of its frames. */
	put_marker(writer, XCAP_RECORD_JUMP, sp + sizeof(void *), sp);
	/* The same addresses in another frame are another stack, and no repetition. */
	put_marker(writer, XCAP_RECORD_SIGNAL_STACK, 0, sp);
	xcap_author_read_signal_stack(&writer->author);
	xcap_writer_announce(writer, sp);
}

void xcap_thread_signal_stack_changed(u64 sp)
{
	with_writer(reread_signal_stack, sp);
}

static void put_final_name(struct xcap_writer *writer, u64 sp)
{
	xcap_writer_read_name(writer);
	xcap_writer_put_name(writer, writer->author.tid, writer->author.name, sp);
}

static void end_thread(struct xcap_writer *writer, u64 sp)
{
	put_final_name(writer, sp);
	put_marker(writer, XCAP_RECORD_THREAD_END, 0, sp);
}

static void at_thread_exit(void *value)
{
	struct xcap_thread *self = &xcap_thread;
	u64 mask;

	/* After pthread_exit(), those destructors would seem to be called by the frames it left. */
	if (!self->exit_rounds && self->writer && self->writer->author_tid)
		xcap_thread_emit(&(struct xcap_entry){
			.word = XCAP_RECORD_WORD(XCAP_RECORD_JUMP, self->writer->author.stack_top),
			.sp = xcap_stack_pointer() });
	/* Wait for the last round, so that the program's own destructors come first. */
	if (++self->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
		pthread_setspecific(exit_key, value);
		return;
	}
	with_writer(end_thread, xcap_stack_pointer());

	mask = begin_critical();
	if (self->writer && self->writer->owner)
		xcap_writer_release(self->writer);
	self->writer = NULL;
	end_critical(mask);
}

static void end_process(struct xcap_writer *writer, u64 sp)
{
	char name[XCAP_NAME_MAX + 1];

	for (struct xcap_writer *other = load_acquire(xcap_process.unshared->writers); other;
	     other = other->next) {
		u32 owner = READ_ONCE(other->owner);

		if (owner && other != writer && !writer->link->foreign &&
		    xcap_author_name_of(owner, name))
			xcap_writer_put_name(writer, owner, name, sp);
		if (!owner && compare_swap(other->owner, 0, xcap_thread.tid)) {
			xcap_writer_flush(other);
			xcap_writer_release(other);
		}
	}
	put_final_name(writer, sp);
	put_marker(writer, XCAP_RECORD_PROCESS_END, 0, sp);
	xcap_writer_flush(writer);
}

void xcap_thread_process_ends(void)
{
	if (READ_ONCE(xcap_process.unshared->link))
		with_writer(end_process, xcap_stack_pointer());
}

void xcap_thread_init(void)
{
	if (pthread_key_create(&exit_key, at_thread_exit))
		exit_key = KEYS_WITHOUT_MALLOC;
	pthread_atfork(before_fork, after_fork_in_parent, NULL);
}
