// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/note.h"
#include "model/pen.h"
#include "model/stage.h"
#include "probe/listener.h"

#define PROGRAM "/proc/self/exe"

/* A window asks whether a plug-in listens, and a pen has none. */
__attribute__((weak)) xcap_call_listener *xcap_calls_listener;

void pen_introduce(const struct xcap_buffer *buffer)
{
	struct xcap_note_process process = { .note.type = XCAP_NOTE_PROCESS,
					     .process = PEN_PROCESS,
					     .pid = PEN_PID };
	struct xcap_note_module module = { .note.type = XCAP_NOTE_MODULE,
					   .process = PEN_PROCESS,
					   .end = UINT32_MAX };
	struct xcap_note_name name = { .note.type = XCAP_NOTE_NAME, .id = 1 };
	struct stat st;

	if (stat(PROGRAM, &st))
		err(1, PROGRAM);
	module.inode = st.st_ino;
	module.mtime_ns = st.st_mtim.tv_sec * NSEC_PER_SEC + st.st_mtim.tv_nsec;
	xcap_note_write(buffer, &process.note, sizeof(process), "", true);
	xcap_note_write(buffer, &module.note, sizeof(module), PROGRAM, true);
	xcap_note_write(buffer, &name.note, sizeof(name), "handler", true);
}

static bool try_put(struct pen *pen, u32 kind, u32 arg, u64 data, const char *text, u64 sp)
{
	struct xcap_entry entry = { .word = XCAP_RECORD_WORD(kind, data), .arg = arg, .sp = sp };
	char padded[sizeof(struct xcap_remark)] = "";

	if (text) {
		memcpy(padded, text, strnlen(text, sizeof(padded)));
		entry.text = padded;
		entry.text_size = kind == XCAP_RECORD_NAME ? XCAP_NAME_MAX : data;
	}
	return xcap_window_put(&pen->window, pen->buffer->clock, 0, &entry);
}

static void refill(struct pen *pen, u64 sp)
{
	bool first = !pen->claimant.sequence;
	int chunk;

	xcap_window_seal(&pen->window, pen->buffer);
	chunk = xcap_chunk_claim(pen->buffer, &pen->claimant, stage_ticks);
	if (chunk < 0)
		errx(1, "the stage has too few chunks");
	xcap_window_open(&pen->window, pen->buffer, chunk, 0);
	if (!pen->tid)
		return;
	try_put(pen, XCAP_RECORD_THREAD, pen->tid, first ? XCAP_THREAD_NEW : 0, NULL, sp);
	try_put(pen, XCAP_RECORD_NAME, pen->tid, PEN_PID, "model", sp);
	try_put(pen, XCAP_RECORD_STACK, PEN_STACK_SIZE >> 10, pen->stack_top, NULL, sp);
	try_put(pen, XCAP_RECORD_SIGNAL_STACK, PEN_STACK_SIZE, pen->signal_stack_top, NULL, sp);
	if (pen->lost)
		try_put(pen, XCAP_RECORD_GAP, 0, pen->lost, NULL, sp);
	pen->lost = 0;
}

void pen_put_text(struct pen *pen, u32 kind, u32 arg, u64 data, const char *text, u64 sp)
{
	if (!pen->starving) {
		while (!try_put(pen, kind, arg, data, text, sp))
			refill(pen, sp);
	} else if (kind < XCAP_RECORD_BASE) {
		pen->lost++;
		xcap_chunk_count_loss(pen->buffer, pen->claimant.writer);
	}
}

void pen_put(struct pen *pen, u32 kind, u32 arg, u64 data, u64 sp)
{
	pen_put_text(pen, kind, arg, data, NULL, sp);
}

void pen_starve(struct pen *pen)
{
	xcap_window_seal(&pen->window, pen->buffer);
	pen->starving = true;
}
