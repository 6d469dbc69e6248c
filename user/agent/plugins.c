// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/calls.h"
#include "agent/deliver.h"
#include "agent/hooks.h"
#include "agent/idle.h"
#include "agent/modules.h"
#include "agent/plugins.h"
#include "agent/threads.h"
#include "probe/listener.h"

#define KNOWN_FLAGS (XCAP_PLUGIN_SINGLE | XCAP_PLUGIN_REENTRANT)
#define CAPTURE_POLL_MS 10
#define LEAVING_POLL_MS_MAX 64

static u32 last_id;
static u32 leaving_poll_ms;

static bool is_loaded(const struct xcap_slot *slot)
{
	return slot->phase >= SLOT_ACTIVE && slot->phase <= SLOT_SILENT;
}

/* A plug-in built against a later header may be longer, if it leaves the new part empty. */
static int copy_plugin(struct xcap_plugin *to, const struct xcap_plugin *from,
		       struct xcap_outcome *outcome)
{
	bool newer = false;

	if (from->abi != XCAP_PLUGIN_ABI)
		return xcap_refuse(outcome, EPROTO,
				   "version mismatch: the plug-in has ABI %u, the agent %d; "
				   "rebuild it with the agent's <xcap/plugin.h>",
				   from->abi, XCAP_PLUGIN_ABI);
	memset(to, 0, sizeof(*to));
	memcpy(to, from, min((size_t)from->size, sizeof(*to)) / sizeof(void *) * sizeof(void *));
	for (size_t i = sizeof(*to); i < from->size && !newer; i++)
		newer = ((const char *)from)[i];
	if (newer || (to->flags & ~KNOWN_FLAGS) || (to->events & ~ALL_EVENTS))
		return xcap_refuse(outcome, EPROTO,
				   "version mismatch: the plug-in needs a newer agent");
	if (!to->name || !to->name[0])
		return xcap_refuse(outcome, ENOEXEC, "not a plug-in: it has no size or no name");
	return 0;
}

static bool is_twin(const struct xcap_slot *slot, const struct xcap_plugin *plugin,
		    const struct xcap_request *request)
{
	return slot->phase != SLOT_FREE && slot->origin == plugin &&
	       ((slot->plugin.flags & XCAP_PLUGIN_SINGLE) ||
		(slot->data_size == request->data_size &&
		 !memcmp(slot->data, request->data, request->data_size)));
}

static int take_slot(const struct xcap_plugin *plugin, const struct xcap_request *request,
		     struct xcap_outcome *outcome)
{
	struct xcap_slot *vacant = NULL;
	int err;

	xcap_for_each_plugin(slot) {
		if (is_twin(slot, plugin, request))
			return xcap_refuse(outcome, EEXIST, "already loaded: %s has id %u%s",
					   slot->name, slot->host.id,
					   slot->plugin.flags & XCAP_PLUGIN_SINGLE ?
						   "" :
						   ", and the same data");
		if (slot->phase == SLOT_FREE && !vacant)
			vacant = slot;
	}
	if (!vacant)
		return xcap_refuse(outcome, ENOSPC,
				   "limit reached: %d plug-ins are loaded; detach one first",
				   XCAP_PLUGINS_MAX);
	err = copy_plugin(&vacant->plugin, plugin, outcome);
	if (err)
		return err;
	vacant->data = calloc(1, request->data_size + 1);
	if (!vacant->data)
		return xcap_refuse(outcome, ENOMEM, "it is out of memory");
	memcpy(vacant->data, request->data, request->data_size);
	vacant->data_size = request->data_size;
	vacant->origin = plugin;
	vacant->phase = SLOT_LOADING;
	snprintf(vacant->name, sizeof(vacant->name), "%s", vacant->plugin.name);
	xcap_slot_init(vacant, ++last_id);
	outcome->slot = vacant;
	return 0;
}

static void release(struct xcap_slot *slot)
{
	free(slot->data);
	slot->data = NULL;
	if (slot->library)
		dlclose(slot->library);
	slot->phase = SLOT_FREE;
}

