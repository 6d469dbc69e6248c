// SPDX-License-Identifier: MIT
#include "lib/analysis/parked.h"
#include "lib/analysis/stack.h"

/* The fewest bytes that a process takes in a checkpoint. */
#define PROCESS_SIZE_MIN 2

void parked_take(struct xcap_replay *replay, const struct xcap_system_event *event)
{
	const struct xcap_thread *thread, *any = NULL;

	xcap_array_for_each(active, &replay->active) {
		if ((*active)->identity.process == event->other)
			replay->advance(replay, *active, event->time);
	}
	xcap_map_set(&replay->parked, event->other,
		     max(event->value, xcap_map_get(&replay->parked, event->other)));
	xcap_map_for_each(thread, &replay->threads) {
		if (thread->identity.process != event->other)
			continue;
		stack_mark_parked(replay, thread, thread->own, thread->own->base + 1);
		any = thread;
	}
	for (struct xcap_stack *stack = any ? any->space->stacks : NULL; stack; stack = stack->next)
		stack_mark_parked(replay, stack->thread ?: any, stack, stack->base + 1);
}

void parked_drop(struct xcap_replay *replay, struct xcap_thread *thread, u64 exit_sp)
{
	struct xcap_stack *stack = thread->stack;

	while ((stack->top->flags & XCAP_FRAME_PARKED) && (!exit_sp || stack->top->sp != exit_sp))
		stack_pop(replay, thread, stack, false);
}

static bool any_parked(const struct xcap_replay *replay)
{
	return replay->names->parked.count > 1;
}

void parked_save(const struct xcap_replay *replay, struct xcap_bytes *out)
{
	const struct xcap_space *space;
	size_t count = 0;

	if (!any_parked(replay))
		return;
	xcap_map_for_each(space, &replay->spaces)
		count += !!xcap_map_get(&replay->parked, space->process);
	xcap_put_varint(out, count);
	xcap_map_for_each(space, &replay->spaces) {
		u64 turn = xcap_map_get(&replay->parked, space->process);

		if (!turn)
			continue;
		xcap_put_varint(out, space->process);
		xcap_put_varint(out, turn);
	}
}

void parked_restore(struct xcap_replay *replay, struct xcap_input *input)
{
	bool has_list = any_parked(replay) && input->at < input->end;
	size_t left = has_list ? xcap_get_count(input, PROCESS_SIZE_MIN) : 0;

	for (; left && !input->bad; left--) {
		u64 process = xcap_get_varint(input);

		xcap_map_set(&replay->parked, process, xcap_get_varint(input));
	}
}
