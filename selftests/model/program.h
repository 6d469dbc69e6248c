/* SPDX-License-Identifier: GPL-2.0 */
/* A random program. It writes its records to a stage, and notes in a model what it really did. */
#ifndef SELFTESTS_MODEL_PROGRAM_H
#define SELFTESTS_MODEL_PROGRAM_H

#include "model/model.h"
#include "model/stage.h"

/* The seed also chooses its probes, its threads and which hard things it does. */
struct program *program_new(struct stage *stage, u32 seed);
void program_run(struct program *program, u32 steps);
/* For a capture that stops now. */
const struct model *program_stop(struct program *program);
void program_free(struct program *program);

#endif
