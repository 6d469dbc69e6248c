/* SPDX-License-Identifier: MIT */
/*
 * What there is to say of a slow call beside its causes: a missing part, other threads, counters,
 * and xcap's own cost.
 */
#ifndef XCAP_SLOW_REMARKS_H
#define XCAP_SLOW_REMARKS_H

#include "lib/slow/attribution.h"
#include "lib/slow/root_text.h"

struct xcap_remark {
	const char *topic;
	char *text;
};

struct xcap_remarks {
	struct xcap_remark *at;
	size_t count;
	size_t capacity;
};

/* The caller frees the texts and the array. */
struct xcap_remarks xcap_remarks_on(const struct xcap_wording *wording,
				    const struct xcap_slow_call *call,
				    const struct xcap_diagnosis *diagnosis,
				    const struct xcap_baseline *baseline);

#endif
