// SPDX-License-Identifier: MIT
#include "lib/slow/slow.h"

/* is_covered() looks at this many slow calls of each candidate, even if fewer are to be shown. */
#define COVERING_CALLS_MIN 8UL
/* A snapshot's own calls are not typical if their median is this many times that of earlier ones. */
#define STORM_FACTOR 2

static void choose_candidates(struct xcap_slow *slow, struct xcap_trace *trace,
			      struct xcap_filter filter, u8 *subject_of)
{
	struct xcap_walk walk = { .trace = trace, .filter = filter };
	struct xcap_candidates candidates;

	xcap_candidates_choose(&candidates, &walk);
	slow->count = candidates.count;
	for (size_t i = 0; i < slow->count; i++) {
		slow->functions[i] = candidates.functions[i];
		subject_of[slow->functions[i]] = i + 1;
	}
	memcpy(slow->idle, candidates.idle, sizeof(slow->idle));
	slow->doubts = walk.doubts;
	slow->spans = walk.spans;
}

/* Whether its slowest call lies within a slow call of another subject, which explains it too. */
static bool is_covered(const struct xcap_slow *slow, size_t subject)
{
	const struct xcap_pick *worst = slow->outliers[subject].slowest.kept.at;

	for (size_t other = 0; worst && !worst->span.id && other < slow->count; other++) {
		xcap_array_for_each(outer, &slow->outliers[other].slowest.kept) {
			if (other != subject && outer->stack == worst->stack &&
			    outer->start <= worst->start && outer->end >= worst->end &&
			    outer->duration > worst->duration)
				return true;
		}
	}
	return false;
}

/* Drops the covered candidates, and then all but as many subjects and calls as were asked for. */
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
		xcap_outliers_narrow(outliers, query->calls);
		slow->outliers[kept] = *outliers;
		slow->functions[kept] = slow->functions[i];
		subject_of[slow->functions[i]] = ++kept;
	}
	slow->count = kept;
}

static void take_marked(struct xcap_slow *slow, const bool *marks, size_t count, u8 *subject_of)
{
	slow->count = 1;
	while (slow->functions[0] + 1 < count && !marks[slow->functions[0]])
		slow->functions[0]++;
	subject_of[slow->functions[0]] = 1;
}

/*
 * A snapshot may hold few calls but the slow one, or in a storm of stalls only slow ones. Its
 * excerpts then have the typical ones.
 */
static void use_excerpts(struct xcap_slow *slow, struct xcap_trace *trace, const u8 *subject_of)
{
	struct xcap_walk walk = { .trace = trace, .filter = XCAP_FILTER_ALL, .excerpts = true };
	struct xcap_outliers *own = slow->outliers, earlier = { .where = own->where };
	u64 calls = xcap_histogram_count(&own->durations);
	struct xcap_walk first = walk;

	xcap_outliers_find(&earlier, 1, subject_of, 1, &first);
	if (earlier.typical.kept.count &&
	    xcap_histogram_count(&earlier.durations) >= min(calls, (u64)XCAP_TYPICAL_CALLS) &&
	    (calls < XCAP_TYPICAL_CALLS || own->median / STORM_FACTOR > earlier.median)) {
		own->median = earlier.median;
		own->earlier_calls = xcap_histogram_count(&earlier.durations);
		own->typical.kept.count = 0;
		earlier.slowest.kept.count = 0;
		earlier.tail.count = 0;
		xcap_attribute_calls(slow->findings, &earlier, 1, subject_of, walk, &slow->names);
	}
	xcap_outliers_free(&earlier);
}

void xcap_slow_build(struct xcap_slow *slow, struct xcap_trace *trace,
		     const struct xcap_slow_query *query)
{
	struct xcap_walk walk = { .trace = trace, .filter = query->filter, .from_start = true };
	u8 *subject_of = xcap_zalloc(trace->names.functions.count, sizeof(*subject_of));
	size_t calls = query->functions ? query->calls : max(query->calls, COVERING_CALLS_MIN);

	*slow = (struct xcap_slow){ 0 };
	xcap_labels_init(&slow->names.labels);
	xcap_contexts_init(&slow->names.contexts);
	slow->names.locator = xcap_locator_new(&trace->names, query->debug_dirs);
	if (query->functions)
		take_marked(slow, query->functions, trace->names.functions.count, subject_of);
	else
		choose_candidates(slow, trace, query->filter, subject_of);
	if (slow->count) {
		struct xcap_walk first = walk;

		slow->outliers[0].where = query->where;
		xcap_outliers_find(slow->outliers, slow->count, subject_of, calls, &first);
		slow->too_deep = first.too_deep;
		slow->doubts |= first.doubts;
		slow->spans = first.spans;
		if (!query->functions)
			narrow(slow, query, subject_of);
		else if (!query->filter.from && query->filter.to == UINT64_MAX)
			use_excerpts(slow, trace, subject_of);
		xcap_attribute_calls(slow->findings, slow->outliers, slow->count, subject_of, walk,
				     &slow->names);
	}
	free(subject_of);
}

void xcap_slow_free(struct xcap_slow *slow)
{
	for (size_t i = 0; i < slow->count; i++) {
		xcap_outliers_free(&slow->outliers[i]);
		xcap_findings_free(&slow->findings[i]);
	}
	xcap_labels_free(&slow->names.labels);
	xcap_contexts_free(&slow->names.contexts);
	xcap_locator_free(slow->names.locator);
}
