// SPDX-License-Identifier: MIT
#include "lib/collect/parking.h"
#include "runtime/buffer/park_list.h"

/* The measured cost covers only the clock and the store. The stub and cache misses double it. */
#define FULL_COST(ns) (2 * (ns))

enum verdict {
	UNJUDGED,
	KEPT,
	EXCLUDED
};

bool xcap_parking_begin(struct xcap_parking *parking, const struct xcap_buffer *buffer,
			u64 probe_cost_ns)
{
	parking->buffer = buffer;
	if (parking->only_reads)
		return true;
	WRITE_ONCE(buffer->header->call_cost_ns, FULL_COST(probe_cost_ns));
	WRITE_ONCE(buffer->header->wishes_only, !!parking->settings->pins.count);
	store_release(buffer->header->budget_millionths, parking->settings->budget_millionths);
	return xcap_park_list_create(buffer);
}

static u64 key_of(const struct xcap_binary *binary)
{
	const struct xcap_module *module = &binary->module;

	return xcap_park_key(module->path, module->build_id, module->build_id_size,
			     binary->stamp.inode + binary->stamp.mtime_ns);
}

/* Finds a module by its key in the park list. */
static struct xcap_binary *find_binary(const struct xcap_binaries *binaries, u64 key)
{
	struct xcap_binary *binary;

	xcap_map_for_each(binary, &binaries->by_identity) {
		if (key_of(binary) == key)
			break;
	}
	return binary;
}

/*
 * Adds the function at an address to the park list. A process takes one that is listed with its
 * symbol's bounds to be parked for good, and reviews the others.
 */
static void post(struct xcap_parking *parking, const struct xcap_binary *binary, u64 address,
		 const struct xcap_symbol *symbol)
{
	struct xcap_park_request request = { key_of(binary), symbol ? symbol->address : address,
					     symbol ? symbol->size : XCAP_PARK_FUNCTION };

	if (address <= UINT32_MAX && !parking->only_reads)
		parking->result.list_full |=
			!xcap_park_post(parking->buffer, parking->named, request);
}

/* If the compiler has made several copies of a function, each gets its own entry. */
static void post_once(struct xcap_parking *parking, const struct xcap_binary *binary, u64 address,
		      const struct xcap_symbol *symbol)
{
	u64 identity = key_of(binary) + (symbol ? symbol->address : address);

	if (!xcap_map_get(&parking->posted, identity))
		post(parking, binary, address, symbol);
	xcap_map_set(&parking->posted, identity, true);
}

static enum verdict judge_function(struct xcap_parking *parking, const struct xcap_names *names,
				   u32 function)
{
	u8 *verdict;

	xcap_array_extend(&parking->function_verdicts, function + 1);
	verdict = &parking->function_verdicts.at[function];
	if (*verdict == UNJUDGED) {
		bool skipped = xcap_patterns_match(&parking->settings->skip, names, function);
		bool wanted = xcap_patterns_match(&parking->settings->only, names, function);

		*verdict = skipped || (parking->settings->only.count && !wanted) ? EXCLUDED : KEPT;
	}
	return *verdict;
}

/* Decides whether a site is excluded, and if so has its function parked. */
static enum verdict judge_site(struct xcap_parking *parking, struct xcap_binaries *binaries,
			       const struct xcap_site *site, bool is_exit, u64 time)
{
	const struct xcap_function *function = &binaries->names->functions.at[site->function];
	bool patched = site->flags & XCAP_SITE_PATCHED;
	bool after_call = site->probe == XCAP_PROBE_PENTER && !patched;
	/*
	 * Without symbols, a compiled exit probe is named by its own address, not its function's.
	 */
	bool stray = is_exit && after_call && !function->named;
	u64 address = patched && !function->named ? function->address : site->address;
	const struct xcap_binary *binary;

	/*
	 * A FastCAP exit does not name its callee, so FastCAP calls can't be filtered in pairs.
	 * Zones are the program's own choice.
	 */
	if (site->probe == XCAP_PROBE_FASTCAP || !site->function ||
	    xcap_function_is_in(binaries->names, site->function, XCAP_ZONE_MODULE) ||
	    (stray &&
	     (parking->settings->only.has_address || parking->settings->skip.has_address)) ||
	    judge_function(parking, binaries->names, site->function) == KEPT)
		return KEPT;
	if (stray)
		return EXCLUDED;
	xcap_names_add_parked(binaries->names,
			      &(struct xcap_parked){ time, site->function, 0, XCAP_PARKED_FILTER });
	binary = xcap_binaries_find(binaries, function->module);
	if (binary)
		post_once(parking, binary, address,
			  xcap_binary_symbol_at(binary, address - after_call));
	return EXCLUDED;
}

static u32 site_at(struct xcap_producers *producers, const struct xcap_producer *producer, u64 word,
		   u64 ticks)
{
	u64 until;

	return xcap_producer_site(producers, producer, xcap_producer_epoch(producer, ticks, &until),
				  word);
}

void xcap_parking_match(struct xcap_parking *parking, struct xcap_producers *producers,
			const struct xcap_producer *producer, u64 word, u64 ticks)
{
	const struct xcap_names *names = producers->binaries.names;

	judge_function(parking, names,
		       xcap_names_site(names, site_at(producers, producer, word, ticks))->function);
}

