// SPDX-License-Identifier: MIT
#include <grp.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "capture/binaries.h"

/* Of files held open before they are needed; well below the usual limit of 1024. */
#define OPEN_FILES_MAX 600
#define GROUPS_MAX 64

struct rights {
	gid_t groups[GROUPS_MAX];
	int group_count;
	bool lowered;
};

/* Root must not show a program the names in a file that the program could not read. */
static void lower_rights(struct rights *rights, struct xcap_owner owner)
{
	rights->lowered = !geteuid() && owner.uid;
	if (!rights->lowered)
		return;
	rights->group_count = getgroups(GROUPS_MAX, rights->groups);
	setgroups(0, NULL);
	setfsgid(owner.gid);
	setfsuid(owner.uid);
}

static void restore_rights(const struct rights *rights)
{
	if (!rights->lowered)
		return;
	setfsuid(0);
	setfsgid(getegid());
	setgroups(max(rights->group_count, 0), rights->groups);
}

static bool try_open(struct xcap_binary *binary, char *path)
{
	bool found =
		xcap_elf_open(&binary->symbolizer.binary, path, &binary->module, &binary->stamp);

	free(path);
	return found;
}

/* While the process lives, /proc still reaches a file that is deleted or in a container. */
static bool open_binary(struct xcap_binary *binary)
{
	u32 pid = binary->owner.pid;

	return try_open(binary, xcap_strdup(binary->module.path)) ||
	       (pid &&
		(try_open(binary, xcap_format("/proc/%u/root%s", pid, binary->module.path)) ||
		 try_open(binary, xcap_format("/proc/%u/exe", pid))));
}

struct xcap_binary *xcap_binaries_add(struct xcap_binaries *binaries,
				      const struct xcap_note_module *note, const char *path,
				      struct xcap_owner owner)
{
	u32 id_size = min(note->build_id_size, (u32)XCAP_BUILD_ID_MAX);
	u64 seed =
		xcap_hash_bytes(note->build_id, id_size, xcap_hash(note->inode) ^ note->mtime_ns);
	u64 key = xcap_hash_bytes(path, strlen(path), seed);
	struct xcap_binary *binary = xcap_map_find(&binaries->by_identity, key);
	struct rights rights;

	if (!binary) {
		binary = xcap_new(struct xcap_binary);
		binary->module.path = xcap_strdup(path);
		binary->module.build_id_size = id_size;
		memcpy(binary->module.build_id, note->build_id, id_size);
		binary->stamp = (struct xcap_file_stamp){ note->inode, note->mtime_ns };
		xcap_map_put(&binaries->by_identity, key, binary);
	}
	if (binary->loaded || binary->symbolizer.binary.elf)
		return binary;
	if (binaries->sole_owner.pid)
		owner = binaries->sole_owner;
	binary->owner = owner;
	if (binaries->open_files < OPEN_FILES_MAX) {
		lower_rights(&rights, owner);
		binaries->open_files += open_binary(binary);
		restore_rights(&rights);
	}
	return binary;
}

void xcap_binaries_load(struct xcap_binaries *binaries, struct xcap_binary *binary)
{
	struct xcap_symbolizer *symbolizer = &binary->symbolizer;
	const struct xcap_module *module = &binary->module;
	struct rights rights;

	if (binary->loaded)
		return;
	binary->loaded = true;
	symbolizer->module = xcap_names_add_module(binaries->names, module->path, module->build_id,
						   module->build_id_size);
	if (!symbolizer->module)
		return;
	lower_rights(&rights, binary->owner);
	if (!xcap_elf_recheck(&symbolizer->binary, module, &binary->stamp))
		binaries->open_files += open_binary(binary);
	xcap_symbolizer_load(symbolizer, binaries->names, binaries->debug_dirs);
	restore_rights(&rights);
	/* libelf would keep its own copy of the symbols. The code is still needed, if there is room. */
	if (xcap_elf_recheck(&symbolizer->binary, module, &binary->stamp) &&
	    binaries->open_files > OPEN_FILES_MAX + OPEN_FILES_MAX / 2) {
		xcap_elf_close(&symbolizer->binary);
		binaries->open_files--;
	}
}

u32 xcap_binaries_site(struct xcap_binaries *binaries, struct xcap_binary *binary, u64 word)
{
	u32 kind = XCAP_RECORD_KIND(word), number;
	struct xcap_site site = {
		.address = word & XCAP_ADDRESS_MASK,
		.probe = (kind - XCAP_RECORD_ENTER) / 2,
		.depth = kind == XCAP_RECORD_CALLCAP_ENTER ? (u8)(word >> XCAP_ADDRESS_BITS) : 0,
	};

	/* That record names the caller, and the stack says as much. */
	if (kind == XCAP_RECORD_FASTCAP_EXIT) {
		binary = NULL;
		word = XCAP_RECORD_WORD(kind, word & 1ULL << XCAP_FASTCAP_NAME_BIT);
		site.flags = XCAP_RECORD_DATA(word) ? XCAP_SITE_BY_NAME : 0;
	}
	if (binary)
		xcap_binaries_load(binaries, binary);
	binary = binary ?: &binaries->nowhere;
	number = xcap_map_get(&binary->sites, word);
	if (number)
		return number;
	if (kind != XCAP_RECORD_FASTCAP_EXIT) {
		xcap_symbolizer_inspect(&binary->symbolizer, &site, xcap_record_is_exit(word));
		xcap_symbolizer_name(&binary->symbolizer, binaries->names, &site);
	}
	number = xcap_names_add_site(binaries->names, &site);
	xcap_map_set(&binary->sites, word, number);
	return number;
}

static void free_binary(struct xcap_binary *binary)
{
	xcap_symbolizer_free(&binary->symbolizer);
	xcap_map_free(&binary->sites);
	xcap_map_free_values(&binary->imports);
	xcap_map_free(&binary->globals);
	xcap_map_free(&binary->exports);
	xcap_map_free(&binary->named_sites);
	free(binary->module.path);
}

void xcap_binaries_free(struct xcap_binaries *binaries)
{
	struct xcap_binary *binary;

	xcap_map_for_each(binary, &binaries->by_identity)
		free_binary(binary);
	xcap_map_free_values(&binaries->by_identity);
	free_binary(&binaries->nowhere);
}
