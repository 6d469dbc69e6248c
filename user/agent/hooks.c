// SPDX-License-Identifier: MIT
/*
 * To patch a hook in, the defining module's symbol is pointed at it, so that all
 * that the loader binds from then on goes there. Then so are the slots that it has
 * bound already. No code is changed, and nothing needs to watch for dlopen().
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "agent/dynamic.h"
#include "agent/hooks.h"
#include "agent/self.h"
#include "control/text.h"

extern struct xcap_hook first_hook[] __asm__("__start_xcap_hooks")
	__attribute__((visibility("hidden")));
extern struct xcap_hook end_of_hooks[] __asm__("__stop_xcap_hooks")
	__attribute__((visibility("hidden")));
extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

struct search {
	const char *name;
	void *found;
	const char *module;
	bool past_agent;
	bool past_libc;
};

struct patch {
	struct xcap_hook *hook;
	int err;
};

static bool initialized;

static bool is_agent(const struct dl_phdr_info *module)
{
	return module->dlpi_addr == (uintptr_t)&own_header;
}

static void *address_of(const struct dl_phdr_info *module, const Elf64_Sym *symbol)
{
	void *(*address)(void) = (void *)(module->dlpi_addr + symbol->st_value);

	return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? address() : (void *)address;
}

/* Unlike dlsym(), this allocates nothing, and sees a C++ runtime that was loaded RTLD_LOCAL. */
static int search_module(struct dl_phdr_info *module, size_t size, void *data)
{
	struct search *search = data;
	struct xcap_dynamic dynamic;
	Elf64_Sym *symbol;

	if (is_agent(module)) {
		search->past_agent = true;
		/* If it is preloaded, an earlier definition is the one that calls the hook. */
		return search->found && search->past_libc;
	}
	xcap_dynamic_read(&dynamic, module);
	symbol = xcap_dynamic_find(&dynamic, search->name);
	if (symbol && (!search->found || search->past_agent)) {
		search->found = address_of(module, symbol);
		search->module = module->dlpi_name;
	}
	search->past_libc |= !!xcap_dynamic_find(&dynamic, "__libc_start_main");
	return symbol && search->past_agent;
}

static void *resolve(struct xcap_hook *hook)
{
	struct search search = { .name = hook->name };

	dl_iterate_phdr(search_module, &search);
	if (!search.found)
		return NULL;
	compare_swap(hook->real, NULL, search.found);
	/* The loader does not know that the hook's callers depend on this module. */
	if (READ_ONCE(initialized) && search.module[0]) {
		int saved_errno = errno;

		xcap_self.muted++;
		dlopen(search.module, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
		xcap_self.muted--;
		errno = saved_errno;
	}
	return load_acquire(hook->real);
}

void *xcap_hook_resolve(struct xcap_hook *hook)
{
	void *real = resolve(hook);

	if (!real)
		abort();
	return real;
}

void xcap_hooks_init(void)
{
	for (struct xcap_hook *hook = first_hook; hook < end_of_hooks; hook++) {
		if (!load_acquire(hook->real))
			resolve(hook);
	}
	WRITE_ONCE(initialized, true);
}

/* Ends at the agent: callers reach it before any later definition. */
static int patch_definition(struct dl_phdr_info *module, size_t size, void *data)
{
	struct patch *patch = data;
	struct xcap_hook *hook = patch->hook;
	struct xcap_dynamic dynamic;
	Elf64_Sym *symbol = NULL;

	if (is_agent(module))
		return true;
	xcap_dynamic_read(&dynamic, module);
	while ((symbol = xcap_dynamic_next(&dynamic, hook->name, symbol)) && !patch->err) {
		if (module->dlpi_addr + symbol->st_value == (uintptr_t)hook->real)
			patch->err = xcap_dynamic_write(&dynamic, &symbol->st_value,
							(uintptr_t)hook->replacement -
								module->dlpi_addr);
	}
	return patch->err;
}

static int patch_slot(const struct xcap_dynamic *dynamic, const Elf64_Rela *relocation, u64 events)
{
	Elf64_Addr *place = (void *)(dynamic->module->dlpi_addr + relocation->r_offset);
	u32 type = ELF64_R_TYPE(relocation->r_info);
	const char *name;

	if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) ||
	    (uintptr_t)place % sizeof(*place))
		return 0;
	name = dynamic->names + dynamic->symbols[ELF64_R_SYM(relocation->r_info)].st_name;
	for (struct xcap_hook *hook = first_hook; hook < end_of_hooks; hook++) {
		if ((hook->events & events) && name[0] == hook->name[0] &&
		    xcap_text_equal(name, hook->name) && hook->real &&
		    READ_ONCE(*place) == (uintptr_t)hook->real)
			return xcap_dynamic_write(dynamic, place, (uintptr_t)hook->replacement);
	}
	return 0;
}

static int patch_slots(struct dl_phdr_info *module, size_t size, void *events)
{
	struct xcap_dynamic dynamic;
	int err = 0;

	xcap_dynamic_read(&dynamic, module);
	if (is_agent(module) || !dynamic.symbols || !dynamic.names)
		return 0;
	for (size_t table = 0; table < ARRAY_SIZE(dynamic.relocations); table++) {
		const Elf64_Rela *relocations = dynamic.relocations[table];

		for (size_t i = 0; relocations && i < dynamic.relocation_counts[table] && !err; i++)
			err = patch_slot(&dynamic, &relocations[i], *(u64 *)events);
	}
	return err;
}

static int is_preloaded(struct dl_phdr_info *module, size_t size, void *result)
{
	struct xcap_dynamic dynamic;

	xcap_dynamic_read(&dynamic, module);
	*(bool *)result = is_agent(module);
	return is_agent(module) || xcap_dynamic_find(&dynamic, "__libc_start_main");
}

int xcap_hooks_patch(u64 events)
{
	static u64 patched;
	struct patch patch = { 0 };
	bool preloaded = false;
	Dl_info unused;

	events &= ~patched;
	if (events)
		dl_iterate_phdr(is_preloaded, &preloaded);
	if (!events || preloaded)
		return 0;
	for (patch.hook = first_hook; patch.hook < end_of_hooks && !patch.err; patch.hook++) {
		if (patch.hook->events & events)
			dl_iterate_phdr(patch_definition, &patch);
	}
	/* This takes the loader's lock, and so waits for a dlopen() that saw the old symbols. */
	dladdr(&own_header, &unused);
	if (!patch.err)
		patch.err = dl_iterate_phdr(patch_slots, &events);
	if (!patch.err)
		patched |= events;
	return patch.err;
}
