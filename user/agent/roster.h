/* SPDX-License-Identifier: MIT */
/*
 * Things that come and go, threads or modules, and which plug-ins know of each. A
 * plug-in is told once of each arrival, and then once of its departure. The lock
 * is held while it is told, which keeps the two in order.
 */
#ifndef XCAP_AGENT_ROSTER_H
#define XCAP_AGENT_ROSTER_H

#include <pthread.h>

#include "agent/slot.h"

/* Leads a block from malloc(). */
struct xcap_member {
	struct xcap_member *next;
	u32 known; /* the slots that followed the roster while it was there */
	u32 told;  /* those that have had its arrival */
	bool departed;
};

struct xcap_roster {
	pthread_mutex_t lock;
	enum xcap_event arrival; /* the departure is the next event */
	struct xcap_member *members;
	u32 vacated; /* slots that have a new plug-in, which knows nothing */
};

/* Also mutes the thread. False if it is not to be had in time. */
bool xcap_roster_lock(struct xcap_roster *roster, u32 wait_ms);
void xcap_roster_unlock(struct xcap_roster *roster);
/* Needs no lock. */
void xcap_roster_vacate(struct xcap_roster *roster, u32 slots);
/* In a child of fork(), where the lock's holder may be gone. */
void xcap_roster_forked(struct xcap_roster *roster);

/* A zeroed member at the roster's end, or NULL. */
void *xcap_roster_add(struct xcap_roster *roster, size_t size);
/* Each tells those that have yet to hear of it. */
void xcap_roster_arrive(struct xcap_roster *roster, struct xcap_member *member, const void *event);
void xcap_roster_depart(struct xcap_roster *roster, struct xcap_member *member, const void *event);
/* Frees the member that `link` points to, and leaves the next one there. */
void xcap_roster_remove(struct xcap_member **link);

#endif
