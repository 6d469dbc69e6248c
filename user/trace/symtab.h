/* SPDX-License-Identifier: MIT */
/* A module's functions by address, with a compiler's copies traced to their originals. */
#ifndef XCAP_TRACE_SYMTAB_H
#define XCAP_TRACE_SYMTAB_H

#include "trace/elf_file.h"

struct xcap_symbol {
	u64 address;
	u64 size;
	const char *name; /* of `length` bytes, without a copy's suffix */
	const char *file; /* NULL unless it is static */
	u32 length;
	u32 unit;     /* tells apart static functions whose files have one name */
	u32 function; /* in the trace's names, once it is there */
	u8 rank;      /* among aliases, the lowest is the best known */
	bool copy;
	bool part;
	bool ifunc;
};

/* A thread-local variable lies at this address plus its offset in the TLS block. */
#define XCAP_SYMTAB_TLS (1ULL << 62)

struct xcap_symtab {
	XCAP_ARRAY(struct xcap_symbol) symbols;
	struct xcap_map originals; /* by a hash of name and unit */
	char *strings;
	bool with_data; /* set before loading, to have variables too */
};

/* Keeps nothing of the file, which can be closed. */
void xcap_symtab_load(struct xcap_symtab *symtab, const struct xcap_elf_file *file,
		      const char *section);
struct xcap_symbol *xcap_symtab_find(const struct xcap_symtab *symtab, u64 address);
/* The one symbol that stands for a function and all its copies. */
struct xcap_symbol *xcap_symtab_original(struct xcap_symtab *symtab, struct xcap_symbol *symbol);
/* Demangled. The caller frees it. */
never_null char *xcap_symbol_display_name(const char *name, size_t length);
void xcap_symtab_free(struct xcap_symtab *symtab);

#endif
