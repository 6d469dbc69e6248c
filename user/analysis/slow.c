// SPDX-License-Identifier: MIT
#include "analysis/profile.h"
#include "analysis/slow.h"

/* With fewer calls none is typical; and a call stands out from this many times the median. */
#define STANDOUT_CALLS_MIN 5
#define STANDOUT_FACTOR 2
/* So many of an outer function's slowest calls can stand in for an inner one's, whatever is asked. */
#define COVERING_CALLS_MIN 8UL
#define NEARBY_NS (100 * NSEC_PER_MSEC)

struct candidate {
	u32 function;
	u64 excess;
};

static int by_excess(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return compare(b->excess, a->excess) ?: compare(a->function, b->function);
}

static void choose_candidates(struct xcap_slow *slow, struct xcap_trace *trace,
			      struct xcap_filter filter, u8 *subject_of)
{
	XCAP_ARRAY(struct candidate) candidates = { 0 };
	struct xcap_profile profile;

	xcap_profile_build(&profile, trace, filter);
	for (u32 i = 1; i < profile.count; i++) {
		const struct xcap_histogram *durations = &profile.functions[i].durations;
		u64 median = xcap_histogram_percentile(durations, 50);

		if (xcap_histogram_count(durations) >= STANDOUT_CALLS_MIN &&
		    durations->max / STANDOUT_FACTOR > median)
			*xcap_array_add(&candidates) =
				(struct candidate){ i, durations->max - median };
	}
	xcap_array_sort(&candidates, by_excess);
	slow->count = min(candidates.count, (size_t)XCAP_SUBJECTS_MAX);
	for (size_t i = 0; i < slow->count; i++) {
		slow->functions[i] = candidates.at[i].function;
		subject_of[slow->functions[i]] = i + 1;
	}
	xcap_array_free(&candidates);
	xcap_profile_free(&profile);
}

/* Whether its worst call is part of a slow call of another subject, which tells the same story. */
static bool is_covered(const struct xcap_slow *slow, size_t subject)
{
	const struct xcap_pick *worst = slow->outliers[subject].slowest.kept.at;

	for (size_t other = 0; worst && other < slow->count; other++) {
		xcap_array_for_each(outer, &slow->outliers[other].slowest.kept) {
			if (other != subject && outer->stack == worst->stack &&
			    outer->start <= worst->start && outer->end >= worst->end &&
			    outer->duration > worst->duration)
				return true;
		}
	}
	return false;
}

static void narrow(struct xcap_slow *slow, const struct xcap_slow_query *query, u8 *subject_of)
{
	bool covered[XCAP_SUBJECTS_MAX] = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < slow->count; i++)
		covered[i] = is_covered(slow, i);
	for (size_t i = 0; i < slow->count; i++) {
		struct xcap_outliers *outliers = &slow->outliers[i];

		if (covered[i] || kept == query->subjects) {
			subject_of[slow->functions[i]] = 0;
			xcap_outliers_free(outliers);
			continue;
		}
		outliers->slowest.kept.count = min(outliers->slowest.kept.count, query->calls);
		slow->outliers[kept] = *outliers;
		slow->functions[kept] = slow->functions[i];
		subject_of[slow->functions[i]] = ++kept;
	}
	slow->count = kept;
}

static void take_marked(struct xcap_slow *slow, const bool *marks, size_t count, u8 *subject_of)
{
	slow->count = 1;
	for (u32 i = 0; i < count; i++) {
		subject_of[i] = marks[i];
		if (marks[i] && !slow->functions[0])
			slow->functions[0] = i;
	}
}

void xcap_slow_build(struct xcap_slow *slow, struct xcap_trace *trace,
		     const struct xcap_slow_query *query)
{
	struct xcap_walk walk = { .trace = trace, .filter = query->filter, .from_start = true };
	u8 *subject_of = xcap_zalloc(trace->names.functions.count, sizeof(*subject_of));
	size_t calls = query->functions ? query->calls : max(query->calls, COVERING_CALLS_MIN);

	*slow = (struct xcap_slow){ 0 };
	if (query->functions)
		take_marked(slow, query->functions, trace->names.functions.count, subject_of);
	else
		choose_candidates(slow, trace, query->filter, subject_of);
	if (slow->count) {
		slow->too_deep =
			xcap_outliers_find(slow->outliers, slow->count, subject_of, calls, walk);
		if (!query->functions)
			narrow(slow, query, subject_of);
		xcap_examine(slow->findings, slow->outliers, slow->count, subject_of, walk);
	}
	free(subject_of);
}

void xcap_slow_free(struct xcap_slow *slow)
{
	for (size_t i = 0; i < slow->count; i++) {
		xcap_outliers_free(&slow->outliers[i]);
		xcap_findings_free(&slow->findings[i]);
	}
}

static u64 distance(const struct xcap_comment *comment, const struct xcap_pick *call)
{
	if (comment->time < call->start)
		return call->start - comment->time;
	return comment->time - min(comment->time, call->end);
}

static int by_time(const void *left, const void *right)
{
	const struct xcap_comment *const *a = left, *const *b = right;

	return compare((*a)->time, (*b)->time);
}

size_t xcap_slow_nearby(const struct xcap_summary *summary, const struct xcap_pick *call,
			const struct xcap_comment *nearby[XCAP_NEARBY_MAX])
{
	size_t count = 0;

	xcap_array_for_each(comment, &summary->comments) {
		size_t farthest = 0;

		if (distance(comment, call) > max(call->duration, NEARBY_NS))
			continue;
		if (count < XCAP_NEARBY_MAX) {
			nearby[count++] = comment;
			continue;
		}
		for (size_t i = 1; i < count; i++) {
			if (distance(nearby[i], call) >= distance(nearby[farthest], call))
				farthest = i;
		}
		if (distance(comment, call) < distance(nearby[farthest], call))
			nearby[farthest] = comment;
	}
	qsort((void *)nearby, count, sizeof(const struct xcap_comment *), by_time);
	return count;
}
