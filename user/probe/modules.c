// SPDX-License-Identifier: MIT
/*
 * The list only grows, and an entry is reused once another module has taken its
 * addresses. The loader's lock orders the writers. A reader takes no lock: it
 * skips an entry whose `sequence` is odd or changes, as the writer of that entry
 * goes on to publish it.
 */
#include <limits.h>
#include <link.h>
#include <sys/auxv.h>

#include "control/clock.h"
#include "control/note.h"
#include "control/park_list.h"
#include "control/sys.h"
#include "control/text.h"
#include "probe/modules.h"
#include "probe/process.h"
#include "probe/stub_abi.h"

#define MODULE_PATH_MAX 4096

struct module {
	struct module *next;
	u32 sequence;
	bool loaded;
	u64 name_hash;
	struct xcap_note_module note;
	char path[MODULE_PATH_MAX];
};

struct object {
	struct xcap_note_module note;
	const char *gate; /* NULL if it has no stub */
	bool interpreted; /* it asks for a loader */
};

struct update {
	const char *argv0;
	const void *own_gate;
};

static struct module *modules;
static u32 version;

u32 xcap_modules_version(void)
{
	return __atomic_load_n(&version, __ATOMIC_SEQ_CST);
}

static bool is_note(const Elf64_Nhdr *header, const char *owner, u32 type)
{
	return header->n_type == type &&
	       header->n_namesz == xcap_text_length(owner, NAME_MAX) + 1 &&
	       xcap_text_equal((const char *)(header + 1), owner);
}

static void read_notes(struct object *object, const char *at, size_t size, size_t align)
{
	struct xcap_note_module *note = &object->note;
	const char *end = at + size;

	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *header = (const void *)at;
		size_t offset = DIV_ROUND_UP(sizeof(*header) + header->n_namesz, align) * align;

		if (is_note(header, "GNU", NT_GNU_BUILD_ID)) {
			note->build_id_size = min(header->n_descsz, (u32)XCAP_BUILD_ID_MAX);
			xcap_copy(note->build_id, at + offset, note->build_id_size);
		} else if (is_note(header, XCAP_NOTE_OWNER, XCAP_NOTE_GATE)) {
			object->gate = at + offset + *(const s32 *)(at + offset);
		}
		at += offset + DIV_ROUND_UP(header->n_descsz, align) * align;
	}
}

static void describe(struct object *object, const struct dl_phdr_info *info)
{
	struct xcap_note_module *note = &object->note;

	xcap_zero(object, sizeof(*object));
	note->note.type = XCAP_NOTE_MODULE;
	note->bias = info->dlpi_addr;
	note->start = UINT64_MAX;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		u64 start = info->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD) {
			note->start = min(note->start, start);
			note->end = max(note->end, start + segment->p_memsz);
		} else if (segment->p_type == PT_NOTE) {
			read_notes(object, (const char *)start, segment->p_memsz,
				   segment->p_align == 8 ? 8 : 4);
		}
		object->interpreted |= segment->p_type == PT_INTERP;
	}
}

static void set_path(char *path, const char *name)
{
	size_t length = xcap_text_length(name, MODULE_PATH_MAX - 1);
	long used = 0;

	/* Now, while the program is still in the folder that the loader looked in. */
	if (name[0] != '/')
		used = max(xcap_sys(SYS_getcwd, path, MODULE_PATH_MAX - 1 - length), 0L);
	if (used)
		path[used - 1] = '/';
	xcap_copy(path + used, name, length);
	path[used + length] = '\0';
}

static void set_program_path(char *path, const char *argv0, bool interpreted)
{
	/* Started as `ld.so PROGRAM`, /proc/self/exe is the loader. */
	bool through_loader = interpreted && !getauxval(AT_BASE) && argv0;
	long length = through_loader ?
			      0 :
			      xcap_sys(SYS_readlink, "/proc/self/exe", path, MODULE_PATH_MAX - 1);

	if (length > 0)
		path[length] = '\0';
	else
		set_path(path, through_loader ? argv0 : (const char *)getauxval(AT_EXECFN) ?: "?");
}

static u64 hash_identity(const char *name, const struct xcap_note_module *note)
{
	const u64 fnv_prime = 0x100000001b3;
	u64 hash = note->start ^ note->end << 16;

	for (; *name; name++)
		hash = (hash ^ (u8)*name) * fnv_prime;
	for (u32 i = 0; i < note->build_id_size; i++)
		hash = (hash ^ note->build_id[i]) * fnv_prime;
	return hash;
}

