// SPDX-License-Identifier: MIT
#include "capture/parking.h"
#include "control/park_list.h"

/* The measured cost is of the clock and the store. The stub, and caches that are not warm, add. */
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
	WRITE_ONCE(buffer->header->call_cost_ns, FULL_COST(probe_cost_ns));
	store_release(buffer->header->budget_millionths, parking->budget_millionths);
	return xcap_park_list_create(buffer);
}

static u64 key_of(const struct xcap_binary *binary)
{
	const struct xcap_module *module = &binary->module;

	return xcap_park_key(module->path, module->build_id, module->build_id_size,
			     binary->stamp.inode + binary->stamp.mtime_ns);
}

/* By its number in the names or, if that is 0, by its key. */
static struct xcap_binary *find_binary(const struct xcap_binaries *binaries, u32 module, u64 key)
{
	struct xcap_binary *binary;

	xcap_map_for_each(binary, &binaries->by_identity) {
		if (module ? binary->symbolizer.module == module : key_of(binary) == key)
			break;
	}
	return binary;
}

/* Lists the code around an address, once. Each of a function's copies has its own turn. */
static void post(struct xcap_parking *parking, const struct xcap_binary *binary, u64 address,
		 const struct xcap_symbol *symbol)
{
	struct xcap_park_request request = { key_of(binary), symbol ? symbol->address : address,
					     symbol ? symbol->size : XCAP_PARK_FUNCTION };
	u64 identity = request.module + request.address;

	if (address > UINT32_MAX || xcap_map_get(&parking->posted, identity))
		return;
	xcap_map_set(&parking->posted, identity, true);
	parking->list_full |= !xcap_park_post(parking->buffer, parking->named, request);
}

static bool names_addresses(const struct xcap_patterns *patterns)
{
	xcap_array_for_each(pattern, patterns) {
		if (strstr(pattern->glob, "+0x"))
			return true;
	}
	return false;
}

static enum verdict judge_function(struct xcap_parking *parking, const struct xcap_names *names,
				   u32 function)
{
	u8 *verdict;

	xcap_array_extend(&parking->function_verdicts, function + 1);
	verdict = &parking->function_verdicts.at[function];
	if (*verdict == UNJUDGED) {
		bool skipped = xcap_patterns_match(&parking->skip, names, function);
		bool wanted = xcap_patterns_match(&parking->only, names, function);

		*verdict = skipped || (parking->only.count && !wanted) ? EXCLUDED : KEPT;
	}
	return *verdict;
}

static enum verdict judge_site(struct xcap_parking *parking, struct xcap_binaries *binaries,
			       const struct xcap_site *site, bool is_exit, u64 time)
{
	const struct xcap_function *function = &binaries->names->functions.at[site->function];
	/* With no symbols, such an exit goes by its own address and not its function's. */
	bool stray = is_exit && site->probe == XCAP_PROBE_PENTER && !function->named;
	u64 inside = site->address - (site->probe == XCAP_PROBE_PENTER);
	const struct xcap_binary *binary;

	/* The end of a FastCAP bracket does not say whose it is. */
	if (site->probe == XCAP_PROBE_FASTCAP || !site->function ||
	    (stray && (names_addresses(&parking->only) || names_addresses(&parking->skip))) ||
	    judge_function(parking, binaries->names, site->function) == KEPT)
		return KEPT;
	if (stray)
		return EXCLUDED;
	xcap_names_add_parked(binaries->names,
			      &(struct xcap_parked){ time, site->function, 0, XCAP_PARKED_FILTER });
	binary = function->module ? find_binary(binaries, function->module, 0) : NULL;
	if (binary)
		post(parking, binary, site->address,
		     xcap_symtab_find(&binary->symbolizer.symtab, inside));
	return EXCLUDED;
}

bool xcap_parking_excludes(struct xcap_parking *parking, struct xcap_peers *peers,
			   const struct xcap_peer *peer, u64 word, u64 ticks, u64 time)
{
	u64 until;
	u32 site = xcap_peer_site(peers, peer, xcap_peer_epoch(peer, ticks, &until), word);
	const struct xcap_site *found = xcap_names_site(peers->binaries.names, site);

	/* All the same, a pattern that it matches is no mistake. */
	if (peer->cannot_park) {
		judge_function(parking, peers->binaries.names, found->function);
		return false;
	}
	xcap_array_extend(&parking->site_verdicts, site + 1);
	if (parking->site_verdicts.at[site] == UNJUDGED)
		parking->site_verdicts.at[site] = judge_site(parking, &peers->binaries, found,
							     xcap_record_is_exit(word), time);
	return parking->site_verdicts.at[site] == EXCLUDED;
}

static void name_request(struct xcap_parking *parking, struct xcap_binaries *binaries,
			 const struct xcap_park_request *request, u64 time)
{
	struct xcap_binary *binary = find_binary(binaries, 0, request->module);
	struct xcap_site site = { .address = request->address, .probe = XCAP_PROBE_CALLCAP };
	const struct xcap_symbol *symbol;

	if (!binary)
		return;
	xcap_binaries_load(binaries, binary);
	if (request->size == XCAP_PARK_WISH) {
		symbol = xcap_symtab_find(&binary->symbolizer.symtab, site.address);
		if (symbol)
			post(parking, binary, site.address, symbol);
		return;
	}
	xcap_symbolizer_name(&binary->symbolizer, binaries->names, &site);
	xcap_names_add_parked(binaries->names,
			      &(struct xcap_parked){ time, site.function, parking->named,
						     XCAP_PARKED_BUDGET });
}

static void note_refusal(struct xcap_parking *parking, struct xcap_peer *peer, u32 error)
{
	peer->cannot_park = true;
	if (parking->refusals++)
		return;
	parking->refused_pid = peer->owner.pid ?: peer->pid;
	parking->refusal = (int)error;
}

bool xcap_parking_take(struct xcap_parking *parking, struct xcap_peers *peers,
		       struct xcap_peer *peer, const struct xcap_record *record, u64 time)
{
	u64 count = XCAP_RECORD_DATA(record->word);
	struct xcap_park_request request;

	if (record->arg && !peer->cannot_park)
		note_refusal(parking, peer, record->arg);
	while (parking->named < count &&
	       xcap_park_read(parking->buffer, parking->named, &request)) {
		parking->named++;
		name_request(parking, &peers->binaries, &request, time);
	}
	parking->list_full |= parking->named == XCAP_PARK_REQUESTS;
	count = min(count, (u64)parking->named);
	if (count <= peer->parked)
		return false;
	if (!peer->parked && peer->owner.pid && parking->has_parked)
		parking->has_parked(parking, peer->owner.pid);
	peer->parked = count;
	return true;
}

void xcap_parking_free(struct xcap_parking *parking)
{
	xcap_array_free(&parking->site_verdicts);
	xcap_array_free(&parking->function_verdicts);
	xcap_map_free(&parking->posted);
}
