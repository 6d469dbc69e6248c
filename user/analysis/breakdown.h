/* SPDX-License-Identifier: MIT */
/* Where the time of a call, or of several together, went. A zeroed one is empty. */
#ifndef XCAP_ANALYSIS_BREAKDOWN_H
#define XCAP_ANALYSIS_BREAKDOWN_H

#include "analysis/tasks.h"

#define XCAP_STATES (XCAP_RUNNING + 1)
#define XCAP_WAKER_FRAMES 4

/* One function's part. Times include its callees, and count recursion once. */
struct xcap_share {
	u32 function;
	u32 open; /* its frames, while the call is being replayed */
	u64 calls;
	u64 self; /* running, without callees */
	u64 time[XCAP_STATES];
	double depth_by_time[XCAP_STATES]; /* each frame's depth times its time, summed */
};

/* The waits that one thread or handler caused or ended. */
struct xcap_culprit {
	enum xcap_state state;
	struct xcap_who who;
	struct xcap_handler handler;
	u32 function; /* where the thread blocked; 0 for other states, which strike anywhere */
	u64 time;
	u64 waits;
	u64 longest;
	/* Of the longest wait. */
	char process[XCAP_NAME_MAX + 1]; /* empty if unknown */
	u32 waker[XCAP_WAKER_FRAMES];	 /* the innermost first; 0 past the last */
	bool recorded;			 /* the waker has probes */
};

struct xcap_breakdown {
	u64 calls;
	u64 time[XCAP_STATES];
	XCAP_ARRAY(struct xcap_share) shares; /* the called function's first */
	struct xcap_map share_of;	      /* function to place, plus one */
	XCAP_ARRAY(struct xcap_culprit) culprits;
};

/* Returns its place in `shares`. */
size_t xcap_breakdown_add_share(struct xcap_breakdown *breakdown, u32 function);

/* Likewise, adding it only if it is new. */
static inline size_t xcap_breakdown_place(struct xcap_breakdown *breakdown, u32 function)
{
	size_t place = xcap_map_get(&breakdown->share_of, function);

	return likely(place) ? place - 1 : xcap_breakdown_add_share(breakdown, function);
}

/* These give a zeroed one if there is none. */
const struct xcap_share *xcap_breakdown_share(const struct xcap_breakdown *breakdown, u32 function);
const struct xcap_culprit *xcap_breakdown_culprit(const struct xcap_breakdown *breakdown,
						  const struct xcap_culprit *like);

/* Only so many are kept: the least gives way to a greater one. */
void xcap_breakdown_blame(struct xcap_breakdown *breakdown, const struct xcap_culprit *culprit);
/* Adds shares and culprits. A function that is open in `to` will bring its own time. */
void xcap_breakdown_merge(struct xcap_breakdown *to, const struct xcap_breakdown *from);
void xcap_breakdown_free(struct xcap_breakdown *breakdown);

#endif