/* Returns an entry to fill in, or NULL if the module is listed already. */
static struct module *make_room(const struct xcap_note_module *note, u64 name_hash)
{
	struct module *module, *spare = NULL;

	for (module = modules; module; module = module->next) {
		if (module->loaded && module->name_hash == name_hash)
			return NULL;
		if (module->note.start < note->end && note->start < module->note.end)
			WRITE_ONCE(module->loaded, false);
		if (!module->loaded)
			spare = module;
	}
	if (!spare) {
		spare = xcap_sys_alloc(sizeof(*spare));
		if (!spare)
			return NULL;
		spare->next = modules;
		store_release(modules, spare);
	}
	return spare;
}

static void publish(const struct module *module, struct xcap_link *link, u64 time)
{
	u32 sequence = load_acquire(module->sequence);
	struct xcap_note_module note;

	xcap_copy(&note, &module->note, sizeof(note));
	if (sequence % 2 || !READ_ONCE(module->loaded) ||
	    load_acquire(module->sequence) != sequence)
		return;
	note.process = link->process;
	note.time = time;
	/* A path that is torn by a reuse fails the collector's check of the build id. */
	if (xcap_note_write(&link->buffer, &note.note, sizeof(note), module->path, false) ||
	    !time || __atomic_exchange_n(&link->disowned_names, true, __ATOMIC_RELAXED))
		return;

	/* With no room left, at least keep new code from getting the old code's names. */
	note.start = 0;
	note.end = UINT64_MAX;
	xcap_note_write(&link->buffer, &note.note, sizeof(note), "", true);
}

static int add_module(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct update *update = data;
	struct object object;
	struct xcap_note_module *note = &object.note;
	struct module *module;
	struct xcap_link *link;
	struct stat st;
	u64 name_hash;

	describe(&object, info);
	name_hash = hash_identity(info->dlpi_name, note);
	module = make_room(note, name_hash);
	if (!module)
		return 0;
	fetch_add(module->sequence, 1);
	if (info->dlpi_name[0])
		set_path(module->path, info->dlpi_name);
	else
		set_program_path(module->path, update->argv0, object.interpreted);
	if (!note->build_id_size && !xcap_sys_stat(AT_FDCWD, module->path, &st)) {
		note->inode = st.st_ino;
		note->mtime_ns = st.st_mtim.tv_sec * NSEC_PER_SEC + st.st_mtim.tv_nsec;
	}
	xcap_copy(&module->note, note, sizeof(*note));
	module->name_hash = name_hash;
	module->loaded = true;
	fetch_add(module->sequence, 1);
	fetch_add(version, 1);

	link = xcap_link_get();
	if (link) {
		if (link->buffer.header)
			publish(module, link, xcap_clock_ticks(link->buffer.clock));
		xcap_link_put(link);
	}
	/* Another object's constructor may call into this one before its own has run. */
	if (object.gate && object.gate != update->own_gate)
		xcap_process_map_gate((void *)object.gate);
	return 0;
}

void xcap_modules_update(const char *argv0, const void *own_gate)
{
	dl_iterate_phdr(add_module, &(struct update){ argv0, own_gate });
}

/* One that is not listed may still be in relocation, and its stub will ask by itself. */
static int map_gate_if_listed(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct object object;
	u64 name_hash;

	describe(&object, info);
	name_hash = hash_identity(info->dlpi_name, &object.note);
	for (struct module *module = modules; module && object.gate; module = module->next) {
		if (module->loaded && module->name_hash == name_hash)
			xcap_process_map_gate((void *)object.gate);
	}
	return 0;
}

void xcap_modules_map_gates(void)
{
	dl_iterate_phdr(map_gate_if_listed, NULL);
}

void xcap_modules_unload(const void *gate)
{
	for (struct module *module = modules; module; module = module->next) {
		/* With no build id, a rebuilt file at the same address would pass for this one. */
		if (!module->note.build_id_size &&
		    (uintptr_t)gate - module->note.start < module->note.end - module->note.start)
			module->name_hash = 0;
	}
}

u64 xcap_modules_key(const void *gate)
{
	for (const struct module *module = modules; module; module = module->next) {
		const struct xcap_note_module *note = &module->note;

		if (module->loaded && (uintptr_t)gate - note->start < note->end - note->start)
			return xcap_park_key(module->path, note->build_id, note->build_id_size,
					     note->inode + note->mtime_ns);
	}
	return 0;
}

void xcap_modules_publish(struct xcap_link *link)
{
	for (const struct module *module = load_acquire(modules); module; module = module->next)
		publish(module, link, 0);
}
