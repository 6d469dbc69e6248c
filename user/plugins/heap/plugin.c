// SPDX-License-Identifier: MIT
/* The heap plug-in: keeps a table of the live objects, and answers a request with a shot. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <xcap/plugin.h>

#include "heap/format.h"
#include "plugins/heap/cfi.h"
#include "plugins/heap/gate.h"
#include "plugins/heap/objects.h"
#include "plugins/heap/shot.h"
#include "plugins/heap/sites.h"
#include "plugins/heap/unwind.h"

static u32 shot_flags;
static uintptr_t in_agent;

static __thread struct {
	bool under_way;
	u32 site;
	u64 size;
	bool known;
} reallocation __attribute__((__tls_model__("initial-exec")));

static u32 site_of(const struct xcap_memory_event *event)
{
	struct unwind_frame caller = { (uintptr_t)event->caller, (uintptr_t)event->stack,
				       (uintptr_t)event->frame_pointer };
	struct site site = { 0 };

	unwind(caller, site.frames, SITE_FRAMES);
	if (event->kind == XCAP_MEMORY_POOL && event->type && *event->type)
		site.type = sites_add_text(event->type);
	return sites_add(&site);
}

static void on_allocation(void *state, const struct xcap_memory_event *event)
{
	struct object object = { .address = (uintptr_t)event->address,
				 .pooled = event->kind == XCAP_MEMORY_POOL };

	if (likely(event->kind != XCAP_MEMORY_KEPT) && event->address) {
		object.size = min(event->bytes, OBJECT_MAX_SIZE);
		object.site = site_of(event);
		objects_add(object);
	} else if (event->address && reallocation.under_way && reallocation.known) {
		object.size = reallocation.size;
		object.site = reallocation.site;
		objects_add(object);
	}
	if ((event->kind == XCAP_MEMORY_REALLOC || event->kind == XCAP_MEMORY_KEPT) &&
	    reallocation.under_way) {
		reallocation.under_way = false;
		gate_leave(&reallocation);
	}
}

static void begin_reallocation(uintptr_t address)
{
	struct object object;

	if (!reallocation.under_way)
		gate_enter(&reallocation);
	object = objects_remove(address, false);
	reallocation.under_way = true;
	reallocation.known = object.address;
	reallocation.size = object.size;
	reallocation.site = object.site;
}

static void on_deallocation(void *state, const struct xcap_memory_event *event)
{
	uintptr_t address = (uintptr_t)event->address;

	if (event->kind == XCAP_MEMORY_REALLOC)
		begin_reallocation(address);
	else if (event->kind == XCAP_MEMORY_POOL_RANGE)
		objects_remove_pooled(address, event->bytes);
	else
		objects_remove(address, event->kind == XCAP_MEMORY_POOL);
}

static void on_module_unload(void *state, const struct xcap_module_event *event)
{
	sites_retire(basename(event->path), event->start, event->end, event->bias);
	unwind_forget();
}

static int attach(const struct xcap_host *host, const struct xcap_request *request, void **state)
{
	int err;

	if (request->data_size) {
		snprintf(request->message, XCAP_PLUGIN_MESSAGE_MAX, "it takes no data");
		return -EINVAL;
	}
	shot_flags = request->flags & XCAP_REQUEST_AT_START ? 0 : XCAP_HEAP_LATE;
	in_agent = (uintptr_t)host->set_events;
	cfi_init();
	err = gate_init() ?: objects_init();
	if (err) {
		gate_release();
		snprintf(request->message, XCAP_PLUGIN_MESSAGE_MAX, "it can't map its tables: %s",
			 strerror(-err));
	}
	return err;
}

static void detach(void *state, enum xcap_detach_reason reason)
{
	if (reason == XCAP_DETACH_EXIT)
		return;
	objects_release();
	sites_release();
	gate_release();
	unwind_forget();
}

static int answer(void *state, const struct xcap_request *request)
{
	if (request->fd < 0) {
		snprintf(request->message, XCAP_PLUGIN_MESSAGE_MAX,
			 "a request needs a descriptor to write the shot to");
		return -EBADF;
	}
	return shot_take(request->fd, shot_flags, in_agent, request->message,
			 XCAP_PLUGIN_MESSAGE_MAX);
}

const struct xcap_plugin xcap_plugin = {
	.size = sizeof(xcap_plugin),
	.abi = XCAP_PLUGIN_ABI,
	.name = "heap",
	.flags = XCAP_PLUGIN_SINGLE,
	.events = XCAP_ON_ALLOCATION | XCAP_ON_DEALLOCATION | XCAP_ON_MODULE_UNLOAD,
	.attach = attach,
	.detach = detach,
	.request = answer,
	.module_unload = on_module_unload,
	.allocation = on_allocation,
	.deallocation = on_deallocation,
};
