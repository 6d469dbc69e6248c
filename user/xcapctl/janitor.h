/* SPDX-License-Identifier: MIT */
/*
 * A process restores its parked sites at its first probe after the capture, but it may
 * have none left that it runs into. The janitor restores them from outside, where that
 * is permitted. It is a process of its own, so that it also does if xcapctl is killed.
 */
#ifndef XCAP_XCAPCTL_JANITOR_H
#define XCAP_XCAPCTL_JANITOR_H

#include <sys/types.h>

#include "util/base.h"

struct janitor {
	pid_t pid; /* 0 if there is none */
	int socket;
};

/* Before the capture starts: it must not keep the capture's descriptor open. */
void janitor_start(struct janitor *janitor);
void janitor_add(const struct janitor *janitor, u32 pid);
/* After the capture has stopped. Waits until it is done. */
void janitor_finish(struct janitor *janitor);

#endif
