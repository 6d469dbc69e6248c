/* SPDX-License-Identifier: MIT */
/* The ids by which a source's events know the threads of nested pid namespaces. */
#ifndef XCAP_CAPTURE_ALIASES_H
#define XCAP_CAPTURE_ALIASES_H

#include "util/map.h"

struct xcap_alias {
	u64 since; /* in ticks: both namespaces and ids are used again */
	u32 tid;
	u32 pid;
	struct xcap_alias *earlier;
};

struct xcap_aliases {
	struct xcap_map latest;
};

void xcap_aliases_add(struct xcap_aliases *aliases, u32 pid_namespace, u32 own_tid,
		      struct xcap_alias alias);
/* Who had that id at `ticks`, or NULL. */
const struct xcap_alias *xcap_aliases_find(const struct xcap_aliases *aliases, u32 pid_namespace,
					   u32 own_tid, u64 ticks);
void xcap_aliases_free(struct xcap_aliases *aliases);

/* A thread's id in its own pid namespace, by /proc. 0 if it is gone. */
u32 xcap_innermost_id(u32 id);

#endif