static int judge(struct xcap_outcome *outcome)
{
	char reason[XCAP_PLUGIN_MESSAGE_MAX];

	outcome->message[sizeof(outcome->message) - 1] = '\0';
	if (outcome->result >= 0)
		return 0;
	memcpy(reason, outcome->message, sizeof(reason));
	return xcap_refuse(outcome, ECANCELED, "the plug-in refused with %d%s%.470s",
			   outcome->result, reason[0] ? ": " : "", reason);
}

static int introduce(struct xcap_slot *slot, struct xcap_request *request,
		     struct xcap_outcome *outcome)
{
	int err = xcap_hooks_patch(slot->answerable);

	if (err)
		return xcap_refuse(outcome, EACCES, "can't hook the program's calls: %s",
				   strerror(-err));
	request->data = slot->data;
	request->message = outcome->message;
	if (slot->plugin.attach)
		outcome->result = slot->plugin.attach(&slot->host, request, &slot->state);
	return judge(outcome);
}

static void on_comment(u64 value, const char *text)
{
	struct xcap_comment_event event = { sizeof(event), 0, value, text ?: "" };

	if (xcap_is_heard(EVENT_COMMENT))
		xcap_deliver(EVENT_COMMENT, &event, ALL_SLOTS);
}

static void tell_of_capture(void)
{
	u64 running = xcap_private_capture();

	xcap_for_each_plugin(slot) {
		struct xcap_capture_event event = { sizeof(event), XCAP_EVENT_LATE, slot->capture };
		u32 bit = xcap_slot_bit(slot) & xcap_pair_listeners(EVENT_CAPTURE_START);

		if (!bit || slot->capture == running)
			continue;
		if (event.id)
			xcap_deliver(EVENT_CAPTURE_STOP, &event, bit);
		slot->capture = running;
		event.id = running;
		if (event.id)
			xcap_deliver(EVENT_CAPTURE_START, &event, bit);
	}
}

static void follow_masks(void)
{
	static bool hears_calls, gates_open;
	bool wanted = xcap_pair_listeners(EVENT_FUNCTION_ENTER);

	if (wanted != hears_calls) {
		hears_calls = wanted;
		xcap_calls_listen(wanted);
		xcap_idle_want_calls(wanted);
	}
	gates_open = wanted || (gates_open && !xcap_private_shut_gates());
	if (xcap_pair_listeners(EVENT_CAPTURE_START))
		tell_of_capture();
}

static void activate(struct xcap_slot *slot)
{
	u32 bit = xcap_slot_bit(slot), others = READ_ONCE(xcap_reentrant_slots) & ~bit;

	WRITE_ONCE(xcap_reentrant_slots,
		   others | (slot->plugin.flags & XCAP_PLUGIN_REENTRANT ? bit : 0));
	xcap_private_listen_to_comments(on_comment);
	xcap_roster_vacate(&xcap_threads, bit);
	xcap_roster_vacate(&xcap_modules, bit);
	slot->phase = SLOT_ACTIVE;

	xcap_slot_allow(slot, THREAD_EVENTS | MODULE_EVENTS);
	xcap_threads_survey(true);
	xcap_modules_survey(XCAP_EVENT_LATE, XCAP_PATIENCE_MS);
	xcap_slot_allow(slot, ALL_EVENTS);
	follow_masks();
}

int xcap_plugins_add(const struct xcap_plugin *plugin, void *library, struct xcap_request *request,
		     struct xcap_outcome *outcome)
{
	int err = take_slot(plugin, request, outcome);

	if (err) {
		if (library)
			dlclose(library);
		return err;
	}
	outcome->slot->library = library;
	err = introduce(outcome->slot, request, outcome);
	if (!err) {
		activate(outcome->slot);
		return 0;
	}
	release(outcome->slot);
	outcome->slot = NULL;
	return err;
}

