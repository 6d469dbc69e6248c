// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>

#include "control/sys.h"
#include "plugins/heap/layout.h"

/* glibc 2.31's, for one that does not say. */
#define USUAL_DESCRIPTOR_SIZE 2304

static void read_build_id(struct xcap_heap_module *identity, const u8 *at, const u8 *end,
			  size_t align)
{
	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const void *)at;
		const u8 *value = at + DIV_ROUND_UP(sizeof(*note) + note->n_namesz, align) * align;

		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof("GNU") &&
		    !memcmp(note + 1, "GNU", sizeof("GNU")) && value + note->n_descsz <= end) {
			identity->build_id_size = min(note->n_descsz, sizeof(identity->build_id));
			memcpy(identity->build_id, value, identity->build_id_size);
		}
		at = value + DIV_ROUND_UP(note->n_descsz, align) * align;
	}
}

static void read_segment(struct module *module, const struct dl_phdr_info *info,
			 const Elf64_Phdr *segment)
{
	uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
	/* A thread's static blocks lie between its stack and its thread pointer. */
	struct span static_tls = { (uintptr_t)__builtin_frame_address(0),
				   (uintptr_t)__builtin_thread_pointer() };

	if (segment->p_type == PT_LOAD) {
		module->span.start = min(module->span.start, start);
		module->span.end = max(module->span.end, end);
		if ((segment->p_flags & PF_W) && module->data_count < MODULE_DATA_SEGMENTS)
			module->data[module->data_count++] = (struct span){ start, end };
	} else if (segment->p_type == PT_NOTE) {
		read_build_id(&module->identity, (const u8 *)start, (const u8 *)end,
			      segment->p_align == 8 ? 8 : 4);
	} else if (segment->p_type == PT_TLS &&
		   span_has(static_tls, (uintptr_t)info->dlpi_tls_data)) {
		module->tls_offset = static_tls.end - (uintptr_t)info->dlpi_tls_data;
		module->tls_size = segment->p_memsz;
	}
}

static int add_module(struct dl_phdr_info *info, size_t size, void *context)
{
	struct layout *layout = context;
	struct module *module;

	if (!layout->modules) {
		layout->capacity = info->dlpi_adds;
		layout->modules = xcap_sys_alloc(layout->capacity * sizeof(*module));
	}
	if (!layout->modules || layout->count == layout->capacity)
		return 1;
	module = &layout->modules[layout->count++];
	module->span.start = UINTPTR_MAX;
	module->bias = info->dlpi_addr;
	for (int i = 0; i < info->dlpi_phnum; i++)
		read_segment(module, info, &info->dlpi_phdr[i]);
	layout->tls_size = max(layout->tls_size, module->tls_offset);
	return 0;
}

int layout_read(struct layout *layout, uintptr_t in_agent)
{
	/* What glibc tells debuggers and sanitizers. Its size includes the room for later modules. */
	void (*static_info)(size_t *, size_t *) = dlsym(RTLD_DEFAULT, "_dl_get_tls_static_info");
	const u32 *descriptor_size = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
	size_t size, align;

	*layout = (struct layout){
		.descriptor_size = descriptor_size ? *descriptor_size : USUAL_DESCRIPTOR_SIZE,
		.in_libc = (uintptr_t)gnu_get_libc_version(),
		.in_loader = _r_debug.r_ldbase,
	};
	if (static_info) {
		static_info(&size, &align);
		layout->tls_size = size - layout->descriptor_size;
	}
	dl_iterate_phdr(add_module, layout);
	for (size_t i = 0; i < layout->count; i++) {
		struct module *module = &layout->modules[i];

		module->is_xcaps = span_has(module->span, in_agent) ||
				   span_has(module->span, (uintptr_t)layout_read);
	}
	return layout->modules ? 0 : -ENOMEM;
}

void layout_free(struct layout *layout)
{
	xcap_sys(SYS_munmap, layout->modules, layout->capacity * sizeof(*layout->modules));
}

struct module *layout_find(const struct layout *layout, uintptr_t address)
{
	for (size_t i = 0; i < layout->count; i++) {
		if (span_has(layout->modules[i].span, address))
			return &layout->modules[i];
	}
	return NULL;
}

bool layout_is_current(const struct layout *layout)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		if (map->l_ld && !layout_find(layout, (uintptr_t)map->l_ld))
			return false;
	}
	return true;
}
