/* SPDX-License-Identifier: MIT */
/* Gives a number to each allocation stack and to each text. 0 is none. Takes no lock. */
#ifndef XCAP_PLUGINS_HEAP_SITES_H
#define XCAP_PLUGINS_HEAP_SITES_H

#include "util/base.h"

#define SITE_FRAMES 15

/* A frame in an unloaded module holds the number of its name, and the address in its file. */
#define FRAME_UNLOADED (1ULL << 63)
#define FRAME_ADDRESS_BITS 40

struct site {
	u32 next;
	u32 type; /* a text */
	union {
		u64 frames[SITE_FRAMES]; /* filled up with zeroes */
		char text[SITE_FRAMES * sizeof(u64)];
	};
};

/* `site` must have been zeroed. */
u32 sites_add(struct site *site);
/* Keeps as much of it as fits a site. */
u32 sites_add_text(const char *text);
const struct site *sites_get(u32 number);
/* All numbers are below this. */
u32 sites_limit(void);

/* So that frames in a module that has gone are not named after the next one at its address. */
void sites_retire(const char *name, uintptr_t start, uintptr_t end, uintptr_t bias);
/* Only once no thread is inside the others. */
void sites_release(void);

#endif
