/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_NAMES_H
#define _XCAP_NAMES_H

#include <linux/bitmap.h>
#include <linux/siphash.h>

#include "buffer.h"

#define XCAP_NAMES 1024

struct module;

struct xcap_names {
	siphash_key_t secret;
	u64 keys[XCAP_NAMES]; /* an id is an index, plus one */
	DECLARE_BITMAP(nameless, XCAP_NAMES);
};

void xcap_names_init(struct xcap_names *names);
u32 xcap_names_routine(struct xcap_names *names, const struct xcap_buffer *buffer, void *routine);
u32 xcap_names_text(struct xcap_names *names, const struct xcap_buffer *buffer, const char *text);
void xcap_names_forget(struct xcap_names *names, const struct module *module, bool init_only);

#endif /* _XCAP_NAMES_H */
