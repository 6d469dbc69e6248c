/* SPDX-License-Identifier: MIT */
/* FastCAP records that give the callee's name, and which of a process's modules defines it. */
#ifndef XCAP_CAPTURE_IMPORTS_H
#define XCAP_CAPTURE_IMPORTS_H

#include "capture/peers.h"

static inline bool xcap_record_names_callee(u64 word)
{
	return XCAP_RECORD_KIND(word) == XCAP_RECORD_FASTCAP_ENTER &&
	       (word >> XCAP_FASTCAP_NAME_BIT & 1);
}

/* `word` has the name's address in `caller`'s file. `mappings` are its process's, by time. */
u32 xcap_imports_site(struct xcap_binaries *binaries, struct xcap_binary *caller, u64 word,
		      const struct xcap_mapping *mappings, size_t count);

#endif
