/* SPDX-License-Identifier: MIT */
/* A writer's side of the chunk protocol, which Documentation/ioctl-abi.md describes. */
#ifndef XCAP_CONTROL_CHUNK_H
#define XCAP_CONTROL_CHUNK_H

#include "control/buffer.h"

/* Who claims chunks. */
struct xcap_claimant {
	u64 writer;
	u64 sequence;
	u32 process;
	u32 pid; /* 0 unless it is in the capture's pid namespace */
};

/* Whether a claim is worth trying. */
bool xcap_chunk_available(const struct xcap_buffer *buffer);
/* Returns the index of an open, empty chunk, or -1. */
int xcap_chunk_claim(const struct xcap_buffer *buffer, struct xcap_claimant *claimant, u64 now);
/* Zeroes its records, and makes that visible before any later store. */
void xcap_chunk_wipe(const struct xcap_buffer *buffer, u32 index);
/* `phase` is XCAP_CHUNK_FULL, or XCAP_CHUNK_HELD until xcap_chunk_release(). */
void xcap_chunk_seal(const struct xcap_buffer *buffer, u32 index, u32 slots, u32 events,
		     enum xcap_chunk_phase phase);
void xcap_chunk_release(const struct xcap_buffer *buffer, u32 index, u32 events);
void xcap_chunk_count_loss(const struct xcap_buffer *buffer, u64 writer);

struct xcap_chunk_contents {
	u64 end_time;
	u32 slots;
	u32 events;
};

/* What a writer that has died would have sealed its chunk with. */
struct xcap_chunk_contents xcap_chunk_survey(const struct xcap_buffer *buffer, u32 index);
/* Says that the ring is not whole before `time`. */
void xcap_chunk_raise_horizon(const struct xcap_buffer *buffer, u64 time);

static inline bool xcap_record_is_event(u64 word)
{
	return word && XCAP_RECORD_KIND(word) < XCAP_RECORD_BASE;
}

static inline void xcap_record_store(struct xcap_record *slot, u64 time, u32 arg, u64 word)
{
	slot->time = time;
	slot->arg = arg;
	/* A reader that sees the word must see the rest. */
	store_release(slot->word, word);
}

static inline u32 xcap_text_slots(size_t size)
{
	return DIV_ROUND_UP(size, XCAP_TEXT_PER_RECORD);
}

/* Writes `head`, and `text` in the slots after it. The head's word goes last. */
void xcap_record_store_text(struct xcap_record *slot, const struct xcap_record *head,
			    const void *text, size_t size);

/* The text of a comment or a trigger. */
struct xcap_remark {
	u64 value;
	char text[XCAP_COMMENT_MAX];
};

/* Returns how many of its bytes are in use. Text that is too long is cut between characters. */
size_t xcap_remark_init(struct xcap_remark *remark, u64 value, const char *text);

#endif
