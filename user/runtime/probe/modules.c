// SPDX-License-Identifier: MIT
/*
 * The list only grows, and an entry is reused once another module has taken its
 * addresses. The loader's lock orders the writers. A reader takes no lock: it
 * skips an entry whose `sequence` is odd or changes, as the writer of that entry
 * goes on to publish it.
 */
#include <link.h>
#include <sys/auxv.h>

#include "runtime/base/hash.h"
#include "runtime/base/image.h"
#include "runtime/base/sys.h"
#include "runtime/base/text.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/buffer/note.h"
#include "runtime/buffer/park_list.h"
#include "runtime/probe/fetch.h"
#include "runtime/probe/modules.h"
#include "runtime/probe/process.h"
#include "runtime/probe/stub_abi.h"
#include "runtime/probe/untimed.h"

#define MODULE_PATH_MAX 4096

struct listed_module {
	struct listed_module *next;
	u32 sequence;
	bool loaded;
	bool closed;  /* by dlclose(); it stays listed, so that loading it again needs no note */
	u64 identity; /* by hash_identity() */
	struct xcap_note_module note;
	char path[MODULE_PATH_MAX];
};

/* What a module's program headers say. */
struct module_info {
	struct xcap_note_module note;
	const char *gate; /* NULL if it has no stub */
	bool interpreted; /* it asks for a loader */
};

struct module_update {
	const char *argv0;
	const void *own_gate;
};

static struct listed_module *modules;
static u32 version;

u32 xcap_modules_version(void)
{
	return __atomic_load_n(&version, __ATOMIC_SEQ_CST);
}

static void describe(struct module_info *object, const struct dl_phdr_info *info)
{
	struct xcap_image_bounds bounds = xcap_image_bounds(info);
	struct xcap_note_module *note = &object->note;
	u32 size;
	const s32 *distance = xcap_image_note(info, XCAP_NOTE_OWNER, XCAP_NOTE_GATE, &size);

	xcap_zero(object, sizeof(*object));
	note->bias = info->dlpi_addr;
	note->start = bounds.start;
	note->end = bounds.end;
	note->build_id_size = xcap_image_build_id(info, note->build_id, XCAP_BUILD_ID_MAX);
	object->gate = distance ? (const char *)distance + *distance : NULL;
	object->interpreted = xcap_image_segment(info, PT_INTERP);
}

static void set_path(char *path, const char *name)
{
	size_t length = xcap_text_length(name, MODULE_PATH_MAX - 1);
	long used = 0;

	/* Resolve a relative path now, before the program changes its working directory. */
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
			      xcap_arch_readlink("/proc/self/exe", path, MODULE_PATH_MAX - 1);

	if (length > 0)
		path[length] = '\0';
	else
		set_path(path, through_loader ? argv0 : (const char *)getauxval(AT_EXECFN) ?: "?");
}

/* The hash by which a module is recognised when the loader lists it again. */
static u64 hash_identity(const char *name, const struct xcap_note_module *note)
{
	u64 hash = xcap_hash_fnv(name, xcap_text_length(name, SIZE_MAX),
				 note->start ^ note->end << 16);

	return xcap_hash_fnv(note->build_id, note->build_id_size, hash);
}

/* Its sites may have been given to a copy at another address meanwhile. */
static void reopen(struct listed_module *module)
{
	struct xcap_link *link;

	if (!module->closed)
		return;
	WRITE_ONCE(module->closed, false);
	fetch_add(version, 1);
	link = xcap_link_get();
	if (!link)
		return;
	if (load_acquire(link->fetchers))
		xcap_fetchers_add_module(link->fetchers, &module->note);
	xcap_link_put(link);
}

/*
 * Returns an entry to fill in, or NULL if the module is listed already or there is no memory. Any
 * listed module at the same addresses must have been unloaded, so its entry becomes free.
 */
static struct listed_module *make_room(const struct xcap_note_module *note, u64 identity)
{
	struct listed_module *module, *spare = NULL;

