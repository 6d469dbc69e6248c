/* SPDX-License-Identifier: MIT */
/* Keeps room for names in a ring that has no collector to take them out. */
#ifndef XCAP_CONTROL_NOTE_SWEEP_H
#define XCAP_CONTROL_NOTE_SWEEP_H

#include "control/buffer.h"

/* For a process that is about to join, from the pid namespace that it names. */
void xcap_note_sweep(const struct xcap_buffer *ring, u64 pid_namespace);

#endif
