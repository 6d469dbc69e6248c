/* SPDX-License-Identifier: MIT */
/*
 * This folder turns a trace into answers. At its heart is the replay, which turns the events of a
 * trace back into calls and waits, and reports each to a visitor. Every analysis and every export
 * is such a visitor, so they all agree on the stacks.
 *
 * The visitor sees each thread's events in order of time. It does not see those of different
 * threads in order, except that a thread is brought up to date before any kernel event that names
 * it.
 *
 * The modules of the replay, lowest first:
 *
 *     filter          which threads and times the user has asked about
 *     tasks           what the kernel's events say about each task: who waited, and for whom
 *     frames          the threads, stacks and frames that a visitor sees
 *     span            the spans that it sees
 *     visitor         the callbacks
 *     replay_state    what the modules below share
 *     cursor          a thread's position in the current slice
 *     exit_search     looking ahead for a frame's exit
 *     sync            the moments at which threads must be replayed in order
 *     space           the stacks of an address space, by address and by fiber id
 *     call_values     the arguments and results of the open calls
 *     stack           opening and closing frames
 *     stack_choice    which stack an event happened on
 *     switching       moving a thread from one stack to another
 *     fiber           switches that xcap_fiber_switch() announces
 *     forks           the frames that a child inherits from its parent
 *     parked          frames whose exit probes have been switched off
 *     spans           pairing up the events of spans
 *     thread          a thread's beginning, waits and end
 *     pause           the time for which a runtime has stopped a thread
 *     tail_calls      keeping a call open until what it has tail-called returns
 *     steps           pairing entries with exits
 *     shortcuts       the fast path for plain entries and exits
 *     bulk            a faster one still, for visitors that need no frame for each call
 *     advance         replaying one thread up to a given time
 *     plan            finding a slice's threads and sync points
 *     replay          merging the threads with the kernel's events
 *     checkpoint      saving and restoring a replay, so that a reader can start midway
 *     walk            feeding a trace file to a replay
 *
 * The analyses, lowest first:
 *
 *     merge           a slice's raw events in order of time, with no replay
 *     summarizer      a trace's summary
 *     histogram       durations and their percentiles
 *     kernel_time     system time and page faults for each frame
 *     edges           calls and times for each pair of caller and callee
 *     bulk_adder      adding calls to those on other threads
 *     profile         calls and times for each function
 *     groups          the same for each value of an argument
 *     tree            the same for each path of calls
 *     unprobed        threads that are known only from the kernel's events
 *     activity        times for each thread and each interrupt handler
 *     significance    whether one set of runs ranks above another by more than chance
 *     diff, gate      two profiles compared, and whether the new one is too slow
 *     machine_speed   how fast the machine was in each of several runs
 */
#ifndef XCAP_ANALYSIS_REPLAY_H
#define XCAP_ANALYSIS_REPLAY_H

#include "lib/analysis/filter.h"
#include "lib/analysis/visitor.h"
#include "lib/format/names.h"

/*
 * `summary` may be NULL. If given, it supplies the roots: the frames that were already open when a
 * thread's events began, which were found when the trace was written.
 */
struct xcap_replay *xcap_replay_new(const struct xcap_names *names,
				    const struct xcap_summary *summary, struct xcap_filter filter,
				    struct xcap_visitor *visitor);
/* Replays the next slice. Slices must come in the order of the file. */
void xcap_replay_slice(struct xcap_replay *replay, const struct xcap_slice *slice);
/* Ends every thread, at `time` or at its last event. The replay can then be used again. */
void xcap_replay_finish(struct xcap_replay *replay, u64 time);
/* Says that slices are missing here. Ends every thread, and treats later ones as begun midway. */
void xcap_replay_break(struct xcap_replay *replay);
void xcap_replay_free(struct xcap_replay *replay);

/* Visits every stack, running or suspended, in no particular order. */
void xcap_replay_visit_stacks(const struct xcap_replay *replay,
			      void (*visit)(void *context, struct xcap_stack *stack),
			      void *context);
/* Steps through the open spans, the oldest first. Give NULL for that one; NULL is also the end. */
struct xcap_span *xcap_replay_next_span(const struct xcap_replay *replay,
					const struct xcap_span *span);
/* Whether a call or a span that the filter selected is still open. */
bool xcap_replay_has_selected(const struct xcap_replay *replay);
/* Whether calls were left out for being deeper than XCAP_DEPTH_MAX. */
bool xcap_replay_too_deep(const struct xcap_replay *replay);
/* Returns why some callers may be wrong or missing, as a mask of enum xcap_doubt. */
u32 xcap_replay_doubts(const struct xcap_replay *replay);
/* Counts the spans that have been closed so far. */
struct xcap_span_counts xcap_replay_span_counts(const struct xcap_replay *replay);
/* Returns the task with that id, or NULL if no event has named it so far. */
const struct xcap_task *xcap_replay_task(const struct xcap_replay *replay, u32 tid);

/* Replaces the contents of `out` with a checkpoint: the state between two slices. */
void xcap_replay_save(const struct xcap_replay *replay, struct xcap_bytes *out);
/* Loads a checkpoint into a replay that has no threads. Marks the input if it is bad. */
void xcap_replay_restore(struct xcap_replay *replay, struct xcap_input *input);

#endif
