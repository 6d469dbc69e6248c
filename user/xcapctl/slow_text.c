// SPDX-License-Identifier: MIT
#include "xcapctl/slow.h"
#include "xcapctl/table.h"

#define BARS 6
#define BAR "########################################"

/* Bars of equal width on a logarithmic scale, which is how the buckets run. */
static void print_histogram(const struct xcap_histogram *durations)
{
	u32 first = xcap_histogram_bucket(durations->min);
	u32 span = xcap_histogram_bucket(durations->max) - first + 1;
	u32 width = DIV_ROUND_UP(span, BARS), bars = DIV_ROUND_UP(span, width);
	u64 counts[BARS] = { 0 }, most = 0;
	struct table table = { 0 };

	for (u32 i = 0; i < span; i++) {
		counts[i / width] += durations->counts[first - durations->first + i];
		most = max(most, counts[i / width]);
	}
	table_add_column(&table, "     from", 0);
	table_add_column(&table, "calls", 0);
	table_add_column(&table, "", 0);
	for (u32 i = 0; i < bars; i++) {
		table_add_duration(&table, true,
				   xcap_histogram_value(durations, first + i * width));
		table_add(&table, "%s", count_text(counts[i]));
		table_add(&table, "%.*s", (int)DIV_ROUND_UP(counts[i] * strlen(BAR), most), BAR);
	}
	table_print(&table);
}

static void print_comments(const struct xcap_trace *trace, const struct xcap_pick *call)
{
	const struct xcap_comment *nearby[XCAP_NEARBY_MAX];
	size_t count = xcap_slow_nearby(&trace->summary, call, nearby);

	for (size_t i = 0; i < count; i++) {
		const struct xcap_comment *comment = nearby[i];
		bool before = comment->time<call->start, after = comment->time> call->end;
		u64 offset = before ? call->start - comment->time :
				      comment->time - (after ? call->end : call->start);
		char value[32] = "";

		if (comment->value)
			snprintf(value, sizeof(value), " (%llu)", comment->value);
		print_item(comment->trigger ? "trigger" : "comment", "\"%s\"%s, %s %s",
			   comment->text, value, duration_text(offset),
			   before ? "before" : (after ? "after" : "into the call"));
	}
}

/* Exact, so that it selects this call and none of its neighbours. */
static void print_zoom(const struct xcap_examined *call)
{
	u64 from = call->pick.start, to = max(call->pick.end, from + 1);

	print_item("zoom", "--tid %u --from %llu.%06llums --to %llu.%06llums", call->thread.tid,
		   from / NSEC_PER_MSEC, from % NSEC_PER_MSEC, to / NSEC_PER_MSEC,
		   to % NSEC_PER_MSEC);
}

static void print_call(const struct xcap_trace *trace, const struct xcap_examined *call,
		       const struct xcap_breakdown *typical, u64 median)
{
	double factor = (double)call->pick.duration / (double)max(median, 1ULL);
	struct xcap_verdict verdict;
	char times[48] = "";

	xcap_verdict_reach(&verdict, &call->breakdown, typical);
	if (verdict.compared)
		snprintf(times, sizeof(times), ", %.*f times the typical", factor < 10, factor);
	putchar('\n');
	print_wrapped("#%llu %s %s%s, at %s in %s (tid %u)", call->index,
		      call->pick.complete ? "took" : "had not returned after",
		      duration_text(call->pick.duration), times, duration_text(call->pick.start),
		      call->thread.name, call->thread.tid);
	for (const struct xcap_cause *cause = verdict.causes;
	     cause < verdict.causes + verdict.count; cause++) {
		char *text = xcap_cause_text(trace, &verdict, cause);

		print_item(xcap_cause_name(trace, cause) ?: "time", "%s", text);
		free(text);
	}
	print_comments(trace, &call->pick);
	print_zoom(call);
}

static void print_subject(const struct xcap_trace *trace, const struct xcap_slow *slow,
			  size_t subject)
{
	const char *name = xcap_function_name(&trace->names, slow->functions[subject]);
	const struct xcap_outliers *outliers = &slow->outliers[subject];
	const struct xcap_findings *findings = &slow->findings[subject];
	u64 median = xcap_histogram_percentile(&outliers->durations, 50);

	putchar('\n');
	if (!outliers->calls)
		print_wrapped("%s: no call%s", name,
			      outliers->entries ? " passes the filters" : " began in this trace");
	else if (xcap_histogram_count(&outliers->durations) < 2)
		print_wrapped("%s: %s call%s, too few for one to be typical", name,
			      count_text(outliers->calls), plural(outliers->calls));
	else
		print_wrapped("%s: %s calls, typically %s", name, count_text(outliers->calls),
			      duration_text(median));
	if (outliers->durations.min < outliers->durations.max)
		print_histogram(&outliers->durations);
	xcap_array_for_each(call, &findings->slowest)
		print_call(trace, call, &findings->typical, median);
}

void slow_print_text(const struct reading *reading, const struct xcap_slow *slow)
{
	const char *caveat = xcap_verdict_caveat(&reading->trace);

	reading_print_heading(reading);
	if (!reading->trace.summary.tallies[XCAP_TALLY_ENTER]) {
		print_wrapped("The trace has no calls: was the program built with xcap-cc?");
		return;
	}
	if (!slow->count) {
		print_wrapped(
			"No function has calls that stand out from its others. `xcapctl report` shows where the time went.");
		return;
	}
	if (caveat)
		print_wrapped("Note: %s.", caveat);
	for (size_t i = 0; i < slow->count; i++)
		print_subject(&reading->trace, slow, i);
	if (slow->outliers[0].calls) {
		putchar('\n');
		print_wrapped(
			"`xcapctl report --tree` with a zoom's options shows that call alone.");
	}
}
