/* SPDX-License-Identifier: MIT */
/* An event of the kernel's on its way to the relay. The BPF programs include this too. */
#ifndef XCAP_CAPTURE_KERNEL_EVENT_H
#define XCAP_CAPTURE_KERNEL_EVENT_H

#include <linux/xcap.h>

/* After enum xcap_switch_reason: the thread that left the CPU is one that the source can't see. */
#define XCAP_SWITCH_UNSEEN (XCAP_SWITCH_EXITED + 1)

/* No record: `actor` has the id other.tid in its own pid namespace, whose inode is `detail`. */
#define XCAP_KERNEL_ALIAS 0xff

struct xcap_kernel_task {
	__u32 tid;
	__u32 pid; /* 0 if the name is not given */
	char name[XCAP_NAME_MAX + 1];
};

/* As a record, its arg is actor.tid, and its data other.tid with `detail` from bit 32. */
struct xcap_kernel_event {
	__u64 ns;   /* the kernel's monotonic clock */
	__u16 kind; /* one of the kernel's records, or XCAP_RECORD_GAP, with `detail` events lost */
	__u16 cpu;
	__u32 detail;
	struct xcap_kernel_task actor;
	struct xcap_kernel_task other;
};

#endif
