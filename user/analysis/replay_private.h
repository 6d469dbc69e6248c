/* SPDX-License-Identifier: MIT */
/* What the files of the replay share. */
#ifndef XCAP_ANALYSIS_REPLAY_PRIVATE_H
#define XCAP_ANALYSIS_REPLAY_PRIVATE_H

#include "analysis/replay.h"

/* A call this close below a frame is that frame's callee, with no further thought. */
#define NEAR_BYTES 4096
#define FORKS_KEPT 256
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
	u32 match;  /* the bits of `function` that an exit's frame must have too */
	s32 stride; /* the bytes by which it moves the top frame */
	u16 reach;  /* how far below the top frame the shortcut applies; 0 if there is none */
	u8 entry;
	bool plain; /* it has neither `match` nor `bracket` */
	u8 bracket; /* the flags of the frame that it opens or closes */
};

static inline u32 bracket_flags(const struct xcap_site *site)
{
	if (site->probe != XCAP_PROBE_FASTCAP)
		return 0;
	return site->flags & XCAP_SITE_BY_NAME ? XCAP_FRAME_BRACKET : XCAP_FRAME_BRACKETS;
}

/* A moment at which a thread's events must be taken in order with all the others. */
struct appointment {
	u64 time;
	u32 order;
	struct xcap_thread *thread;
};

/* Where a thread stood for one fork, or for several in a row. */
struct forked_stack {
	u64 token;
	u64 children;
	bool truncated;
	XCAP_ARRAY(struct xcap_frame) frames; /* its own, then those of the coroutine that it ran */
	size_t own_depth;
};

struct xcap_replay {
	const struct xcap_names *names;
	const struct xcap_summary *summary;
	struct xcap_filter filter;
	struct xcap_visitor *visitor;
	struct xcap_tasks tasks;
	struct xcap_map threads;
	struct xcap_map spaces;
	struct xcap_map parked; /* by process: the turn that it has reached */
	u64 time;		/* the end of the last slice */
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
/* Lets the thread that holds a stack get as far as this one. If true, the stack may be gone. */
bool space_catch_up(struct xcap_replay *replay, const struct xcap_thread *thread,
		    const struct xcap_stack *stack);
/* Among the stacks that are known by their addresses. */
struct xcap_stack *space_find(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp);
/* Frees a stack for this thread to go on in. Returns NULL if it can't be had. */
struct xcap_stack *space_take(struct xcap_replay *replay, const struct xcap_thread *thread,
			      struct xcap_stack *stack);
struct xcap_stack *space_discover(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp,
				  u64 fiber);
void space_give_id(struct xcap_space *space, struct xcap_stack *stack, u64 fiber);
/* The stack that had it is then known by its address. */
void space_free_id(struct xcap_space *space, u64 fiber);
/* If that memory lies in one of the thread's frames, the stack in it will end with the frame. */
void space_mark_host(struct xcap_thread *thread, u64 low, u64 high);
/* By its bounds, or by an estimate of them. */
bool stack_contains(const struct xcap_stack *stack, u64 sp);
/* False if `sp` is far below where the stack was last seen to stand. */
bool stack_reaches(const struct xcap_stack *stack, u64 sp);
void space_start_coroutine(struct xcap_replay *replay, struct xcap_thread *thread, u64 top,
			   u64 size);
/* Forgets the suspended stacks whose tops lie in [low, high]. */
void space_drop_range(struct xcap_replay *replay, struct xcap_thread *thread, u64 low, u64 high);
void space_abandon_suspended(struct xcap_replay *replay, struct xcap_thread *thread);

/* fiber.c */
void fiber_announce(struct xcap_thread *thread, u64 id, u64 sp);
/* While a switch is pending, moves to the stack of an event. `exit` is NULL unless it is one. */
void fiber_follow(struct xcap_replay *replay, struct xcap_thread *thread, u64 sp,
		  const struct xcap_site *exit);

/* forks.c */
void forks_save(struct xcap_replay *replay, const struct xcap_thread *thread, u64 token);
/* Gives a child the frames that its parent had. */
void forks_inherit(struct xcap_replay *replay, struct xcap_thread *thread, u64 token);

/* parked.c */
bool parked_site(const struct xcap_replay *replay, const struct xcap_thread *thread, u32 number);
void parked_take(struct xcap_replay *replay, const struct xcap_system_event *event);
/* Ends the innermost frames that are marked, but for one whose exit is at hand at `exit_sp`. */
void parked_drop(struct xcap_replay *replay, struct xcap_thread *thread, u64 exit_sp);
void parked_save(const struct xcap_replay *replay, struct xcap_bytes *out);
void parked_restore(struct xcap_replay *replay, struct xcap_input *input);

/* pause.c */
void pause_begin(struct xcap_replay *replay, struct xcap_thread *thread,
		 const struct xcap_system_event *event);
/* Does nothing unless the thread is paused. */
void pause_end(struct xcap_replay *replay, struct xcap_thread *thread, u64 time);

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
/* Charges the waits that were put off until a pending switch showed whose they are. */
void thread_charge_waits(struct xcap_replay *replay, struct xcap_thread *thread);

static inline bool stack_is_empty(const struct xcap_stack *stack)
{
	return stack->top == stack->base;
}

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
