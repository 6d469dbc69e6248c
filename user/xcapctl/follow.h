/* SPDX-License-Identifier: MIT */
/* The running process that `record -p` follows, and what ends that. */
#ifndef XCAP_XCAPCTL_FOLLOW_H
#define XCAP_XCAPCTL_FOLLOW_H

#include <signal.h>

#include "capture/target.h"

struct follow {
	struct xcap_target target; /* its pid is 0 if a command is recorded instead */
	u64 duration_ns;	   /* 0 for no limit */
	bool over;
	bool exited;

	/* The rest is private. */
	sigset_t awaited;
	u64 deadline_ns;
	u64 checked_ns;
};

/* Before the capture starts, so that no signal can leave a trace unfinished. */
void follow_hold_signals(struct follow *follow);
void follow_begin(struct follow *follow, u64 start_ns);
/* Sleeps at most `ns`. Returns whether SIGUSR1 has come. */
bool follow_wait(struct follow *follow, u64 ns);
/* Its command line, for the trace. */
void follow_describe(const struct follow *follow, char *text, size_t size);

#endif
