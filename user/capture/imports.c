// SPDX-License-Identifier: MIT
#include "capture/imports.h"

#define NAME_PIECE 256

/* What a module's dynamic symbols hold for an ifunc, whose address is only its resolver's. */
#define NO_ADDRESS UINT64_MAX

static u64 key_of(const char *name)
{
	return xcap_hash_bytes(name, strlen(name), 0);
}

/* Empty if the file is gone. */
static char *read_name(const struct xcap_elf_file *file, u64 address)
{
	char *name = NULL;
	size_t size = 0;

	do {
		name = xcap_realloc(name, 1, size + NAME_PIECE + 1);
		xcap_elf_read(file, address + size, name + size, NAME_PIECE);
		size += NAME_PIECE;
		name[size] = '\0';
	} while (strlen(name) == size && size < XCAP_SYMBOL_MAX);
	return name;
}

/* Returns 0 unless the module itself has that function. */
static u64 own_address(struct xcap_binary *binary, u64 key)
{
	if (!binary->globals.entries) {
		xcap_array_for_each(symbol, &binary->symbolizer.symtab.symbols) {
			if (!symbol->file)
				xcap_map_set(&binary->globals, key_of(symbol->name),
					     symbol->ifunc ? NO_ADDRESS : symbol->address);
		}
	}
	return xcap_map_get(&binary->globals, key);
}

static void read_exports(struct xcap_binary *binary)
{
	struct xcap_elf_file *file = &binary->symbolizer.binary;
	Elf_Scn *section;
	Elf_Data *entries;
	GElf_Shdr header;
	GElf_Sym entry;

	if (binary->exports_read)
		return;
	binary->exports_read = true;
	if (!xcap_elf_recheck(file, &binary->module, &binary->stamp))
		return;
	section = xcap_elf_section(file, ".dynsym");
	entries = section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	for (int i = 0; entries && gelf_getsym(entries, i, &entry); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name) ?: "";
		int type = GELF_ST_TYPE(entry.st_info);

		if (entry.st_shndx == SHN_UNDEF)
			binary->has_probes |= !strcmp(name, "xcap_stub_load") ||
					      !strcmp(name, "__cyg_profile_func_enter");
		else if (type == STT_FUNC || type == STT_GNU_IFUNC)
			xcap_map_set(&binary->exports, key_of(name),
				     type == STT_FUNC ? entry.st_value : NO_ADDRESS);
	}
}

static bool is_hidden(const struct xcap_mapping *mapping, const struct xcap_mapping *end)
{
	for (const struct xcap_mapping *later = mapping + 1; later < end; later++) {
		if (later->start < mapping->end && mapping->start < later->end)
			return true;
	}
	return false;
}

/*
 * The loader's order is not recorded. Of several, one with probes is taken to
 * interpose, the program (which lies lowest) first. Returns NULL if in doubt.
 */
static struct xcap_binary *find_exporter(const struct xcap_mapping *mappings, size_t count, u64 key)
{
	const struct xcap_mapping *probed = NULL;
	struct xcap_binary *plain = NULL;
	bool in_doubt = false;

	for (const struct xcap_mapping *mapping = mappings; mapping < mappings + count; mapping++) {
		struct xcap_binary *binary = mapping->binary;

		/* The vDSO, which has no file, is reached only through libc. */
		if (binary)
			read_exports(binary);
		if (!binary || !xcap_map_get(&binary->exports, key) ||
		    is_hidden(mapping, mappings + count))
			continue;
		if (!binary->has_probes) {
			in_doubt |= plain && plain != binary;
			plain = binary;
		} else if (!probed || mapping->start < probed->start) {
			probed = mapping;
		}
	}
	if (probed)
		return probed->binary;
	return in_doubt ? NULL : plain;
}

/* Aliases share an address, so only a function with probes may go by another name than the call's. */
static void name_site(struct xcap_names *names, struct xcap_binary *owner, const char *called,
		      struct xcap_site *site)
{
	const struct xcap_symbol *symbol =
		site->address ? xcap_symtab_find(&owner->symbolizer.symtab, site->address) : NULL;
	char *known_as = symbol ? xcap_symbol_display_name(symbol->name, symbol->length) : NULL;
	char *name = xcap_symbol_display_name(called, strlen(called));

	if (known_as && (owner->has_probes || !strcmp(known_as, name)))
		xcap_symbolizer_name(&owner->symbolizer, names, site);
	else
		site->function = xcap_names_add_function(names, owner->symbolizer.module,
							 site->address, name, NULL);
	free(known_as);
	free(name);
}

static u32 site_of(struct xcap_binaries *binaries, struct xcap_binary *owner, const char *name)
{
	struct xcap_site site = { .probe = XCAP_PROBE_FASTCAP, .flags = XCAP_SITE_BY_NAME };
	u64 key = key_of(name);
	u32 number = xcap_map_get(&owner->named_sites, key);

	if (number)
		return number;
	if (owner != &binaries->nowhere) {
		xcap_binaries_load(binaries, owner);
		read_exports(owner);
		site.address = xcap_map_get(&owner->exports, key) ?: own_address(owner, key);
	}
	if (site.address == NO_ADDRESS)
		site.address = 0;
	name_site(binaries->names, owner, name, &site);
	number = xcap_names_add_site(binaries->names, &site);
	xcap_map_set(&owner->named_sites, key, number);
	return number;
}

u32 xcap_imports_site(struct xcap_binaries *binaries, struct xcap_binary *caller, u64 word,
		      const struct xcap_mapping *mappings, size_t count)
{
	struct xcap_binary *owner;
	char *name;

	xcap_binaries_load(binaries, caller);
	name = xcap_map_find(&caller->imports, word);
	if (!name) {
		name = read_name(&caller->symbolizer.binary, word & XCAP_ADDRESS_MASK);
		xcap_map_put(&caller->imports, word, name);
	}
	if (!*name)
		return site_of(binaries, &binaries->nowhere, "(unknown callee)");
	owner = own_address(caller, key_of(name)) ? caller :
						    find_exporter(mappings, count, key_of(name));
	return site_of(binaries, owner ?: &binaries->nowhere, name);
}
