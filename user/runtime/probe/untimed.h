/* SPDX-License-Identifier: MIT */
/*
 * Chooses the sites whose probes do not read the clock, for --count-below. Reading it is most of a
 * probe's cost, and tells little of a call that is hardly longer. Such a probe still writes its
 * record, so the counts and the callers stay exact.
 *
 * The fast path never tests for that. In such a capture a window has no `limit`, but an
 * `untimed_limit`, and so every probe takes a detour in which it looks for its site in a table.
 * Each record says whether it is timed, and so the table may change at any moment.
 */
#ifndef XCAP_PROBE_UNTIMED_H
#define XCAP_PROBE_UNTIMED_H

/*
 * A site's key is the low half of its record's word. These bits of it are its offset in the table.
 * A site whose place is taken stays timed, so the table is large enough for that to be rare.
 */
#define UNTIMED_OFFSET_MASK 0x3fffc

#ifndef __ASSEMBLER__

#include "runtime/buffer/buffer.h"

/* The table, once there is one. */
extern const u32 *xcap_untimed_sites;
/*
 * Grows when a module is loaded. The collector finds an untimed record's module by the time of its
 * base. So in a window that was opened earlier, every call is timed.
 */
extern u32 xcap_untimed_serial;

/* Whether the table is that capture's. */
bool xcap_untimed_is_in_use(const struct xcap_buffer *buffer);
/*
 * Call it with a chunk's records before sealing it, unless the serial has grown since it was
 * opened. The caller must serialize these calls.
 */
void xcap_untimed_review(const struct xcap_buffer *buffer, const struct xcap_record *records,
			 u32 count);
/* Call it before publishing new modules, which may lie where others' sites did. */
void xcap_untimed_forget(void);

#endif
#endif
