/* SPDX-License-Identifier: MIT */
/* Finding the very file that a program ran, and the one that holds its symbols. */
#ifndef XCAP_TRACE_ELF_FILE_H
#define XCAP_TRACE_ELF_FILE_H

#include <gelf.h>

#include "trace/names.h"

struct xcap_elf_file {
	Elf *elf; /* NULL if none is open */
	int fd;
};

/* How to recognise a module that has no build id. */
struct xcap_file_stamp {
	u64 inode;
	u64 mtime_ns;
};

struct xcap_debug_dirs {
	const char **at;
	size_t count;
	size_t capacity;
};

/* Opens a regular file if it is that module, by build id or else by `stamp`, which may be NULL. */
bool xcap_elf_open(struct xcap_elf_file *file, const char *path, const struct xcap_module *module,
		   const struct xcap_file_stamp *stamp);
/* Whether it still is: a file may be overwritten while it is open. */
bool xcap_elf_recheck(struct xcap_elf_file *file, const struct xcap_module *module,
		      const struct xcap_file_stamp *stamp);
/*
 * Opens a file of that module which has more of that section than `binary`: by build
 * id and debuglink, in the system's places and in `dirs`. `binary` need not be open.
 */
bool xcap_elf_open_debug(struct xcap_elf_file *debug, const struct xcap_elf_file *binary,
			 const struct xcap_module *module, const struct xcap_debug_dirs *dirs,
			 const char *section);
Elf_Scn *xcap_elf_section(const struct xcap_elf_file *file, const char *name);
/* Reads the code at an address. What is not there reads as zeroes. */
void xcap_elf_read(const struct xcap_elf_file *file, u64 address, void *to, size_t size);
void xcap_elf_close(struct xcap_elf_file *file);

#endif
