/* SPDX-License-Identifier: MIT */
/*
 * Looks ahead through a thread's steps for the exits of its open frames.
 *
 * The search ends with the slice. So a frame whose exit it finds is closed before the next
 * checkpoint, and what a checkpoint holds does not depend on it.
 */
#ifndef XCAP_ANALYSIS_EXIT_SEARCH_H
#define XCAP_ANALYSIS_EXIT_SEARCH_H

#include "lib/analysis/cursor.h"

struct exit_search {
	const struct xcap_replay *replay;
	struct xcap_step_cursor cursor;
	u32 steps_left;
};

/* It begins at the thread's next step, and finds nothing on a stack that the thread is not on. */
struct exit_search exit_search_begin(const struct xcap_replay *replay,
				     const struct xcap_thread *thread,
				     const struct xcap_stack *stack);
/*
 * Whether the first entry or exit that is not below the frame is that frame's exit. Ask about inner
 * frames before outer ones.
 */
bool exit_search_finds(struct exit_search *search, const struct xcap_frame *frame);

#endif