int xcap_plugins_find(const char *name, struct xcap_outcome *outcome)
{
	xcap_for_each_plugin(slot) {
		char id[sizeof("4294967295")];

		snprintf(id, sizeof(id), "%u", slot->host.id);
		if (!is_loaded(slot) || (strcmp(name, id) != 0 && strcmp(name, slot->name) != 0))
			continue;
		if (outcome->slot) {
			outcome->slot = NULL;
			return xcap_refuse(outcome, ENOTUNIQ,
					   "several plug-ins are named '%s'; "
					   "give an id from `xcapctl ps`",
					   slot->name);
		}
		outcome->slot = slot;
	}
	return outcome->slot ? 0 :
			       xcap_refuse(outcome, ENOENT,
					   "no plug-in '%.100s' is loaded; see `xcapctl ps`", name);
}

int xcap_plugins_ask(struct xcap_request *request, struct xcap_outcome *outcome)
{
	struct xcap_slot *slot = outcome->slot;

	if (READ_ONCE(slot->status) & STATUS_SILENCED)
		return xcap_refuse(outcome, EBUSY, "%s is being detached", slot->name);
	if (!slot->plugin.request)
		return xcap_refuse(outcome, EOPNOTSUPP, "%s takes no requests", slot->name);
	request->message = outcome->message;
	outcome->result = slot->plugin.request(slot->state, request);
	follow_masks();
	return judge(outcome);
}

void xcap_plugins_dismiss(struct xcap_slot *slot, enum xcap_detach_reason reason)
{
	if (slot->phase == SLOT_ACTIVE)
		slot->reason =
			READ_ONCE(slot->status) & STATUS_SILENCED ? XCAP_DETACH_SELF : reason;
	xcap_slot_silence(slot);
	xcap_marks_synchronize();
	slot->phase = SLOT_LEAVING;
	leaving_poll_ms = 1;
}

/* Returns whether any is left, as a thread is inside it. */
static bool see_off_leavers(bool unload)
{
	bool waiting = false;

	xcap_for_each_plugin(slot) {
		if (slot->phase != SLOT_LEAVING)
			continue;
		if (xcap_marks_collect() & xcap_slot_bit(slot)) {
			waiting = true;
			continue;
		}
		slot->phase = SLOT_UNLOADING;
		if (slot->plugin.detach)
			slot->plugin.detach(slot->state, slot->reason);
		if (unload)
			release(slot);
	}
	return waiting;
}

u32 xcap_plugins_tend(void)
{
	u32 sleep_ms = XCAP_WAIT_FOREVER;

	xcap_for_each_plugin(slot) {
		if (slot->phase == SLOT_ACTIVE && (READ_ONCE(slot->status) & STATUS_SILENCED))
			xcap_plugins_dismiss(slot, XCAP_DETACH_SELF);
	}
	follow_masks();
	if (see_off_leavers(true)) {
		sleep_ms = leaving_poll_ms;
		leaving_poll_ms = min(sleep_ms + sleep_ms / 4 + 1, (u32)LEAVING_POLL_MS_MAX);
	}
	xcap_threads_survey(false);
	xcap_modules_survey(XCAP_EVENT_LATE, 0);
	return xcap_pair_listeners(EVENT_CAPTURE_START) ? min(sleep_ms, (u32)CAPTURE_POLL_MS) :
							  sleep_ms;
}

void xcap_plugins_forked(void)
{
	xcap_threads_forked();
	xcap_roster_forked(&xcap_modules);
	xcap_for_each_plugin(slot) {
		if (is_loaded(slot) && slot->plugin.forked)
			slot->plugin.forked(slot->state);
	}
}

void xcap_plugins_exit(void)
{
	xcap_self.depth = 0;
	xcap_threads_survey(false);
	follow_masks();
	xcap_deliver(EVENT_PROCESS_EXIT, NULL, ALL_SLOTS);
	xcap_for_each_plugin(slot) {
		if (is_loaded(slot))
			xcap_plugins_dismiss(slot, XCAP_DETACH_EXIT);
	}
	for (int waited = 0; see_off_leavers(false) && waited < XCAP_PATIENCE_MS; waited++)
		poll(NULL, 0, 1);
}
