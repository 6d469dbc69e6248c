/* SPDX-License-Identifier: MIT */
/*
 * --budget, kept by each thread for itself: a collector would learn of a new hot
 * function only milliseconds later. A thread earns a share of its CPU time, and
 * spends it on events and on parking.
 */
#ifndef XCAP_PROBE_BUDGET_H
#define XCAP_PROBE_BUDGET_H

#include "control/buffer.h"

/* Zeroed for each capture. */
struct xcap_budget {
	s64 credit;    /* in nanoseconds of the thread's time */
	u64 charged;   /* when */
	u64 cpu;       /* its CPU time when that was last read */
	u64 since_cpu; /* what it has earned since */
	u64 paused;
};

/* Charges a chunk's events. Returns whether the thread is in debt, and they have a part in it. */
bool xcap_budget_charge(struct xcap_budget *budget, const struct xcap_buffer *buffer, u32 events);
/* The time between these two is charged too. */
void xcap_budget_pause(struct xcap_budget *budget);
void xcap_budget_resume(struct xcap_budget *budget, const struct xcap_buffer *buffer);

/* Counts the short calls, and reports a function as it turns out hot. One caller at a time. */
void xcap_budget_find_hot(const struct xcap_buffer *buffer, const struct xcap_record *records,
			  u32 count, void (*found)(const struct xcap_buffer *buffer, u64 address));

#endif
