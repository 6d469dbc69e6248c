/* SPDX-License-Identifier: MIT */
/*
 * The state of parking, and its lock.
 *
 * The state is one *owner*, which says why sites are parked:
 *
 *   0              no site is parked
 *   a capture's id the first `applied` requests of that capture's list are parked
 *   FOR_IDLENESS   all sites are parked, because no capture or plug-in wants calls
 *   FOR_GOOD       some could not be restored, because the code can no longer be made writable
 *
 * The process is *settled* for a capture when nothing is parked for any other reason. Until then
 * its threads record nothing. One lock guards the state and the code. Probes only try it, since
 * they may have interrupted its holder.
 */
#ifndef XCAP_PROBE_PARK_STATE_H
#define XCAP_PROBE_PARK_STATE_H

#include "runtime/probe/sites.h"

#define FOR_IDLENESS UINT64_MAX
#define FOR_GOOD (UINT64_MAX - 1)
/* The sites of any further ELF objects are never parked. */
#define PARK_OBJECTS_MAX 2048

/* A child of fork() inherits this state together with the code that it describes. */
struct xcap_park_state {
	u64 owner;	/* see above */
	u32 applied;	/* how many requests of the owner's list */
	int error;	/* the -errno that stopped us from applying more */
	u32 generation; /* at which the owner was last known to be the right one */
	u64 idle_since; /* on CLOCK_MONOTONIC */
	bool missed; /* sites were parked until just now, and a capture may have yet to be told */
	u32 last_serial; /* of the newest object */
	u32 objects_used;
	struct xcap_sites objects[PARK_OBJECTS_MAX];
};

extern struct xcap_park_state xcap_park;

/* The first entry in use at or after `sites`, or NULL. */
static inline struct xcap_sites *object_from(struct xcap_sites *sites)
{
	const struct xcap_sites *end = xcap_park.objects + xcap_park.objects_used;

	while (sites < end && !sites->gate)
		sites++;
	return sites < end ? sites : NULL;
}

#define for_each_object(sites)                                                      \
	for (struct xcap_sites * (sites) = object_from(xcap_park.objects); (sites); \
	     (sites) = object_from((sites) + 1))

bool xcap_park_try_lock(void);
void xcap_park_lock(void);
void xcap_park_unlock(void);

/*
 * These also block signals while the lock is held. Otherwise a handler that calls exit() would wait
 * for the lock for ever, and one that calls longjmp() would never release it. The first two give the
 * thread's signal mask, which the last restores.
 */
bool xcap_park_try_lock_and_block(u64 *mask);
u64 xcap_park_lock_and_block(void);
void xcap_park_unlock_and_unblock(u64 mask);

#endif
