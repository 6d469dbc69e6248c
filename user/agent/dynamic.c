// SPDX-License-Identifier: MIT
/* The first malloc() of a process comes here, so this calls nothing that could be interposed. */
#include <linux/xcap.h>

#include "agent/dynamic.h"
#include "control/sys.h"
#include "control/text.h"

#define VERSION_HIDDEN 0x8000
#define PAGE_OF(address) ((uintptr_t)(address) & -(uintptr_t)XCAP_PAGE_SIZE)

static void read_entry(struct xcap_dynamic *dynamic, const Elf64_Dyn *entry)
{
	Elf64_Addr bias = dynamic->module->dlpi_addr, value = entry->d_un.d_ptr;
	/* The loader has added the bias, unless the section is read-only. */
	void *address = (void *)(value < bias ? value + bias : value);

	if (entry->d_tag == DT_SYMTAB)
		dynamic->symbols = address;
	else if (entry->d_tag == DT_STRTAB)
		dynamic->names = address;
	else if (entry->d_tag == DT_VERSYM)
		dynamic->versions = address;
	else if (entry->d_tag == DT_GNU_HASH)
		dynamic->gnu_hash = address;
	else if (entry->d_tag == DT_HASH)
		dynamic->hash = address;
	else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
		dynamic->relocations[entry->d_tag == DT_JMPREL] = address;
	else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
		dynamic->relocation_counts[entry->d_tag == DT_PLTRELSZ] =
			value / sizeof(Elf64_Rela);
}

void xcap_dynamic_read(struct xcap_dynamic *dynamic, const struct dl_phdr_info *module)
{
	xcap_zero(dynamic, sizeof(*dynamic));
	dynamic->module = module;
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const Elf64_Dyn *entry = (void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);

		for (; module->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL;
		     entry++)
			read_entry(dynamic, entry);
	}
}

/* The range of symbols that may have this name. */
static u32 candidates(const struct xcap_dynamic *dynamic, const char *name, u32 *end)
{
	const u32 *table = dynamic->gnu_hash, *buckets, *chains;
	u32 hash = 5381, first;

	*end = !table && dynamic->hash ? dynamic->hash[1] : 0;
	if (!table || !table[0])
		return 0;
	for (; *name; name++)
		hash = hash * 33 + (u8)*name;
	/* Four words of header, a Bloom filter of 64-bit words, the buckets, the chains. */
	buckets = table + 4 + 2 * (size_t)table[2];
	chains = buckets + table[0];
	first = buckets[hash % table[0]];
	if (!first)
		return 0;
	for (*end = first + 1; !(chains[*end - 1 - table[1]] & 1);)
		++*end;
	return first;
}

Elf64_Sym *xcap_dynamic_next(const struct xcap_dynamic *dynamic, const char *name,
			     const Elf64_Sym *previous)
{
	u32 end, first = candidates(dynamic, name, &end);

	if (!dynamic->symbols || !dynamic->names)
		return NULL;
	for (size_t i = previous ? previous + 1 - dynamic->symbols : first; i < end; i++) {
		Elf64_Sym *symbol = &dynamic->symbols[i];

		if (symbol->st_shndx != SHN_UNDEF &&
		    xcap_text_equal(dynamic->names + symbol->st_name, name))
			return symbol;
	}
	return NULL;
}

Elf64_Sym *xcap_dynamic_find(const struct xcap_dynamic *dynamic, const char *name)
{
	Elf64_Sym *symbol = NULL;

	do {
		symbol = xcap_dynamic_next(dynamic, name, symbol);
	} while (symbol && dynamic->versions &&
		 (dynamic->versions[symbol - dynamic->symbols] & VERSION_HIDDEN));
	return symbol;
}

static int protection_of(const struct dl_phdr_info *module, uintptr_t address)
{
	int protection = PROT_READ;

	for (int i = 0; i < module->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &module->dlpi_phdr[i];
		uintptr_t start = module->dlpi_addr + segment->p_vaddr,
			  end = start + segment->p_memsz;

		if (segment->p_type == PT_GNU_RELRO && address >= PAGE_OF(start) &&
		    address < PAGE_OF(end))
			return PROT_READ;
		if (segment->p_type == PT_LOAD && address >= start && address < end)
			protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) |
				      (segment->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return protection;
}

int xcap_dynamic_write(const struct xcap_dynamic *dynamic, Elf64_Addr *place, Elf64_Addr value)
{
	int protection = protection_of(dynamic->module, (uintptr_t)place);
	bool locked = !(protection & PROT_WRITE);
	long err = 0;

	if (locked)
		err = xcap_sys(SYS_mprotect, PAGE_OF(place), XCAP_PAGE_SIZE,
			       protection | PROT_WRITE);
	if (err)
		return (int)err;
	WRITE_ONCE(*place, value);
	if (locked)
		xcap_sys(SYS_mprotect, PAGE_OF(place), XCAP_PAGE_SIZE, protection);
	return 0;
}
