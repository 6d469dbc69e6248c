// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

static void *checked(void *memory)
{
	if (!memory) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		exit(EXIT_FAILURE);
	}
	return memory;
}

void *xcap_zalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size));
}

void *xcap_realloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ?: 1, size));
}

char *xcap_strdup(const char *text)
{
	return checked(strdup(text));
}

char *xcap_strndup(const char *text, size_t limit)
{
	return checked(strndup(text, limit));
}

char *xcap_vformat(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xcap_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = xcap_vformat(format, args);
	va_end(args);
	return text;
}
