/* SPDX-License-Identifier: MIT */
/* What /proc and /sys say, read without libc. */
#ifndef XCAP_CONTROL_PROCFS_H
#define XCAP_CONTROL_PROCFS_H

#include "util/base.h"

struct xcap_process_stat {
	u32 pid; /* in the namespace that /proc was mounted in */
	u32 parent;
	u64 start_time;
	bool zombie;
};

/* Reads the start of a file as a string. Returns its length or -errno. */
long xcap_procfs_read(const char *path, char *text, size_t size);
/* A pid of 0 is the caller's. */
int xcap_procfs_stat(u32 pid, struct xcap_process_stat *process);
/* The inode number of the pid namespace, or 0 if /proc does not say. */
u64 xcap_procfs_pid_namespace(u32 pid);

#endif
