/* SPDX-License-Identifier: MIT */
/* What a shot's types, sites and holders are called. Entries of one name get one number. */
#ifndef XCAP_HEAP_LABELS_H
#define XCAP_HEAP_LABELS_H

#include "heap/shot.h"

struct xcap_heap_labels {
	XCAP_ARRAY(char *) texts; /* sorted; the first is NULL, for the unknown */
	u32 *of_entry;		  /* by the number in the shot's table */
};

void xcap_heap_label_types(struct xcap_heap_labels *labels, const struct xcap_heap_shot *shot);
/* By `depth` frames, from the first that is not an allocator's. */
void xcap_heap_label_sites(struct xcap_heap_labels *labels, const struct xcap_heap_shot *shot,
			   u32 depth);
/* Every holder gets a name. */
void xcap_heap_label_holders(struct xcap_heap_labels *labels, const struct xcap_heap_shot *shot);
void xcap_heap_labels_free(struct xcap_heap_labels *labels);

/* Its function, or module+0xoffset. The caller frees it. */
never_null char *xcap_heap_frame_label(const struct xcap_heap_shot *shot,
				       const struct xcap_heap_frame *frame);

#endif