bool xcap_parking_excludes(struct xcap_parking *parking, struct xcap_producers *producers,
			   const struct xcap_producer *producer, u64 word, u64 ticks, u64 time)
{
	const struct xcap_site *found;
	u32 site;

	if (producer->cannot_park) {
		xcap_parking_match(parking, producers, producer, word, ticks);
		return false;
	}
	site = site_at(producers, producer, word, ticks);
	found = xcap_names_site(producers->binaries.names, site);
	xcap_array_extend(&parking->site_verdicts, site + 1);
	if (parking->site_verdicts.at[site] == UNJUDGED)
		parking->site_verdicts.at[site] = judge_site(parking, &producers->binaries, found,
							     xcap_record_is_exit(word), time);
	return parking->site_verdicts.at[site] == EXCLUDED;
}

/* Returns the function that an entry of the list is about. */
static u32 function_of(struct xcap_binaries *binaries, struct xcap_binary *binary,
		       const struct xcap_park_request *request)
{
	struct xcap_site site = { .address = request->address, .probe = XCAP_PROBE_CALLCAP };

	xcap_binaries_load(binaries, binary);
	site.flags = binary->patched ? XCAP_SITE_PATCHED : 0;
	xcap_binaries_name(binaries, binary, &site);
	return site.function;
}

/*
 * A program that a script has started, or a library that is loaded late, was not known at the
 * start.
 */
static void follow_pins(struct xcap_pins *pins, struct xcap_binaries *binaries)
{
	struct xcap_binary *binary;

	xcap_map_for_each(binary, &binaries->by_identity) {
		if (!binary->loaded)
			continue;
		xcap_pins_follow(pins, binary->pins_followed, &binary->symbolizer, binaries->names);
		binary->pins_followed = pins->count;
	}
}

/* A process also makes a wish if it does not know the function's bounds, which a symbol gives. */
static void grant_wish(struct xcap_parking *parking, struct xcap_binaries *binaries,
		       const struct xcap_park_request *wish)
{
	struct xcap_binary *binary = find_binary(binaries, wish->module);
	struct xcap_pins *pins = &parking->settings->pins;
	const struct xcap_symbol *symbol;
	u32 function;

	if (!binary)
		return;
	function = function_of(binaries, binary, wish);
	follow_pins(pins, binaries);
	if (xcap_pins_have(pins, binaries->names, function))
		return;
	symbol = xcap_binary_symbol_at(binary, wish->address);
	if (pins->count &&
	    (binary->patched || xcap_elf_section(&binary->symbolizer.binary, ".eh_frame_hdr")))
		post(parking, binary, wish->address, NULL);
	else if (symbol)
		post_once(parking, binary, wish->address, symbol);
}

void xcap_parking_count_list(struct xcap_parking *parking)
{
	struct xcap_park_request request;

	while (xcap_park_read(parking->buffer, parking->listed, &request))
		parking->listed++;
}

void xcap_parking_grant_wishes(struct xcap_parking *parking, struct xcap_binaries *binaries)
{
	struct xcap_park_request request;

	for (; parking->granted < parking->listed; parking->granted++) {
		if (xcap_park_read(parking->buffer, parking->granted, &request) &&
		    request.size == XCAP_PARK_WISH)
			grant_wish(parking, binaries, &request);
	}
}

/* Records which function an entry of the list has parked or restored. */
static void name_request(struct xcap_parking *parking, struct xcap_binaries *binaries,
			 const struct xcap_park_request *request, u64 time)
{
	struct xcap_binary *binary = find_binary(binaries, request->module);
	bool restores = request->size == XCAP_PARK_RESTORE;
	u32 function;

	if (!binary || request->size == XCAP_PARK_WISH)
		return;
	function = function_of(binaries, binary, request);
	if (!restores)
		xcap_names_add_parked(binaries->names,
				      &(struct xcap_parked){ time, function, parking->named,
							     XCAP_PARKED_BUDGET });
	xcap_names_add_change(binaries->names,
			      (struct xcap_parking_change){ time, function, parking->named,
							    .restores = restores });
}

static void note_refusal(struct xcap_parking *parking, struct xcap_producer *producer, u32 error)
{
	producer->cannot_park = true;
	if (parking->result.refusals++)
		return;
	parking->result.refused_pid = producer->owner.pid ?: producer->pid;
	parking->result.refusal = (int)error;
}

bool xcap_parking_take(struct xcap_parking *parking, struct xcap_producers *producers,
		       struct xcap_producer *producer, const struct xcap_record *record, u64 time)
{
	u64 count = XCAP_RECORD_DATA(record->word);
	struct xcap_park_request request;

	if (record->arg && !producer->cannot_park)
		note_refusal(parking, producer, record->arg);
	while (parking->named < count &&
	       xcap_park_read(parking->buffer, parking->named, &request)) {
		parking->named++;
		name_request(parking, &producers->binaries, &request, time);
	}
	parking->result.list_full |= parking->named == XCAP_PARK_REQUESTS;
	count = min(count, (u64)parking->named);
	if (count <= producer->parked)
		return false;
	if (!producer->parked && producer->owner.pid && parking->has_parked)
		parking->has_parked(parking->context, producer->owner.pid);
	producer->parked = count;
	return true;
}

void xcap_parking_free(struct xcap_parking *parking)
{
	xcap_array_free(&parking->site_verdicts);
	xcap_array_free(&parking->function_verdicts);
	xcap_map_free(&parking->posted);
}
