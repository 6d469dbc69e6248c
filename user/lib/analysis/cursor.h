/* SPDX-License-Identifier: MIT */
/*
 * A thread's position in the current slice. Its steps there lie in one or more runs, which plan.c
 * has chained through replay->next_run. A step holds only differences, so the cursor keeps the time
 * and the stack pointer of the step before.
 */
#ifndef XCAP_ANALYSIS_CURSOR_H
#define XCAP_ANALYSIS_CURSOR_H

#include "lib/analysis/replay_state.h"

#define NO_RUN UINT32_MAX

static inline bool cursor_is_in_slice(const struct xcap_replay *replay,
				      const struct xcap_thread *thread)
{
	return thread->cursor.slice == replay->slices && !thread->ended;
}

/* Returns the end of the run that holds the thread's next step, or 0 if it has none. */
static inline u32 cursor_seek(const struct xcap_replay *replay, struct xcap_step_cursor *cursor)
{
	while (cursor->run != NO_RUN) {
		const struct xcap_run *run = &replay->slice->runs.at[cursor->run];

		if (cursor->position < run->first + run->count)
			return run->first + run->count;
		cursor->run = replay->next_run.at[cursor->run];
		if (cursor->run == NO_RUN)
			break;
		run = &replay->slice->runs.at[cursor->run];
		cursor->position = run->first;
		cursor->time = run->time;
		cursor->sp = 0;
	}
	return 0;
}

/* Returns the time of the thread's next step in this slice, or UINT64_MAX if it has none. */
static inline u64 cursor_next_time(const struct xcap_replay *replay, struct xcap_thread *thread)
{
	if (!cursor_is_in_slice(replay, thread) || !cursor_seek(replay, &thread->cursor))
		return UINT64_MAX;
	return thread->cursor.time + replay->slice->delays.at[thread->cursor.position];
}

#endif
