// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <stdio.h>

#include "capture/patterns.h"

#define LIST_MAX (64 << 20)
#define READ_SIZE 65536
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static int read_whole(const char *path, struct xcap_bytes *text)
{
	FILE *file = fopen(path, "re");
	int err = file ? 0 : -errno;

	while (!err && !feof(file)) {
		xcap_array_reserve(text, text->count + READ_SIZE);
		text->count += fread(text->at + text->count, 1, READ_SIZE, file);
		if (ferror(file))
			err = -(errno ?: EIO);
		else if (text->count > LIST_MAX)
			err = -EFBIG;
	}
	if (file)
		fclose(file);
	return err;
}

/* As Notepad's "Unicode" and PowerShell's > write it. */
static void convert_if_utf16(struct xcap_bytes *text)
{
	size_t left = text->count, room = 2 * left;
	char *from = (char *)text->at, *to;
	struct xcap_bytes utf8 = { 0 };
	iconv_t converter;

	if (left < 2 || (memcmp(from, "\xff\xfe", 2) != 0 && memcmp(from, "\xfe\xff", 2) != 0))
		return;
	converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return;
	to = (char *)xcap_put_space(&utf8, room);
	iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	utf8.count -= room;
	if (!left)
		xcap_array_copy(text, &utf8);
	xcap_array_free(&utf8);
}

/* How many bytes at `at` are a blank. A mark is one: lists get joined by cat. */
static size_t blank_size(const char *at)
{
	if (!strncmp(at, UTF8_MARK, strlen(UTF8_MARK)))
		return strlen(UTF8_MARK);
	if (!strncmp(at, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
		return strlen(NO_BREAK_SPACE);
	return *at && strchr(" \t\f\v\x1a", *at);
}

/* A comment begins a word: the name of a C++ lambda has a # in it. */
static void add_line(struct xcap_patterns *patterns, const char *line)
{
	const char *start = NULL, *end = NULL;

	for (const char *at = line; *at && (*at != '#' || at == end);) {
		size_t blank = blank_size(at);

		if (!blank) {
			start = start ?: at;
			end = at + 1;
		}
		at += blank ?: 1;
	}
	if (start)
		xcap_array_add(patterns)->glob = xcap_strndup(start, end - start);
}

static int add_list(struct xcap_patterns *patterns, const char *path, struct xcap_bytes *text,
		    struct xcap_error *error)
{
	int err = read_whole(path, text);
	char *rest;

	if (err)
		return xcap_fail(error, err, "can't read the list %s: %s", path, strerror(-err));
	convert_if_utf16(text);
	if (text->count && memchr(text->at, '\0', text->count))
		return xcap_fail(error, -EINVAL, "the list %s is not text; save it as UTF-8", path);
	xcap_put_raw(text, "", 1);
	for (rest = (char *)text->at; rest;)
		add_line(patterns, strsep(&rest, "\r\n"));
	return 0;
}

int xcap_patterns_add(struct xcap_patterns *patterns, const char *text, struct xcap_error *error)
{
	struct xcap_bytes list = { 0 };
	int err = 0;

	if (*text == '@')
		err = add_list(patterns, text + 1, &list, error);
	else
		xcap_array_add(patterns)->glob = xcap_strdup(text);
	xcap_array_free(&list);
	return err;
}

static bool fits(const char *glob, const char *name)
{
	return name && (!strcmp(glob, name) || !fnmatch(glob, name, 0));
}

/* A C++ name up to its last list of parameters. */
static char *without_parameters(const char *name)
{
	const char *at = strrchr(name, ')');

	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return xcap_strndup(name, at - name);
	}
	return NULL;
}

bool xcap_patterns_match(struct xcap_patterns *patterns, const struct xcap_names *names,
			 u32 function)
{
	const char *name = xcap_function_name(names, function);
	u32 module = names->functions.at[function].module;
	char *bare = without_parameters(name);
	bool any = false;

	xcap_array_for_each(pattern, patterns) {
		const char *glob = pattern->glob;
		/* Only with a slash, or *lib* would take in all that lies under /usr/lib. */
		bool matches = fits(glob, name) || fits(glob, bare) ||
			       xcap_name_matches(name, glob) ||
			       fits(glob, strchr(glob, '/') ? names->modules.at[module].path :
							      xcap_module_name(names, module));

		pattern->matched |= matches;
		any |= matches;
	}
	free(bare);
	return any;
}
