// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "agent/agent.h"
#include "agent/deliver.h"
#include "agent/roster.h"

bool xcap_roster_lock(struct xcap_roster *roster, u32 wait_ms)
{
	u32 vacated;

	if (!xcap_mutex_lock_within(&roster->lock, wait_ms))
		return false;
	xcap_self.muted++;
	vacated = __atomic_exchange_n(&roster->vacated, 0, __ATOMIC_SEQ_CST);
	for (struct xcap_member *member = roster->members; vacated && member;
	     member = member->next) {
		member->known &= ~vacated;
		member->told &= ~vacated;
	}
	return true;
}

void xcap_roster_unlock(struct xcap_roster *roster)
{
	xcap_self.muted--;
	pthread_mutex_unlock(&roster->lock);
}

void xcap_roster_vacate(struct xcap_roster *roster, u32 slots)
{
	__atomic_fetch_or(&roster->vacated, slots, __ATOMIC_SEQ_CST);
}

void xcap_roster_forked(struct xcap_roster *roster)
{
	pthread_mutex_init(&roster->lock, NULL);
}

void *xcap_roster_add(struct xcap_roster *roster, size_t size)
{
	struct xcap_member **end = &roster->members;

	while (*end)
		end = &(*end)->next;
	*end = calloc(1, size);
	return *end;
}

/* A slot that has changed hands since the lock was taken waits for the next holder. */
static u32 settled(struct xcap_roster *roster, u32 slots)
{
	return slots & ~__atomic_load_n(&roster->vacated, __ATOMIC_SEQ_CST);
}

void xcap_roster_arrive(struct xcap_roster *roster, struct xcap_member *member, const void *event)
{
	u32 untold = settled(roster, READ_ONCE(xcap_listeners[roster->arrival])) & ~member->told;

	if (member->departed)
		return;
	member->known |= xcap_pair_listeners(roster->arrival) | untold;
	member->told |= untold;
	xcap_deliver(roster->arrival, event, untold);
}

void xcap_roster_depart(struct xcap_roster *roster, struct xcap_member *member, const void *event)
{
	if (!member->departed)
		xcap_deliver(roster->arrival + 1, event, settled(roster, member->known));
	member->departed = true;
}

void xcap_roster_remove(struct xcap_member **link)
{
	struct xcap_member *member = *link;

	*link = member->next;
	free(member);
}
