// SPDX-License-Identifier: MIT
#include "lib/args/args.h"
#include "lib/collect/known_values.h"
#include "runtime/buffer/fetch_table.h"

#define VALUE_CONTEXT (UINT64_MAX - 1)

/* A value has all 64 bits, so its kind goes into the key's detail. */
static always_inline u32 value_code(struct xcap_decoder *decoder, u32 context, u32 kind, u64 value,
				    u32 size)
{
	u64 detail = (u64)kind << 32 | size;
	const struct xcap_step_entry *entry =
		xcap_step_table_find(&decoder->steps, value, detail, context);

	if (likely(entry->context == context))
		return entry->code;
	return xcap_decoder_add_step(decoder, (struct xcap_step_entry){ value, detail, context },
				     (struct xcap_step){ 0, value, size, kind });
}

u32 xcap_known_values_code(struct xcap_decoder *decoder, struct xcap_step step)
{
	return value_code(decoder, xcap_step_table_context(&decoder->steps, VALUE_CONTEXT),
			  step.kind, step.value, step.size);
}

/* Returns the site of a call whose values are all at hand, and are plain numbers; or else NULL. */
static always_inline struct xcap_args_site *site_with_numbers(struct xcap_args *args,
							      const struct xcap_record *record,
							      size_t at_hand)
{
	u64 word = at_hand > 1 ? record[1].word : 0;
	u64 number = word - XCAP_RECORD_WORD(XCAP_RECORD_TEXT, 0);
	struct xcap_args_site *site = number < args->table.site_count ? &args->sites[number] : NULL;

	if (!site || !site->has_only_numbers || site->columns->count >= at_hand ||
	    site->is_exit != xcap_record_is_exit(xcap_record_without_values(record->word)))
		return NULL;
	for (size_t i = 2; i <= site->columns->count; i++) {
		if (record[i].word != word)
			return NULL;
	}
	return site;
}

/* Fills in the codes of a call and of its numbers, which come after an entry and before an exit. */
static always_inline void put_numbers(struct xcap_decoder *decoder, struct xcap_args_site *site,
				      const struct xcap_record *record, u32 context, u32 *codes,
				      u32 *delays)
{
	size_t count = site->columns->count;

	codes[count] = codes[0];
	for (size_t i = 0; i < count; i++) {
		const struct xcap_column *column = &site->columns->at[i];
		u64 word = (u64)record[i + 1].arg << 32 | record[i + 1].time;
		const struct xcap_value_format *format = &column->compiled.format;

		codes[i + !site->is_exit] =
			value_code(decoder, context, XCAP_STEP_VALUE,
				   xcap_format_number(format, word),
				   xcap_value_step_size(format->type, column->number,
							site->is_exit));
		delays[i + 1] = 0;
	}
	site->calls++;
}

struct known_taken xcap_known_values_take(struct xcap_decoder *decoder, struct known_clock clock,
					  u32 context, const struct xcap_record *records,
					  size_t count)
{
	const u32 value_context = xcap_step_table_context(&decoder->steps, VALUE_CONTEXT);
	struct xcap_step_table table = decoder->steps;
	u32 *restrict codes = decoder->slice.codes.at + decoder->slice.codes.count;
	u32 *restrict delays = decoder->slice.delays.at + decoder->slice.codes.count;
	struct known_taken taken = { records - 1 };
	size_t i;

	for (i = 0; i < count; i++) {
		const struct xcap_record *record = &records[i];
		struct xcap_args_site *site =
			xcap_record_has_values(XCAP_RECORD_KIND(record->word)) ?
				site_with_numbers(decoder->args, record, count - i) :
				NULL;
		u64 word = site ? xcap_record_without_values(record->word) : record->word;
		const struct xcap_step_entry *entry =
			xcap_step_table_find(&table, word, (u64)record->arg - taken.last->arg,
					     context);

		if (unlikely(entry->context != context ||
			     known_disorder(clock, taken.last->time - clock.first,
					    record->time - clock.first) < 0))
			break;
		taken.entries += !xcap_record_is_exit(word);
		codes[i] = entry->code;
		delays[i] = known_ns_at(clock, record) - known_ns_at(clock, taken.last);
		taken.last = record;
		if (site) {
			put_numbers(decoder, site, record, value_context, &codes[i], &delays[i]);
			table = decoder->steps;
			taken.values += site->columns->count;
			i += site->columns->count;
		}
	}
	taken.records = i;
	return taken;
}
