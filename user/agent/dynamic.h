/* SPDX-License-Identifier: MIT */
/* A loaded module's dynamic symbols and relocations, read where the loader left them. */
#ifndef XCAP_AGENT_DYNAMIC_H
#define XCAP_AGENT_DYNAMIC_H

#include <link.h>

#include "util/base.h"

struct xcap_dynamic {
	const struct dl_phdr_info *module;
	Elf64_Sym *symbols;
	const char *names;
	const u16 *versions;
	const u32 *gnu_hash, *hash;
	const Elf64_Rela *relocations[2]; /* of data, and of the PLT */
	size_t relocation_counts[2];
};

void xcap_dynamic_read(struct xcap_dynamic *dynamic, const struct dl_phdr_info *module);
/* The next definition of function `name` after `previous`, which may be NULL, in any version. */
Elf64_Sym *xcap_dynamic_next(const struct xcap_dynamic *dynamic, const char *name,
			     const Elf64_Sym *previous);
/* Its default version, or NULL. */
Elf64_Sym *xcap_dynamic_find(const struct xcap_dynamic *dynamic, const char *name);
/* Stores a word in the module, even where it is read-only. Returns 0 or -errno. */
int xcap_dynamic_write(const struct xcap_dynamic *dynamic, Elf64_Addr *place, Elf64_Addr value);

#endif
