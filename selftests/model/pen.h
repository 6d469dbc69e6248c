/* SPDX-License-Identifier: GPL-2.0 */
/* A made-up thread's or CPU's writer, which fills chunks through the probes' own window. */
#ifndef SELFTESTS_MODEL_PEN_H
#define SELFTESTS_MODEL_PEN_H

#include "probe/window.h"

#define PEN_PROCESS 1
#define PEN_PID 100
#define PEN_STACK_SIZE (1U << 20)

struct pen {
	struct xcap_window window;
	const struct xcap_buffer *buffer;
	u64 stack_top;
	u64 signal_stack_top;
	u64 lost;
	struct xcap_claimant claimant;
	u32 tid;       /* 0 for a CPU */
	bool starving; /* it finds no chunk, and loses its events */
};

/* Writes the notes of the process, whose one module is this program. */
void pen_introduce(const struct xcap_buffer *buffer);
void pen_put(struct pen *pen, u32 kind, u32 arg, u64 data, u64 sp);
void pen_put_text(struct pen *pen, u32 kind, u32 arg, u64 data, const char *text, u64 sp);
void pen_starve(struct pen *pen);

#endif
