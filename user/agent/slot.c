// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/self.h"
#include "agent/slot.h"
#include "probe/listener.h"

_Static_assert(XCAP_ON_PROCESS_EXIT == 1ULL << EVENT_PROCESS_EXIT, "a bit for each event");
_Static_assert(offsetof(struct xcap_plugin, process_exit) ==
		       offsetof(struct xcap_plugin, thread_start) +
			       EVENT_PROCESS_EXIT * sizeof(void *),
	       "and a callback");

struct xcap_slot xcap_slots[XCAP_PLUGINS_MAX];
u32 xcap_listeners[EVENTS] __attribute__((aligned(64)));

/* Several threads may do this at once. The last to finish leaves it right. */
static void publish(struct xcap_slot *slot)
{
	u32 bit = xcap_slot_bit(slot);
	u64 events;

	do {
		events = xcap_slot_hears(slot);
		/* Ends are heard from before their beginnings until after, so none is missed. */
		for (int event = EVENTS; event--;) {
			if (events >> event & 1)
				__atomic_fetch_or(&xcap_listeners[event], bit, __ATOMIC_SEQ_CST);
		}
		for (int event = 0; event < EVENTS; event++) {
			if (!(events >> event & 1))
				__atomic_fetch_and(&xcap_listeners[event], ~bit, __ATOMIC_SEQ_CST);
		}
	} while (events != xcap_slot_hears(slot));
}

/* Returns whether anything changed. */
static bool change_status(struct xcap_slot *slot, u64 clear, u64 set)
{
	u64 old;

	do {
		old = READ_ONCE(slot->status);
		if (old == ((old & ~clear) | set))
			return false;
	} while (!compare_swap(slot->status, old, (old & ~clear) | set));
	publish(slot);
	return true;
}

void xcap_slot_allow(struct xcap_slot *slot, u64 events)
{
	change_status(slot, 0, events << STATUS_ALLOWED_SHIFT);
}

void xcap_slot_silence(struct xcap_slot *slot)
{
	change_status(slot, 0, STATUS_SILENCED);
}

static struct xcap_slot *slot_of(const struct xcap_host *host)
{
	return container_of(host, struct xcap_slot, host);
}

static int host_set_events(const struct xcap_host *host, uint64_t events)
{
	if (events & ~slot_of(host)->answerable)
		return -EINVAL;
	if (change_status(slot_of(host), ALL_EVENTS, events))
		xcap_agent_wake();
	return 0;
}

static void host_detach(const struct xcap_host *host)
{
	if (change_status(slot_of(host), 0, STATUS_SILENCED))
		xcap_agent_wake();
}

static void host_mute_thread(const struct xcap_host *host, int mute)
{
	if (mute)
		xcap_self.muted++;
	else if (xcap_self.muted)
		xcap_self.muted--;
}

static int host_comment(const struct xcap_host *host, uint64_t value, const char *text)
{
	xcap_self.muted++;
	xcap_comment(value, text);
	xcap_self.muted--;
	return 0;
}

static int host_counter(const struct xcap_host *host, const char *name, int64_t value)
{
	if (!name || !*name)
		return -EINVAL;
	xcap_private_counter(name, value);
	return 0;
}

static uint64_t host_missed(const struct xcap_host *host)
{
	return READ_ONCE(slot_of(host)->missed);
}

void xcap_slot_init(struct xcap_slot *slot, u32 id)
{
	memcpy(slot->callbacks, (char *)&slot->plugin + offsetof(struct xcap_plugin, thread_start),
	       sizeof(slot->callbacks));
	slot->answerable = 0;
	for (int event = 0; event < EVENTS; event++)
		slot->answerable |= (u64) !!slot->callbacks[event] << event;
	slot->host = (struct xcap_host){
		.size = sizeof(slot->host),
		.id = id,
		.set_events = host_set_events,
		.detach = host_detach,
		.comment = host_comment,
		.counter = host_counter,
		.mute_thread = host_mute_thread,
		.missed = host_missed,
	};
	slot->state = NULL;
	slot->capture = 0;
	WRITE_ONCE(slot->missed, 0);
	store_release(slot->status, slot->plugin.events & slot->answerable);
}
