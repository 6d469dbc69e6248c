/* SPDX-License-Identifier: MIT */
/* The collector's side of the notes. */
#ifndef XCAP_CAPTURE_NOTES_H
#define XCAP_CAPTURE_NOTES_H

#include "capture/peers.h"
#include "control/buffer.h"

/* Space that was reserved, and not yet written when later notes were. */
struct xcap_note_hole {
	u64 begin;
	u64 end;
	u64 seen_ns;
};

struct xcap_notes {
	u64 position;
	XCAP_ARRAY(struct xcap_note_hole) holes;
	struct xcap_map handlers; /* the kernel's ids, to the trace's */
};

/* Reads the new ones. If it `consumes`, their space can be used again. */
void xcap_notes_read(struct xcap_notes *notes, const struct xcap_buffer *buffer, bool consumes,
		     struct xcap_peers *peers);
void xcap_notes_free(struct xcap_notes *notes);

#endif
