/* SPDX-License-Identifier: MIT */
/* What a trace's numbers stand for. In each table, entry 0 stands for the unknown. */
#ifndef XCAP_TRACE_NAMES_H
#define XCAP_TRACE_NAMES_H

#include <linux/xcap.h>

#include "util/bytes.h"
#include "util/map.h"

#define XCAP_SYMBOL_MAX 65536
#define XCAP_PATH_MAX 4096
#define XCAP_TABLE_MAX (1U << 22)

struct xcap_module {
	char *path;
	u8 build_id[XCAP_BUILD_ID_MAX];
	u32 build_id_size;
};

struct xcap_function {
	char *name;  /* demangled, or module+0xoffset */
	char *file;  /* NULL unless the function is static */
	u64 address; /* in the module's file */
	u32 module;
	u32 parked; /* its entry in that table, or 0 if all its calls were recorded */
	bool named;
};

enum xcap_probe_kind {
	XCAP_PROBE_PENTER,
	XCAP_PROBE_CALLCAP,
	XCAP_PROBE_FASTCAP,
	XCAP_PROBE_KINDS,
};

#define XCAP_SITE_PART (1U << 0)	 /* in the part of a function that gcc has split off */
#define XCAP_SITE_CONTINUES (1U << 1)	 /* an exit that then jumps to that part */
#define XCAP_SITE_STATIC_CHAIN (1U << 2) /* the entry of a nested function, below a pushed r10 */
#define XCAP_SITE_INLINED (1U << 3)	 /* an entry outside the function's own code */
#define XCAP_SITE_BY_NAME (1U << 4)	 /* a bracket of --xcap-fastcap, around one call */

/* A place where a probe is called. */
struct xcap_site {
	u64 address;	 /* in the module's file */
	u64 tail_target; /* where an exit then jumps, or 0 */
	u32 function;
	u8 probe;
	u8 flags;
	u8 depth; /* of a CallCAP entry: how far into its function it is, in 4 bytes */
};

enum xcap_parked_reason {
	XCAP_PARKED_FILTER,
	XCAP_PARKED_BUDGET,
};

/* A function whose calls are left out from some time on. */
struct xcap_parked {
	u64 time; /* in the first process to do so */
	u32 function;
	u32 turn; /* for XCAP_SYSTEM_PARKED; 0 if none of its calls is in the trace */
	u32 reason;
};

/* How many entries of each table there are, or have been written. */
struct xcap_names_mark {
	size_t modules, functions, sites, handlers, parked;
};

struct xcap_names {
	XCAP_ARRAY(struct xcap_module) modules;
	XCAP_ARRAY(struct xcap_function) functions;
	XCAP_ARRAY(struct xcap_site) sites;
	XCAP_ARRAY(char *) handlers; /* of tasklets and interrupts */
	XCAP_ARRAY(struct xcap_parked) parked;
};

void xcap_names_init(struct xcap_names *names);
void xcap_names_free(struct xcap_names *names);

/* These return the new entry's number, or 0 if the table is full. They copy their strings. */
u32 xcap_names_add_module(struct xcap_names *names, const char *path, const u8 *build_id, u32 size);
/* With no `name`, it is called by its address. */
u32 xcap_names_add_function(struct xcap_names *names, u32 module, u64 address, const char *name,
			    const char *file);
u32 xcap_names_add_site(struct xcap_names *names, const struct xcap_site *site);
u32 xcap_names_add_handler(struct xcap_names *names, const char *name);
/* Does nothing if that function has an entry already. */
void xcap_names_add_parked(struct xcap_names *names, const struct xcap_parked *parked);

/* Encodes what is new since *mark, and moves the mark. False if nothing is. */
bool xcap_names_encode(const struct xcap_names *names, struct xcap_names_mark *mark,
		       struct xcap_bytes *out);
/* The numbers may skip ahead as far as `lost_max`, past entries that a damaged block held. */
void xcap_names_decode(struct xcap_names *names, struct xcap_input *input, u64 lost_max);

/* The module's file name, or NULL. */
const char *xcap_module_name(const struct xcap_names *names, u32 module);
/* Whether `wanted` is that name, with or without a C++ function's parameters and scope. */
bool xcap_name_matches(const char *name, const char *wanted);

/* A damaged file may refer to entries that it no longer has. */
static inline const struct xcap_site *xcap_names_site(const struct xcap_names *names, u64 site)
{
	return &names->sites.at[site < names->sites.count ? site : 0];
}

static inline u32 xcap_parked_turn(const struct xcap_names *names, u32 function)
{
	return names->parked.at[names->functions.at[function].parked].turn;
}

static inline const char *xcap_function_name(const struct xcap_names *names, u32 function)
{
	return names->functions.at[function].name;
}

#endif
