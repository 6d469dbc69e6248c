/* SPDX-License-Identifier: MIT */
/*
 * Finding and switching the sites of one ELF object. No table lists them, so its
 * code is decoded from a function's start, and a site is a call that leads to the
 * object's own stub. The caller keeps any two of these calls apart.
 */
#ifndef XCAP_PROBE_SITES_H
#define XCAP_PROBE_SITES_H

#include "util/base.h"

struct xcap_sites {
	u8 *gate; /* NULL if this is no object's */
	u64 key;  /* of xcap_park_key() */
	u64 bias;
	u64 start, end; /* of all its segments */
	u8 *code;
	u32 code_size;
	int protection;
	const u8 *unwind_table; /* .eh_frame_hdr, or NULL */
	u32 *list;		/* offsets into the code: the parked, then the chosen */
	u32 parked;
	u32 chosen;
	bool idle; /* all that can be is parked */
};

/* For the object that holds that gate. Asks the loader, so not for signal handlers. */
bool xcap_sites_init(struct xcap_sites *sites, void *gate);
void xcap_sites_free(struct xcap_sites *sites);

/* The function that holds that address, by the unwind table. False if it is not there. */
bool xcap_sites_extent(const struct xcap_sites *sites, u64 address, u64 *start, u64 *size);
/*
 * Chooses the live sites of one function, and returns whether there are any. It leaves
 * alone a function that holds the probes of others, as -finstrument-functions inlines them.
 */
bool xcap_sites_choose(struct xcap_sites *sites, u64 start, u64 size);
void xcap_sites_choose_all(struct xcap_sites *sites);

/* Makes the chosen sites writable, or forgets them. Returns 0 or -errno. */
int xcap_sites_open(struct xcap_sites *sites);
/* Parks what was opened. */
void xcap_sites_park(struct xcap_sites *sites);
int xcap_sites_restore(struct xcap_sites *sites);
/* Whether xcap_sites_open() would work. */
int xcap_sites_try(const struct xcap_sites *sites);

#endif
