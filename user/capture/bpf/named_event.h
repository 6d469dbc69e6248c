/* SPDX-License-Identifier: (GPL-2.0 OR MIT) */
/* What the programs and their loader share. */
#ifndef XCAP_CAPTURE_BPF_NAMED_EVENT_H
#define XCAP_CAPTURE_BPF_NAMED_EVENT_H

#include "capture/kernel_event.h"

#define XCAP_BPF_CPUS_MAX 8192

/* The begin of a tasklet or a handler. Its end has no name, and all else is a plain event. */
struct xcap_named_event {
	struct xcap_kernel_event event;
	char name[128];
};

#endif
