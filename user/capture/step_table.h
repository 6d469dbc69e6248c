/* SPDX-License-Identifier: MIT */
/* Remembers which steps the slice being built has already, for the decoder's inner loop. */
#ifndef XCAP_CAPTURE_STEP_TABLE_H
#define XCAP_CAPTURE_STEP_TABLE_H

#include "util/map.h"

struct xcap_step_entry {
	u64 word;
	u64 detail;
	u32 context; /* in which the word means what it does */
	u32 code;
};

struct xcap_step_table {
	struct xcap_step_entry *entries;
	u32 mask;
	u32 count;
	u32 first_context; /* entries of earlier ones are empty */
	u32 next_context;
	struct xcap_map contexts;
};

/* Empties it, at no cost for its size. */
void xcap_step_table_reset(struct xcap_step_table *table);
/* The same number for the same key, until the next reset. */
u32 xcap_step_table_context(struct xcap_step_table *table, u64 key);
void xcap_step_table_add(struct xcap_step_table *table, const struct xcap_step_entry *entry);
void xcap_step_table_free(struct xcap_step_table *table);

/* Returns the entry, or the empty one where it would be: its context is then another. */
static inline struct xcap_step_entry *xcap_step_table_find(const struct xcap_step_table *table,
							   u64 word, u64 detail, u32 context)
{
	/* A step gets the place that it had before the reset, which is still in the cache. */
	u32 place = ((word + (detail << 24)) * 0x9e3779b97f4a7c15ULL >> 40) +
		    (context - table->first_context) * 0x9e37;

	for (;; place++) {
		struct xcap_step_entry *entry = &table->entries[place & table->mask];

		if (likely(entry->word == word && entry->detail == detail &&
			   entry->context == context) ||
		    entry->context < table->first_context)
			return entry;
	}
}

#endif
