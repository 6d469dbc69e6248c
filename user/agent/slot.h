/* SPDX-License-Identifier: MIT */
/* A slot holds one loaded plug-in. This is the part that any thread may touch, with no lock. */
#ifndef XCAP_AGENT_SLOT_H
#define XCAP_AGENT_SLOT_H

#include <xcap/plugin.h>

#include "util/base.h"

/* The bits of XCAP_ON_*, and the order of the callbacks in struct xcap_plugin. */
enum xcap_event {
	EVENT_THREAD_START,
	EVENT_THREAD_EXIT,
	EVENT_MODULE_LOAD,
	EVENT_MODULE_UNLOAD,
	EVENT_FUNCTION_ENTER,
	EVENT_FUNCTION_EXIT,
	EVENT_EXCEPTION,
	EVENT_ALLOCATION,
	EVENT_DEALLOCATION,
	EVENT_COMMENT,
	EVENT_CAPTURE_START,
	EVENT_CAPTURE_STOP,
	EVENT_PROCESS_EXIT,
	EVENTS,
};

#define THREAD_EVENTS (XCAP_ON_THREAD_START | XCAP_ON_THREAD_EXIT)
#define MODULE_EVENTS (XCAP_ON_MODULE_LOAD | XCAP_ON_MODULE_UNLOAD)
#define MEMORY_EVENTS (XCAP_ON_ALLOCATION | XCAP_ON_DEALLOCATION)
#define ALL_EVENTS ((1ULL << EVENTS) - 1)
#define ALL_SLOTS UINT32_MAX

/* A slot's `status` holds the mask that the plug-in wants, the mask that it may have, and this. */
#define STATUS_ALLOWED_SHIFT 24
#define STATUS_SILENCED (1ULL << 63)

enum xcap_slot_phase {
	SLOT_FREE,
	SLOT_LOADING,
	SLOT_ACTIVE,
	SLOT_LEAVING, /* silent, and to be unloaded once no thread is inside */
	SLOT_SILENT,  /* a client's deadline has passed: it stays until one asks again */
	SLOT_UNLOADING,
};

struct xcap_slot {
	u64 status;
	void *state;
	void (*callbacks[EVENTS])(void *state, const void *event);
	struct xcap_host host;
	u64 answerable; /* the events that it has callbacks for */
	u64 missed;

	/* The rest is under the agent's lock. */
	enum xcap_slot_phase phase;
	enum xcap_detach_reason reason;
	struct xcap_plugin plugin; /* a copy, padded to our size */
	const struct xcap_plugin *origin;
	void *library; /* NULL if it registered itself */
	void *data;
	size_t data_size;
	u64 capture; /* the one that it knows to be running */
	char name[XCAP_PLUGIN_NAME_MAX];
};

extern struct xcap_slot xcap_slots[XCAP_PLUGINS_MAX];
/* For each event, the slots that listen. Only a hint: their status decides. */
extern u32 xcap_listeners[EVENTS];

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define xcap_for_each_plugin(slot) \
	for (struct xcap_slot *slot = xcap_slots; slot < xcap_slots + XCAP_PLUGINS_MAX; slot++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Fills in all that the first part needs from slot->plugin. Nothing is allowed yet. */
void xcap_slot_init(struct xcap_slot *slot, u32 id);
void xcap_slot_allow(struct xcap_slot *slot, u64 events);
void xcap_slot_silence(struct xcap_slot *slot);

static inline u32 xcap_slot_bit(const struct xcap_slot *slot)
{
	return 1U << (slot - xcap_slots);
}

static always_inline u64 xcap_slot_hears(const struct xcap_slot *slot)
{
	u64 status = __atomic_load_n(&slot->status, __ATOMIC_SEQ_CST);

	return status & STATUS_SILENCED ? 0 : status & status >> STATUS_ALLOWED_SHIFT & ALL_EVENTS;
}

/* The slots that listen to `event` or to the one after it, which is its counterpart. */
static inline u32 xcap_pair_listeners(enum xcap_event event)
{
	return READ_ONCE(xcap_listeners[event]) | READ_ONCE(xcap_listeners[event + 1]);
}

#endif
