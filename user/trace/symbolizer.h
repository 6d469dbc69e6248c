/* SPDX-License-Identifier: MIT */
/* Gives the sites of one module their functions. */
#ifndef XCAP_TRACE_SYMBOLIZER_H
#define XCAP_TRACE_SYMBOLIZER_H

#include "trace/symtab.h"

struct xcap_symbolizer {
	u32 module;
	struct xcap_elf_file binary; /* the caller opens it, if it can */
	struct xcap_symtab symtab;
	struct xcap_map unnamed; /* functions, by address */
};

/* From the binary, else a debug file, else the exported symbols alone. */
void xcap_symbolizer_load(struct xcap_symbolizer *symbolizer, const struct xcap_names *names,
			  const struct xcap_debug_dirs *dirs);
/* Reads what the code at the site says. Needs the address, the probe and the binary. */
void xcap_symbolizer_inspect(const struct xcap_symbolizer *symbolizer, struct xcap_site *site,
			     bool is_exit);
/* Sets the site's function, and the flags that depend on symbols. */
void xcap_symbolizer_name(struct xcap_symbolizer *symbolizer, struct xcap_names *names,
			  struct xcap_site *site);
void xcap_symbolizer_free(struct xcap_symbolizer *symbolizer);

/* Names what had no name when the trace was written, from the files that are at hand now. */
void xcap_names_complete(struct xcap_names *names, const struct xcap_debug_dirs *dirs);

#endif
