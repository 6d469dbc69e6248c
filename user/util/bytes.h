/* SPDX-License-Identifier: MIT */
/* Writing and reading varints and strings. */
#ifndef XCAP_UTIL_BYTES_H
#define XCAP_UTIL_BYTES_H

#include "util/array.h"

#define XCAP_VARINT_MAX 10

struct xcap_bytes {
	u8 *at;
	size_t count;
	size_t capacity;
};

/* Returns room for `size` more bytes, which count as written. */
never_null u8 *xcap_put_space(struct xcap_bytes *bytes, size_t size);
void xcap_put_raw(struct xcap_bytes *bytes, const void *data, size_t size);
/* With its size in front. */
void xcap_put_blob(struct xcap_bytes *bytes, const void *data, size_t size);
void xcap_put_string(struct xcap_bytes *bytes, const char *text);

static inline void xcap_put_varint(struct xcap_bytes *bytes, u64 value)
{
	u8 *to;

	xcap_array_reserve(bytes, bytes->count + XCAP_VARINT_MAX);
	for (to = bytes->at + bytes->count; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to++ = value;
	bytes->count = to - bytes->at;
}

/* For a difference, which may wrap below zero. */
static inline void xcap_put_signed(struct xcap_bytes *bytes, u64 value)
{
	xcap_put_varint(bytes, value << 1 ^ -(value >> 63));
}

/* After anything that does not fit, `bad` is set and all reads give zeroes. */
struct xcap_input {
	const u8 *at;
	const u8 *end;
	bool bad;
};

static inline struct xcap_input xcap_input_of(const struct xcap_bytes *bytes)
{
	return (struct xcap_input){ bytes->at, bytes->at ? bytes->at + bytes->count : NULL };
}

static inline u64 xcap_input_fail(struct xcap_input *input)
{
	input->bad = true;
	input->at = input->end;
	return 0;
}

static inline u64 xcap_get_varint(struct xcap_input *input)
{
	u64 value = 0;

	for (int shift = 0; input->at < input->end && shift < 64; shift += 7) {
		u8 byte = *input->at++;

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return xcap_input_fail(input);
}

static inline u64 xcap_get_signed(struct xcap_input *input)
{
	u64 value = xcap_get_varint(input);

	return value >> 1 ^ -(value & 1);
}

/* A varint that must be below `limit`. */
u64 xcap_get_below(struct xcap_input *input, u64 limit);
/* How many items follow, each of at least `item_size` bytes. */
size_t xcap_get_count(struct xcap_input *input, size_t item_size);
size_t xcap_get_count_to(struct xcap_input *input, size_t item_size, size_t most);
/* These return NULL on failure. */
const u8 *xcap_get_raw(struct xcap_input *input, size_t size);
const u8 *xcap_get_blob(struct xcap_input *input, size_t *size, size_t limit);
/* A blob, to be read as an input of its own. */
struct xcap_input xcap_get_part(struct xcap_input *input);
/* The caller frees it. */
never_null char *xcap_get_string(struct xcap_input *input, size_t limit);
/* Into an array of `size` bytes, with a NUL. */
void xcap_get_text(struct xcap_input *input, char *text, size_t size);

#endif
