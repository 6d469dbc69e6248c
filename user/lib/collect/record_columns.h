/* SPDX-License-Identifier: MIT */
/*
 * Splits records into a column for each of their four 32-bit fields. A compiler can vectorize that
 * by itself, but for AVX2 it crosses the halves of a vector at each step, which is several times
 * slower. Here each half transposes four records of its own, in two rounds of interleaving:
 *
 *	t0 s0 l0 h0		t0 t2 s0 s2		t0 t1 t2 t3
 *	t1 s1 l1 h1	->	t1 t3 s1 s3	->	s0 s1 s2 s3
 *	t2 s2 l2 h2		l0 l2 h0 h2		l0 l1 l2 l3
 *	t3 s3 l3 h3		l1 l3 h1 h3		h0 h1 h2 h3
 */
#ifndef XCAP_COLLECT_RECORD_COLUMNS_H
#define XCAP_COLLECT_RECORD_COLUMNS_H

#include <linux/xcap.h>

#include "runtime/base/base.h"

#define COLUMN_LANES 8

struct record_columns {
	u32 *times;
	u32 *args;
	u32 *lows; /* the halves of the words */
	u32 *highs;
};

typedef u32 __attribute__((vector_size(4 * COLUMN_LANES), aligned(4), may_alias)) column_vector;

/* These are macros, as the way to pass such a vector to a function depends on the target. */
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (column_vector){ __VA_ARGS__ })
#endif
#define FIRST_HALVES(a, b) SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11)
#define SECOND_HALVES(a, b) SHUFFLE(a, b, 4, 5, 6, 7, 12, 13, 14, 15)
#define INTERLEAVE_LOW(a, b) SHUFFLE(a, b, 0, 8, 1, 9, 4, 12, 5, 13)
#define INTERLEAVE_HIGH(a, b) SHUFFLE(a, b, 2, 10, 3, 11, 6, 14, 7, 15)

static always_inline void split_records(struct record_columns to, const struct xcap_record *records,
					size_t count)
{
	size_t i;

	for (i = 0; i + COLUMN_LANES <= count; i += COLUMN_LANES) {
		const column_vector *pairs = (const column_vector *)&records[i];
		column_vector row0 = FIRST_HALVES(pairs[0], pairs[2]);
		column_vector row1 = SECOND_HALVES(pairs[0], pairs[2]);
		column_vector row2 = FIRST_HALVES(pairs[1], pairs[3]);
		column_vector row3 = SECOND_HALVES(pairs[1], pairs[3]);
		column_vector even_heads = INTERLEAVE_LOW(row0, row2);
		column_vector odd_heads = INTERLEAVE_LOW(row1, row3);
		column_vector even_words = INTERLEAVE_HIGH(row0, row2);
		column_vector odd_words = INTERLEAVE_HIGH(row1, row3);

		*(column_vector *)&to.times[i] = INTERLEAVE_LOW(even_heads, odd_heads);
		*(column_vector *)&to.args[i] = INTERLEAVE_HIGH(even_heads, odd_heads);
		*(column_vector *)&to.lows[i] = INTERLEAVE_LOW(even_words, odd_words);
		*(column_vector *)&to.highs[i] = INTERLEAVE_HIGH(even_words, odd_words);
	}
	for (; i < count; i++) {
		to.times[i] = records[i].time;
		to.args[i] = records[i].arg;
		to.lows[i] = records[i].word;
		to.highs[i] = records[i].word >> 32;
	}
}

#endif
