/* SPDX-License-Identifier: MIT */
/* What libxcap learns when it loads, and its view of the two control pages. */
#ifndef XCAP_PROBE_PROCESS_H
#define XCAP_PROBE_PROCESS_H

#define CONTROL_GENERATION 4
#define CONTROL_PAGE 4096

#ifndef __ASSEMBLER__
#include "control/feed.h"

/* The part of the state that a child of fork() finds zeroed. */
struct xcap_unshared {
	struct xcap_link *link;
	struct xcap_writer *writers;
	struct xcap_writer *next_suspect;
	u32 pid;
	u32 parking; /* held by the one thread that may switch sites */
};

struct xcap_process {
	bool enabled;
	bool has_registry;
	bool has_device;
	u32 uid;
	u32 loaded_pid;
	u64 loaded_ns;
	struct xcap_token token;
	u64 main_stack_top;
	u64 stack_limit;
	struct xcap_unshared *unshared;
};

union xcap_control_page {
	struct xcap_control control;
	char bytes[CONTROL_PAGE];
};

extern struct xcap_process xcap_process;
/* The registry's page, then the module's. Zeroes until they are mapped over. */
extern union xcap_control_page xcap_control_pages[2];
/* The generation at which no capture was found to cover this process. */
extern u32 xcap_idle_generation;

/* Returns whether recording is possible at all. */
bool xcap_process_init(char **envp);
void xcap_process_map_gate(void *gate);
/* Until it is mapped again, probes reach libxcap even while no capture runs. */
void xcap_process_open_gate(void *gate);
/* For a process that is older than insmod. */
void xcap_process_retry_device(void);
const char *xcap_process_getenv(char **envp, const char *name);

static inline u32 xcap_generation(void)
{
	return load_acquire(xcap_control_pages[0].control.generation) +
	       load_acquire(xcap_control_pages[1].control.generation);
}
#endif

#endif
