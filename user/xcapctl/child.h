/* SPDX-License-Identifier: MIT */
/* The command that `record` runs, and the signals that are meant for it. */
#ifndef XCAP_XCAPCTL_CHILD_H
#define XCAP_XCAPCTL_CHILD_H

#include <signal.h>

#include "util/base.h"

#define EXIT_OWN_FAILURE 125

struct child {
	pid_t pid;
	int status; /* as a shell gives it, once it has exited */
	bool exited;
	int crash; /* the signal that it, or an orphan of its, has died of; the caller clears it */
	bool wants_snapshot; /* SIGUSR1 has come; likewise */

	/* The rest is private. */
	char **argv;
	int gate, report;
	sigset_t awaited, original_mask;
	struct sigaction original_sigchld;
};

/* First of all, so that the command gets the signals' state that xcapctl got. */
void child_init(struct child *child, char **argv);
/* Forks; the child waits. `token` is for its environment, or NULL. These print why they fail. */
int child_create(struct child *child, const char *token);
/* Lets it call exec. If that fails, it has exited with 126 or 127. */
int child_run(struct child *child);
/* Or has it exit without. */
void child_cancel(struct child *child);
/* Sleeps until a signal comes, at most `ns`, and deals with it. */
void child_wait(struct child *child, u64 ns);
/* Once it has exited: whether processes that it started still run. */
bool child_left_others(void);
/* Explains the errno of a failed exec. */
void child_say_cannot_run(const char *command, int err);

#endif
