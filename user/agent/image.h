/* SPDX-License-Identifier: MIT */
/* An ELF file's symbols, for code inside a program, where libelf is not to be had. */
#ifndef XCAP_AGENT_IMAGE_H
#define XCAP_AGENT_IMAGE_H

#include <elf.h>

#include "util/base.h"

struct xcap_image {
	const char *bytes;
	size_t size;
};

struct xcap_image_symbols {
	const Elf64_Sym *at;
	size_t count;
	const char *names;
	size_t names_size;
};

/* Returns 0 or -errno: ENOEXEC unless it is a regular, whole ELF file for this machine. */
int xcap_image_open(struct xcap_image *image, const char *path);
void xcap_image_close(struct xcap_image *image);
/* `type` is SHT_SYMTAB or SHT_DYNSYM. False if it has no such table. */
bool xcap_image_symbols(const struct xcap_image *image, u32 type, struct xcap_image_symbols *table);

static inline const char *xcap_image_name(const struct xcap_image_symbols *table,
					  const Elf64_Sym *symbol)
{
	return symbol->st_name < table->names_size ? table->names + symbol->st_name : "";
}

#endif
