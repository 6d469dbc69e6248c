/* SPDX-License-Identifier: MIT */
/*
 * Once a function is parked (its probes are switched off), its open frames may never record an
 * exit. Such a frame is marked, unless its exit is in sight. It is then closed as soon as it is the
 * innermost, unless its exit is the very next step. A process parks functions in numbered batches,
 * which the format calls turns.
 */
#ifndef XCAP_ANALYSIS_PARKED_H
#define XCAP_ANALYSIS_PARKED_H

#include "lib/analysis/replay_state.h"

/* Takes the event that says that a process has carried out a turn, and marks its frames. */
void parked_take(struct xcap_replay *replay, const struct xcap_system_event *event);
/* Closes the innermost frames that are marked. It stops at one at `exit_sp`, unless that is 0. */
void parked_drop(struct xcap_replay *replay, struct xcap_thread *thread, u64 exit_sp);
/* Write and read each process's turn, as the last part of a checkpoint. */
void parked_save(const struct xcap_replay *replay, struct xcap_bytes *out);
void parked_restore(struct xcap_replay *replay, struct xcap_input *input);

#endif
