/* SPDX-License-Identifier: MIT */
/* The decoder's inner loop for a capture that fetches values. */
#ifndef XCAP_COLLECT_KNOWN_VALUES_H
#define XCAP_COLLECT_KNOWN_VALUES_H

#include "lib/collect/known_loop.h"

/* Takes known calls one by one, and with them the values that are plain numbers. */
struct known_taken xcap_known_values_take(struct xcap_decoder *decoder, struct known_clock clock,
					  u32 context, const struct xcap_record *records,
					  size_t count);
/* Returns the code of a step that holds a value, and adds that step if it is new. */
u32 xcap_known_values_code(struct xcap_decoder *decoder, struct xcap_step step);

#endif
