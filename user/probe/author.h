/* SPDX-License-Identifier: MIT */
/* Finding out who the calling thread is, as a capture should know it. */
#ifndef XCAP_PROBE_AUTHOR_H
#define XCAP_PROBE_AUTHOR_H

#include "probe/writer.h"

/* Fills in all but the name. `tid` is the thread's id in its own namespace. */
void xcap_author_describe(struct xcap_author *author, const struct xcap_link *link, u32 tid);
void xcap_author_read_signal_stack(struct xcap_author *author);
/* Reads another thread's name. */
bool xcap_author_name_of(u32 tid, char *name);

#endif
