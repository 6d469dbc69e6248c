/* SPDX-License-Identifier: MIT */
/* The ELF files that a capture's processes have loaded, and the sites in them. */
#ifndef XCAP_CAPTURE_BINARIES_H
#define XCAP_CAPTURE_BINARIES_H

#include "trace/symbolizer.h"

/* Who says that it has loaded a file. */
struct xcap_owner {
	u32 pid; /* 0 if unknown */
	u32 uid;
	u32 gid;
};

struct xcap_binary {
	struct xcap_symbolizer symbolizer;
	struct xcap_module module; /* joins the trace's names once it has a site */
	struct xcap_file_stamp stamp;
	struct xcap_owner owner;
	struct xcap_map sites;
	bool loaded;

	/* For imports.c: the names that it calls, by address; the rest is by a name's hash. */
	struct xcap_map imports;
	struct xcap_map globals;
	struct xcap_map exports;
	struct xcap_map named_sites;
	bool exports_read;
	bool has_probes;
};

struct xcap_binaries {
	struct xcap_names *names;
	const struct xcap_debug_dirs *debug_dirs;
	struct xcap_owner sole_owner; /* if it has a pid, it overrides what processes say */
	struct xcap_map by_identity;
	struct xcap_binary nowhere; /* for addresses that lie in no module */
	size_t open_files;
};

/* Opens the file at once, since the program may yet replace or delete it. */
struct xcap_binary *xcap_binaries_add(struct xcap_binaries *binaries,
				      const struct xcap_note_module *note, const char *path,
				      struct xcap_owner owner);
/* Reads its symbols, unless that is done. */
void xcap_binaries_load(struct xcap_binaries *binaries, struct xcap_binary *binary);
/* `word` is a call's record, with the address made the file's. `binary` may be NULL. */
u32 xcap_binaries_site(struct xcap_binaries *binaries, struct xcap_binary *binary, u64 word);
void xcap_binaries_free(struct xcap_binaries *binaries);

#define XCAP_ADDRESS_BITS 48
#define XCAP_ADDRESS_MASK ((1ULL << XCAP_ADDRESS_BITS) - 1)

/* Entries and exits alternate among the records' kinds. */
static inline bool xcap_record_is_exit(u64 word)
{
	return XCAP_RECORD_KIND(word) % 2 == XCAP_RECORD_EXIT % 2;
}

#endif
