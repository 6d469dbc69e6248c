/* SPDX-License-Identifier: MIT */
/*
 * A window is a thread's private view of the chunk that it is filling.
 *
 * Only one thread touches a window, so the one thing to fear is a signal
 * handler with probes, which may come between any two instructions, fill any
 * number of chunks, and return or not. Whoever writes a record, here or in
 * arch/x86_64/probes.S:
 *
 *  1. reads the cursor;
 *  2. reads the clock, and checks that the key still matches: the generation of
 *     the control pages, and the high halves of time and stack pointer that the
 *     last base record gave;
 *  3. moves the cursor by a compare-and-swap, which needs no lock prefix. It
 *     fails if a handler has recorded anything since step 1, so times are in
 *     order and no record is read against another's base;
 *  4. stores the record, its kind last;
 *  5. adds its size to `committed`.
 *
 * If `committed` falls short of the cursor when a chunk is sealed, a probe was
 * interrupted after step 3. The chunk is then held back from reuse, and its
 * window with it, while the thread goes on in another window.
 *
 * Windows lie in memory that fork() wipes, which sends a child to the slow path.
 */
#ifndef XCAP_PROBE_WINDOW_H
#define XCAP_PROBE_WINDOW_H

#define WINDOW_CURSOR 0
#define WINDOW_KEY_TIME 8
#define WINDOW_KEY_STACK 12
#define WINDOW_LIMIT 16
#define WINDOW_COMMITTED 24

#ifndef __ASSEMBLER__
#include "control/chunk.h"

struct xcap_window {
	u64 cursor; /* an address; 0 unless the chunk is open */
	u64 key;
	u64 limit;     /* as `end`, but 0 where the assembly can't read the clock */
	u64 committed; /* the chunk's address plus the bytes written */
	u64 end;
	u64 quiet;	 /* slots written that are no events */
	u64 held_cursor; /* where the cursor stood, while the chunk is held */
	u32 generation;
	u32 chunk;
} __attribute__((aligned(64)));

struct xcap_entry {
	u64 word;
	u32 arg;
	u32 text_size;
	u64 sp;
	const void *text;
};

void xcap_window_open(struct xcap_window *window, const struct xcap_buffer *buffer, u32 chunk,
		      u32 generation);
/* False if there is no room, the window is of another generation, or handlers keep cutting in. */
bool xcap_window_put(struct xcap_window *window, enum xcap_clock clock, u32 generation,
		     const struct xcap_entry *entry);
void xcap_window_seal(struct xcap_window *window, const struct xcap_buffer *buffer);
/* Lets a held chunk go if its probe has finished, or if `give_up` says that it never will. */
void xcap_window_settle(struct xcap_window *window, const struct xcap_buffer *buffer, bool give_up);
#endif

#endif
