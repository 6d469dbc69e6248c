// SPDX-License-Identifier: MIT
/*
 * dlopen() has no hook, since it searches by who its caller is. But the _init() of
 * every module calls __gmon_start__ if there is one, before any constructor.
 */
#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "agent/deliver.h"
#include "agent/hooks.h"
#include "agent/modules.h"

#define CHANGE_WAIT_MS 100

struct module {
	struct xcap_member member;
	struct xcap_module_event event;
	bool present;
	bool is_program;
	char path[];
};

struct xcap_roster xcap_modules = { PTHREAD_MUTEX_INITIALIZER, EVENT_MODULE_LOAD };

/* A thread that holds the loader's lock must not wait long for ours, so it leaves word. */
static bool survey_wanted;

static void add(const struct dl_phdr_info *info, const char *path)
{
	struct module *module = xcap_roster_add(&xcap_modules, sizeof(*module) + strlen(path) + 1);

	if (!module)
		return;
	memcpy(module->path, path, strlen(path) + 1);
	module->present = true;
	module->is_program = !info->dlpi_name[0];
	module->event = (struct xcap_module_event){ .size = sizeof(module->event),
						    .path = module->path,
						    .start = UINTPTR_MAX,
						    .bias = info->dlpi_addr };
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		uintptr_t start = info->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		module->event.start = min(module->event.start, start);
		module->event.end = max(module->event.end, start + segment->p_memsz);
	}
}

static int note_module(struct dl_phdr_info *info, size_t size, void *unused)
{
	char path[PATH_MAX] = "";

	for (struct xcap_member *member = xcap_modules.members; member; member = member->next) {
		struct module *module = (struct module *)member;

		if (module->event.bias == info->dlpi_addr &&
		    !strcmp(module->is_program ? "" : module->path, info->dlpi_name)) {
			module->present = true;
			return 0;
		}
	}
	if (info->dlpi_name[0] || readlink("/proc/thread-self/exe", path, sizeof(path) - 1) < 0)
		add(info, info->dlpi_name);
	else
		add(info, path);
	return 0;
}

static void survey(u32 flags)
{
	struct xcap_member *member, **link;

	for (member = xcap_modules.members; member; member = member->next)
		((struct module *)member)->present = false;
	dl_iterate_phdr(note_module, NULL);
	/* In the order of the list, a module departs before another takes its addresses. */
	for (link = &xcap_modules.members; *link;) {
		struct module *module = (struct module *)*link;

		module->event.flags = flags;
		if (module->present) {
			xcap_roster_arrive(&xcap_modules, *link, &module->event);
			link = &(*link)->next;
		} else {
			xcap_roster_depart(&xcap_modules, *link, &module->event);
			xcap_roster_remove(link);
		}
	}
}

void xcap_modules_survey(u32 flags, u32 wait_ms)
{
	int saved_errno = errno;

	if (!xcap_pair_listeners(EVENT_MODULE_LOAD))
		return;
	__atomic_store_n(&survey_wanted, true, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&survey_wanted, __ATOMIC_SEQ_CST) &&
	       xcap_roster_lock(&xcap_modules, wait_ms)) {
		__atomic_store_n(&survey_wanted, false, __ATOMIC_SEQ_CST);
		survey(flags);
		xcap_roster_unlock(&xcap_modules);
		flags = XCAP_EVENT_LATE;
		wait_ms = 0;
	}
	errno = saved_errno;
}

/* What a callback loads or unloads is left to the agent's thread. */
static void on_change(void)
{
	if (!xcap_self.muted && !xcap_self.depth)
		xcap_modules_survey(0, CHANGE_WAIT_MS);
}

extern typeof(on_change) on_init __asm__("__gmon_start__")
	__attribute__((alias("on_change"), visibility("default")));

HOOK(MODULE_EVENTS, int, dlclose, void *library)
{
	int result = REAL(dlclose)(library);

	on_change();
	return result;
}
