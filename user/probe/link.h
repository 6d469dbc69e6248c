/* SPDX-License-Identifier: MIT */
/* A link is the process's membership of one capture, or its knowledge that none covers it. */
#ifndef XCAP_PROBE_LINK_H
#define XCAP_PROBE_LINK_H

#include "control/buffer.h"

struct xcap_link {
	struct xcap_buffer buffer; /* its header is NULL if no capture covers the process */
	u32 references;
	u32 generation; /* of the control pages, when this was last found to be the right one */
	u32 scope;
	u32 process;
	u32 serial;   /* unlike any earlier link's, also the parent's */
	bool foreign; /* the process is in another pid namespace than the capture */
	bool disowned_names;
};

/* Both return a reference, or NULL. The second first joins or leaves as need be. */
struct xcap_link *xcap_link_get(void);
struct xcap_link *xcap_link_get_fresh(u32 generation);
void xcap_link_put(struct xcap_link *link);

/* Whether xcap_link_get_fresh() would return this link. */
bool xcap_link_is_fresh(const struct xcap_link *link, u32 generation);

#endif
