/* SPDX-License-Identifier: MIT */
/* What the files of the replay share. */
#ifndef XCAP_ANALYSIS_REPLAY_PRIVATE_H
#define XCAP_ANALYSIS_REPLAY_PRIVATE_H

#include "analysis/replay.h"

/* A call this close below a frame is that frame's callee, with no further thought. */
#define NEAR_BYTES 4096
#define FORKS_KEPT 64
#define NO_RUN UINT32_MAX

/* The threads and coroutines of one address space. */
struct xcap_space {
	u32 process;
	u32 threads;
	bool truncated;		   /* its coroutines may be older than what is known of them */
	struct xcap_stack *stacks; /* all but the threads' own */
	void *by_address;	   /* a tsearch() tree of those that are not fibers */
	struct xcap_map fibers;
};

/* A step, with what the inner loop needs from its site. */
struct quick_step {
	u64 sp_change;
	u32 function;
	u32 site;
	u32 match; /* the bits of `function` that an exit's frame must have too */
	u16 reach; /* how far below the top frame the shortcut applies; 0 if there is none */
	u16 entry;
};

/* A moment at which a thread's events must be taken in order with all the others. */
struct appointment {
	u64 time;
	u32 order;
	struct xcap_thread *thread;
};

struct forked_stack {
	u64 token;
	bool truncated;
	XCAP_ARRAY(struct xcap_frame) frames;
};

struct xcap_replay {
	const struct xcap_names *names;
	const struct xcap_summary *summary;
	struct xcap_filter filter;
	struct xcap_visitor *visitor;
	struct xcap_tasks tasks;
	struct xcap_map threads;
	struct xcap_map spaces;
	u64 time; /* the end of the last slice */
	u64 stacks_made;
	bool broken;
	bool too_deep;

	struct forked_stack forks[FORKS_KEPT];
	u32 forks_made;

	const struct xcap_slice *slice;
	u64 slices;
	XCAP_ARRAY(struct quick_step) quick;
	XCAP_ARRAY(u32) next_run;
	XCAP_ARRAY(struct appointment) agenda;
	XCAP_ARRAY(struct xcap_thread *) active;
	XCAP_ARRAY(struct xcap_thread *) ended;
};

/* stack.c */
struct xcap_stack *stack_new(struct xcap_replay *replay);
void stack_free(struct xcap_stack *stack);
bool stack_grow(struct xcap_replay *replay, struct xcap_stack *stack);
/* At thread->now. Returns NULL past the limit on depth. */
struct xcap_frame *stack_push(struct xcap_replay *replay, struct xcap_thread *thread,
			      struct xcap_stack *stack, u32 site, u64 sp, u32 flags);
void stack_pop(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *stack,
	       bool complete);
void stack_abandon(struct xcap_replay *replay, struct xcap_thread *thread,
		   struct xcap_stack *stack);
/* Pushes the frames that later exits showed to have been open at thread->now. */
void stack_push_roots(struct xcap_replay *replay, struct xcap_thread *thread);

/* space.c */
struct xcap_space *space_join(struct xcap_replay *replay, u32 process);
void space_leave(struct xcap_replay *replay, struct xcap_thread *thread);
struct xcap_stack *space_add_stack(struct xcap_replay *replay, struct xcap_thread *thread, u64 low,
				   u64 high, u64 fiber);
void space_switch(struct xcap_replay *replay, struct xcap_thread *thread, struct xcap_stack *to);
/* Moves the thread to the stack that `sp` is on. `announced` if a record says that it jumps. */
void space_follow(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp, bool announced);
void space_follow_fiber(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp,
			bool is_exit);
void space_start_coroutine(struct xcap_replay *replay, struct xcap_thread *thread, u64 top,
			   u64 size);
/* Forgets the suspended stacks whose tops lie in [low, high]. */
void space_drop_range(struct xcap_replay *replay, struct xcap_thread *thread, u64 low, u64 high);
void space_abandon_suspended(struct xcap_replay *replay, struct xcap_thread *thread);

/* steps.c: takes any step, at `time`. */
void steps_take(struct xcap_replay *replay, struct xcap_thread *thread,
		const struct xcap_step *step, u64 time, u64 sp);

/* advance.c */
void advance_prepare(struct xcap_replay *replay);
/* Takes the thread's steps in this slice that come before `until`. */
void advance_thread(struct xcap_replay *replay, struct xcap_thread *thread, u64 until);

/* replay.c */
struct xcap_thread *thread_new(struct xcap_replay *replay, const struct xcap_identity *identity,
			       u64 time);
void thread_begin(struct xcap_replay *replay, struct xcap_thread *thread);
void thread_end(struct xcap_replay *replay, struct xcap_thread *thread, u64 time, bool exited);

static always_inline void frame_open(struct xcap_stack *stack, struct xcap_frame *frame,
				     u32 function, u32 site, u64 sp, u64 now, u32 flags)
{
	frame->sp = sp;
	frame->entered = now;
	memcpy(frame->away, stack->away, sizeof(frame->away));
	frame->callees = 0;
	frame->function = function;
	frame->site = site;
	frame->flags = flags;
	stack->top = frame;
}

static always_inline void frame_close(struct xcap_visitor *visitor,
				      const struct xcap_visitor *calls, struct xcap_thread *thread,
				      struct xcap_stack *stack, u64 now, bool complete)
{
	struct xcap_frame *frame = stack->top;
	struct xcap_call call = {
		.end = now,
		.total = now - frame->entered - xcap_stack_away(stack, XCAP_SUSPENDED),
		.complete = complete,
	};

	if (calls->leave)
		calls->leave(visitor, thread, stack, &call);
	frame[-1].callees += call.total;
	stack->top = frame - 1;
}

#endif
