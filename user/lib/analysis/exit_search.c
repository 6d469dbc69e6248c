// SPDX-License-Identifier: MIT
#include "lib/analysis/exit_search.h"

/* This is more than a short call has inside it, and keeps a deep recursion from being slow. */
#define STEPS_MAX 4096

struct exit_search exit_search_begin(const struct xcap_replay *replay,
				     const struct xcap_thread *thread,
				     const struct xcap_stack *stack)
{
	bool has_steps = stack == thread->stack && cursor_is_in_slice(replay, thread);

	return (struct exit_search){ replay, thread->cursor, has_steps ? STEPS_MAX : 0 };
}

static bool ends_call(const struct xcap_names *names, const struct xcap_step *step,
		      const struct xcap_frame *frame)
{
	const struct xcap_site *site = xcap_names_site(names, step->value);

	return step->kind == XCAP_STEP_EXIT && site->function == frame->function &&
	       !(site->flags & XCAP_SITE_CONTINUES);
}

bool exit_search_finds(struct exit_search *search, const struct xcap_frame *frame)
{
	const struct xcap_slice *slice = search->replay->slice;
	struct xcap_step_cursor *cursor = &search->cursor;

	for (; search->steps_left && cursor_seek(search->replay, cursor); search->steps_left--) {
		const struct xcap_step *step = &slice->steps.at[slice->codes.at[cursor->position]];
		u64 sp = cursor->sp + step->sp_change;

		if (step_is_entry_or_exit(step) && sp >= frame->sp)
			return sp == frame->sp && ends_call(search->replay->names, step, frame);
		cursor->sp = sp;
		cursor->position++;
	}
	return false;
}
