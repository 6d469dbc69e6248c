/* SPDX-License-Identifier: MIT */
/* A compiler's command line: what it asks for, and the one that xcap-cc runs in its place. */
#ifndef XCAP_CC_COMMAND_H
#define XCAP_CC_COMMAND_H

#include "util/array.h"

enum cc_probes {
	CC_PROBES_DEFAULT,
	CC_PROBES_PENTER,
	CC_PROBES_CALLCAP,
};

struct cc_request {
	enum cc_probes probes;
	bool fastcap;
	bool clang;
	bool cxx; /* the driver links the C++ library */
	bool has_input;
	bool stops_before_link;
	bool relocatable;
	bool shared;
	bool is_static;
	bool no_default_libraries;
	bool names_libc;
	bool lto;
	bool no_plt;
	bool intel_syntax;
	bool not_64_bit;
	bool lacks_value; /* the last option would take a word of ours for its own */
	bool instruments; /* -finstrument-functions is there already */
};

struct cc_command {
	XCAP_ARRAY(char *) words;
	struct cc_request request;
	size_t compiler; /* its place among the words */
	char *prefix;	 /* holds bin/, lib/ and include/ */
	char *libdir;	 /* holds libxcap and xcap/ */
};

/* Takes xcap-cc's own options out, and keeps the rest. Prints why if it fails. */
int cc_command_parse(struct cc_command *command, char **words);
printf_like(2, 3) void cc_command_add(struct cc_command *command, const char *format, ...);

/* `list` ends with NULL. */
bool cc_is_among(const char *word, const char *const *list);

void cc_add_compile_flags(struct cc_command *command);
void cc_add_link_flags(struct cc_command *command);

#endif
