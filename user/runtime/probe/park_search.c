// SPDX-License-Identifier: MIT
#include "runtime/buffer/park_list.h"
#include "runtime/probe/filter.h"
#include "runtime/probe/park_search.h"
#include "runtime/probe/park_state.h"
#include "runtime/probe/patched.h"
#include "runtime/probe/review.h"

/* The rest of the list is kept for parking, so that a trial can always be ended. */
#define TRIAL_REQUESTS_MAX (XCAP_PARK_REQUESTS * 3 / 4)

/* That of the chunk which is being searched. The lock of park_state.h guards it. */
static enum xcap_budget_load searched_load;

static bool holds_code(const struct xcap_sites *sites, u64 address)
{
	return address - (u64)sites->code < sites->code_size;
}

/*
 * Whether the object at that address is newer than `serial`. If so, older records with the address
 * may belong to an object that has been unloaded.
 */
static bool is_loaded_since(u64 address, u32 serial)
{
	if (serial == xcap_park.last_serial)
		return false;
	for_each_object(sites) {
		if (holds_code(sites, address))
			return sites->serial > serial;
	}
	return false;
}

/*
 * Adds a hot function to the list, if there is a reason to park it, so that the collector and the
 * capture's other processes learn of it. If its bounds are not known, the collector is asked for
 * them.
 */
static bool post(const struct xcap_buffer *buffer, u64 address, struct xcap_park_request request,
		 bool has_bounds)
{
	if (xcap_filter_excludes(buffer, address, &request))
		return xcap_park_post(buffer, xcap_park.applied, request);
	if (searched_load == XCAP_BUDGET_WITHIN ||
	    (searched_load == XCAP_BUDGET_ON_CREDIT && !xcap_review_is_on_trial(&request)))
		return false;
	if (!has_bounds || READ_ONCE(buffer->header->wishes_only))
		return xcap_park_wish(buffer, request);
	return xcap_park_post(buffer, xcap_park.applied, request);
}

/* Returns whether the list has grown. */
static bool propose(const struct xcap_buffer *buffer, u64 address)
{
	struct xcap_park_request patched;
	bool posted = false;

	if (load_acquire(xcap_patched) && xcap_patched->describe(address, &patched))
		posted = post(buffer, address, patched, true);
	for_each_object(sites) {
		struct xcap_park_request request = { sites->key, address - sites->bias,
						     XCAP_PARK_FUNCTION };
		u64 start, size;
		bool has_bounds;

		if (!holds_code(sites, address) || address - sites->bias > UINT32_MAX)
			continue;
		has_bounds = xcap_sites_extent(sites, address, &start, &size);
		if (!has_bounds || xcap_sites_choose(sites, start, size))
			posted |= post(buffer, address, request, has_bounds);
	}
	return posted;
}

static void ask_to_restore(const void *buffer, struct xcap_park_request request)
{
	xcap_park_post(buffer, xcap_park.applied, request);
}

void xcap_park_search(const struct xcap_window *window, struct xcap_budget *budget)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);
	enum xcap_budget_load load = XCAP_BUDGET_WITHIN;
	const struct xcap_record *records;
	bool searches, begins_trials;
	u32 count;
	u64 mask;

	if (!buffer || !xcap_window_is_open(window) || !READ_ONCE(buffer->header->parking))
		return;
	records = xcap_window_records(window, &count);
	if (READ_ONCE(buffer->header->budget_millionths))
		load = xcap_budget_charge(budget, buffer, count);
	searches = (load == XCAP_BUDGET_ON_CREDIT && xcap_review_has_trials()) ||
		   ((load == XCAP_BUDGET_OVER || READ_ONCE(buffer->header->filters)) &&
		    xcap_budget_should_search(budget));
	if (load == XCAP_BUDGET_OVER)
		xcap_review_postpone();
	begins_trials = xcap_review_is_due();
	if ((!searches && !begins_trials) || READ_ONCE(xcap_park.error) ||
	    !xcap_park_try_lock_and_block(&mask))
		return;
	if (xcap_park.owner == buffer->id && !xcap_park.error) {
		xcap_budget_pause(budget);
		searched_load = load;
		if (searches)
			xcap_budget_find_hot(budget, buffer, records, count, is_loaded_since,
					     propose);
		if (begins_trials && xcap_park.applied < TRIAL_REQUESTS_MAX)
			xcap_review_begin_trials(ask_to_restore, buffer);
		else if (begins_trials)
			xcap_review_reset();
		xcap_budget_resume(budget, buffer);
	}
	xcap_park_unlock_and_unblock(mask);
}
