/* SPDX-License-Identifier: MIT */
/*
 * Allocation for the tools, never for libxcap. These do not fail: sizes that come
 * from outside are checked against limits first, so running out is the machine's
 * state, and ends the tool with a message.
 */
#ifndef XCAP_UTIL_ALLOC_H
#define XCAP_UTIL_ALLOC_H

#include <stdarg.h>

#include "util/base.h"

#define never_null __attribute__((__returns_nonnull__))

never_null void *xcap_zalloc(size_t count, size_t size);
never_null void *xcap_realloc(void *old, size_t count, size_t size);
/* For a table that will be filled, and read at random: in huge pages, where the kernel has them. */
never_null void *xcap_zalloc_table(size_t count, size_t size);
never_null char *xcap_strdup(const char *text);
never_null char *xcap_strndup(const char *text, size_t limit);
never_null printf_like(1, 0) char *xcap_vformat(const char *format, va_list args);
never_null printf_like(1, 2) char *xcap_format(const char *format, ...);

/*
 * Limits on each part of a file don't bound what the parts add up to. From the first
 * call on, the tool ends with a message rather than hold more than all calls allowed.
 */
void xcap_alloc_allow(u64 bytes);

#define xcap_new(type) ((type *)xcap_zalloc(1, sizeof(type)))

#endif
