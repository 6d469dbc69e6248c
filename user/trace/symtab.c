// SPDX-License-Identifier: MIT
#define HAVE_DECL_BASENAME 1
#include <ctype.h>
#include <libiberty/demangle.h>
#undef ARRAY_SIZE

#include "trace/symtab.h"

static const char *const copy_suffixes[] = {
	"cold",	      "part", "isra",	"constprop",   "lto_priv",
	"localalias", "llvm", "__uniq", "specialized",
};

static bool is_copy_suffix(const char *text)
{
	size_t length = strcspn(text, ".");

	for (size_t i = 0; i < ARRAY_SIZE(copy_suffixes); i++) {
		if (strlen(copy_suffixes[i]) == length && !strncmp(text, copy_suffixes[i], length))
			return true;
	}
	return false;
}

static void split_name(struct xcap_symbol *symbol)
{
	const char *name = symbol->name, *dot;

	symbol->length = strcspn(name, "@");
	for (dot = strchr(name + 1, '.'); dot && !is_copy_suffix(dot + 1);)
		dot = strchr(dot + 1, '.');
	if (!dot)
		return;
	symbol->length = min(symbol->length, (u32)(dot - name));
	symbol->copy = true;
	symbol->part = strstr(dot, ".part.");
	/* LTO numbers static functions of one name, and leaves no file to tell them apart by. */
	dot = strstr(dot, ".lto_priv.");
	if (dot)
		symbol->unit = ~(u32)strtoul(dot + strlen(".lto_priv."), NULL, 10);
}

static u8 rank_of(const GElf_Sym *entry, const struct xcap_symbol *symbol)
{
	size_t underscores = symbol->name[1] == 'Z' ? 0 : strspn(symbol->name, "_");

	return symbol->copy * 16 + min(underscores, (size_t)3) * 4 +
	       (GELF_ST_BIND(entry->st_info) == STB_LOCAL) * 2 +
	       (GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC) * 32;
}

static int by_address(const void *left, const void *right)
{
	const struct xcap_symbol *a = left, *b = right;

	return compare(a->address, b->address)	     ?:
		       compare(!a->size, !b->size)   ?:
		       compare(a->rank, b->rank)     ?:
		       compare(a->length, b->length) ?:
						       strcmp(a->name, b->name);
}

static u64 original_key(const struct xcap_symbol *symbol, u32 unit)
{
	return xcap_hash_bytes(symbol->name, symbol->length, unit);
}

static bool is_wanted(const struct xcap_symtab *symtab, int type)
{
	return type == STT_FUNC || type == STT_GNU_IFUNC ||
	       (symtab->with_data && (type == STT_OBJECT || type == STT_TLS));
}

static void read_symbols(struct xcap_symtab *symtab, Elf_Data *entries, size_t strings_size)
{
	const char *file = NULL;
	GElf_Sym entry;
	u32 unit = 0;

	for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);
		struct xcap_symbol *symbol;
		const char *name;

		if (entry.st_name >= strings_size)
			continue;
		name = symtab->strings + entry.st_name;
		if (type == STT_FILE) {
			file = *name ? name : NULL;
			unit = i;
		}
		if (!is_wanted(symtab, type) || entry.st_shndx == SHN_UNDEF || !*name)
			continue;

		symbol = xcap_array_add(&symtab->symbols);
		*symbol = (struct xcap_symbol){ entry.st_value, entry.st_size, name };
		if (type == STT_TLS)
			symbol->address += XCAP_SYMTAB_TLS;
		/* The linker makes hidden functions local, wherever they came from. */
		if (file && GELF_ST_BIND(entry.st_info) == STB_LOCAL &&
		    GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT) {
			symbol->file = file;
			symbol->unit = unit;
		}
		symbol->ifunc = type == STT_GNU_IFUNC;
		split_name(symbol);
		symbol->rank = rank_of(&entry, symbol);
	}
}

void xcap_symtab_load(struct xcap_symtab *symtab, const struct xcap_elf_file *file,
		      const char *section_name)
{
	Elf_Scn *section = xcap_elf_section(file, section_name);
	Elf_Data *entries, *strings;
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header))
		return;
	entries = elf_getdata(section, NULL);
	strings = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
	if (!entries || !strings || !strings->d_buf)
		return;
	symtab->strings =
		memcpy(xcap_zalloc(strings->d_size + 1, 1), strings->d_buf, strings->d_size);
	read_symbols(symtab, entries, strings->d_size);
	xcap_array_sort(&symtab->symbols, by_address);
}

struct xcap_symbol *xcap_symtab_find(const struct xcap_symtab *symtab, u64 address)
{
	struct xcap_symbol *symbols = symtab->symbols.at;
	size_t low = 0, high = symtab->symbols.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low--)
		return NULL;
	while (low && symbols[low - 1].address == symbols[low].address)
		low--;
	/* The nearest name is not enough: in a stripped file it is another function's. */
	return address - symbols[low].address < max(symbols[low].size, 1ULL) ? &symbols[low] : NULL;
}

static struct xcap_symbol *find_original(const struct xcap_symtab *symtab,
					 const struct xcap_symbol *copy, u32 unit)
{
	struct xcap_symbol *found = xcap_map_find(&symtab->originals, original_key(copy, unit));

	if (!found || found->length != copy->length ||
	    memcmp(found->name, copy->name, copy->length) != 0)
		return NULL;
	return xcap_symtab_find(symtab, found->address);
}

struct xcap_symbol *xcap_symtab_original(struct xcap_symtab *symtab, struct xcap_symbol *symbol)
{
	struct xcap_symbol *original;

	if (!symbol->copy)
		return symbol;
	if (!symtab->originals.entries) {
		xcap_array_for_each(other, &symtab->symbols) {
			if (!other->copy)
				xcap_map_put(&symtab->originals, original_key(other, other->unit),
					     other);
		}
	}
	/* A copy is local even if its original is not. If there is no original, the first copy is. */
	original = find_original(symtab, symbol, symbol->unit) ?: find_original(symtab, symbol, 0);
	if (!original)
		xcap_map_put(&symtab->originals, original_key(symbol, symbol->unit), symbol);
	return original ?: symbol;
}

char *xcap_symbol_display_name(const char *name, size_t length)
{
	char *plain = xcap_strndup(name, length);
	char *demangled =
		plain[0] == '_' ? cplus_demangle(plain, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO) : NULL;
	char *dot = strrchr(plain, '.');

	if (demangled) {
		free(plain);
		return demangled;
	}
	/* gcc numbers nested functions. */
	if (dot && dot > plain && isdigit((u8)dot[1]) && !dot[1 + strspn(dot + 1, "0123456789")])
		*dot = '\0';
	return plain;
}

void xcap_symtab_free(struct xcap_symtab *symtab)
{
	xcap_array_free(&symtab->symbols);
	xcap_map_free(&symtab->originals);
	free(symtab->strings);
	symtab->strings = NULL;
}