	for (module = modules; module; module = module->next) {
		if (module->loaded && module->identity == identity) {
			reopen(module);
			return NULL;
		}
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

/* Returns false if the module is unloaded, or its entry is being written. */
static bool copy_note(const struct listed_module *module, struct xcap_note_module *note)
{
	u32 sequence = load_acquire(module->sequence);

	xcap_copy(note, &module->note, sizeof(*note));
	return !(sequence % 2) && READ_ONCE(module->loaded) &&
	       load_acquire(module->sequence) == sequence;
}

/* Writes the module's note to the capture. A time of 0 means that it was loaded before joining. */
static void publish(const struct listed_module *module, struct xcap_link *link, u64 time)
{
	struct xcap_fetchers *fetchers = __atomic_load_n(&link->fetchers, __ATOMIC_SEQ_CST);
	struct xcap_note_module note;

	if (!copy_note(module, &note))
		return;
	if (fetchers && !READ_ONCE(module->closed))
		xcap_fetchers_add_module(fetchers, &note);
	note.process = link->process;
	note.time = time;
	/* A path that is torn by a reuse fails the collector's check of the build id. */
	if (xcap_note_write(&link->buffer, &note.note, sizeof(note), module->path, false) ||
	    !time || __atomic_exchange_n(&link->disowned_names, true, __ATOMIC_RELAXED))
		return;

	/*
	 * There is no room for the note. Write one that covers all addresses and has no file, so
	 * that the new code is not given the names of what lay there before.
	 */
	note.start = 0;
	note.end = UINT64_MAX;
	xcap_note_write(&link->buffer, &note.note, sizeof(note), "", true);
}

/* Completes an entry whose `sequence` is odd and whose path is set, and tells the capture. */
static void finish_entry(struct listed_module *module, const struct xcap_note_module *note,
			 u64 identity)
{
	struct xcap_link *link;

	xcap_copy(&module->note, note, sizeof(*note));
	module->note.note.type = XCAP_NOTE_MODULE;
	module->identity = identity;
	module->closed = false;
	module->loaded = true;
	fetch_add(module->sequence, 1);
	fetch_add(version, 1);

	link = xcap_link_get();
	if (!link)
		return;
	if (link->buffer.header) {
		/* Read first, so that every call which is timed again comes after this time. */
		u64 time = xcap_buffer_ticks(&link->buffer);

		xcap_untimed_forget();
		publish(module, link, time);
	}
	xcap_link_put(link);
}

void xcap_modules_add_described(const struct xcap_note_module *note, const char *path)
{
	u64 stamp = note->build_id_size ? 0 : note->inode + note->mtime_ns;
	u64 identity = hash_identity(path, note) + stamp;
	struct listed_module *module = make_room(note, identity);

	if (!module)
		return;
	fetch_add(module->sequence, 1);
	set_path(module->path, path);
	finish_entry(module, note, identity);
}

static int add_module(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct module_update *update = data;
	struct module_info object;
	struct xcap_note_module *note = &object.note;
	struct listed_module *module;
	struct stat st;
	u64 identity;

	describe(&object, info);
	identity = hash_identity(info->dlpi_name, note);
	module = make_room(note, identity);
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
	finish_entry(module, note, identity);
	/* Another object's constructor may call into this one before its own has run. */
	if (object.gate && object.gate != update->own_gate)
		xcap_process_map_gate((void *)object.gate);
	return 0;
}

void xcap_modules_update(const char *argv0, const void *own_gate)
{
	dl_iterate_phdr(add_module, &(struct module_update){ argv0, own_gate });
}

int xcap_modules_add_foreign(struct dl_phdr_info *info, size_t size, void *unused)
{
	WRITE_ONCE(xcap_process.has_probes, true);
	return add_module(info, size, &(struct module_update){ NULL });
}

/* A module that is not listed may still be being relocated. Its stub will call us later. */
static int map_gate_if_listed(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct module_info object;
	u64 identity;

	describe(&object, info);
	identity = hash_identity(info->dlpi_name, &object.note);
	for (struct listed_module *module = modules; module && object.gate; module = module->next) {
		if (module->loaded && module->identity == identity)
			xcap_process_map_gate((void *)object.gate);
	}
	return 0;
}

void xcap_modules_map_gates(void)
{
	dl_iterate_phdr(map_gate_if_listed, NULL);
}

static struct listed_module *module_at(u64 address)
{
	for (struct listed_module *module = load_acquire(modules); module; module = module->next) {
		if (module->loaded &&
		    address - module->note.start < module->note.end - module->note.start)
			return module;
	}
	return NULL;
}

void xcap_modules_unload(const void *gate)
{
	struct listed_module *module = module_at((uintptr_t)gate);

	if (!module)
		return;
	WRITE_ONCE(module->closed, true);
	/* Without a build id, a rebuilt file at this address could be mistaken for it. */
	if (!module->note.build_id_size)
		module->identity = 0;
}

u64 xcap_modules_key(const void *gate)
{
	const struct listed_module *module = module_at((uintptr_t)gate);

	return module ? xcap_park_key(module->path, module->note.build_id,
				      module->note.build_id_size,
				      module->note.inode + module->note.mtime_ns) :
			0;
}

const char *xcap_modules_path(u64 address)
{
	const struct listed_module *module = module_at(address);

	return module ? module->path : NULL;
}

void xcap_modules_publish(struct xcap_link *link)
{
	xcap_untimed_forget();
	for (const struct listed_module *module = load_acquire(modules); module;
	     module = module->next)
		publish(module, link, 0);
}

void xcap_modules_activate(struct xcap_fetchers *fetchers)
{
	struct xcap_note_module note;

	for (const struct listed_module *module = load_acquire(modules); module;
	     module = module->next) {
		if (copy_note(module, &note) && !READ_ONCE(module->closed))
			xcap_fetchers_add_module(fetchers, &note);
	}
}
