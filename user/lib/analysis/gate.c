// SPDX-License-Identifier: MIT
#include "lib/analysis/gate.h"
#include "lib/format/patching.h"

/* Below this, a function's time is mostly noise. */
#define TIME_MIN NSEC_PER_MSEC

static bool is_in_both(const struct xcap_pair *pair)
{
	return pair->function[XCAP_OLD] && pair->function[XCAP_NEW];
}

bool xcap_gate_accepts(const struct xcap_profile *profile)
{
	return profile->exact && !profile->lacks_start;
}

static bool has_all_calls(const struct xcap_diff *diff)
{
	return xcap_gate_accepts(&diff->profiles[XCAP_OLD]) &&
	       xcap_gate_accepts(&diff->profiles[XCAP_NEW]);
}

bool xcap_gate_skips(const struct xcap_diff *diff, const struct xcap_pair *pair)
{
	return is_in_both(pair) &&
	       (pair->untimed ||
		!xcap_function_is_whole(&diff->traces[XCAP_OLD]->names, pair->function[XCAP_OLD]) ||
		!xcap_function_is_whole(&diff->traces[XCAP_NEW]->names, pair->function[XCAP_NEW]));
}

bool xcap_gate_is_over(const struct xcap_gate *gate, const struct xcap_diff *diff,
		       const struct xcap_pair *pair)
{
	double before = (double)pair->time[XCAP_OLD], after = (double)pair->time[XCAP_NEW];

	return has_all_calls(diff) && is_in_both(pair) && !xcap_gate_skips(diff, pair) &&
	       after >= (double)TIME_MIN &&
	       after * XCAP_MILLION >= (double)diff->largest * (double)gate->min_share &&
	       (after - before) * XCAP_MILLION > before * (double)gate->threshold;
}

enum xcap_gate_result xcap_gate_check(const struct xcap_gate *gate, const struct xcap_diff *diff)
{
	bool any_in_common = false, any_judged = false;

	xcap_array_for_each(pair, &diff->pairs) {
		if (xcap_gate_is_over(gate, diff, pair))
			return XCAP_GATE_SLOWER;
		any_in_common |= is_in_both(pair);
		any_judged |= is_in_both(pair) && !xcap_gate_skips(diff, pair);
	}
	if (!any_in_common)
		return XCAP_GATE_NOTHING_IN_COMMON;
	if (!has_all_calls(diff))
		return XCAP_GATE_CALLS_MISSING;
	return any_judged ? XCAP_GATE_PASSED : XCAP_GATE_ALL_SKIPPED;
}
