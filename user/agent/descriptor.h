/* SPDX-License-Identifier: MIT */
/*
 * A socket of the agent's. The program may close it at any time, and then get its
 * number for a file of its own, so the agent checks before each use. Making a
 * socket takes the lowest free number for a moment, even if it fails, and the
 * program may be counting on that number. So the agent makes none that it need not.
 */
#ifndef XCAP_AGENT_DESCRIPTOR_H
#define XCAP_AGENT_DESCRIPTOR_H

#include "util/base.h"

struct xcap_descriptor {
	int fd;
	u64 inode;   /* 0 if there is none */
	u64 lost_at; /* when the agent found it closed */
};

/* Takes over `fd`, and moves it up, out of the way of the program's numbers. */
void xcap_descriptor_adopt(struct xcap_descriptor *descriptor, int fd);
/* Returns the number, or -1 if it is not ours any more. Safe in signal handlers. */
int xcap_descriptor_get(const struct xcap_descriptor *descriptor);
/* Of one that is not ours any more: whether the program has had time to open its own. */
bool xcap_descriptor_may_renew(struct xcap_descriptor *descriptor);
void xcap_descriptor_close(struct xcap_descriptor *descriptor);

#endif
