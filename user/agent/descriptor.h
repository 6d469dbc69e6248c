/* SPDX-License-Identifier: MIT */
/*
 * A socket of the agent's. The program may close it at any time, and then get its
 * number for a file of its own, so the agent checks before each use.
 */
#ifndef XCAP_AGENT_DESCRIPTOR_H
#define XCAP_AGENT_DESCRIPTOR_H

#include "util/base.h"

struct xcap_descriptor {
	int fd;
	u64 inode; /* 0 if there is none */
};

/* Takes over `fd`, and moves it up, out of the way of the program's numbers. */
void xcap_descriptor_adopt(struct xcap_descriptor *descriptor, int fd);
/* Returns the number, or -1 if it is not ours any more. Safe in signal handlers. */
int xcap_descriptor_get(const struct xcap_descriptor *descriptor);
void xcap_descriptor_close(struct xcap_descriptor *descriptor);

#endif
