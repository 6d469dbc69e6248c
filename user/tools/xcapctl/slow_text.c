// SPDX-License-Identifier: MIT
#include "lib/symbols/choice.h"
#include "tools/xcapctl/slow.h"
#include "tools/xcapctl/table.h"

#define BARS 6
#define FACTORS_SHOWN 4
#define TAIL_CAUSES_SHOWN 5
#define BAR "########################################"

/* Each row covers the same number of buckets, so the scale of the durations is logarithmic. */
static void print_histogram(const struct xcap_histogram *durations, const char *noun)
{
	u32 first = xcap_histogram_bucket(durations->min);
	u32 span = xcap_histogram_bucket(durations->max) - first + 1;
	u32 width = DIV_ROUND_UP(span, BARS), bars = DIV_ROUND_UP(span, width);
	u64 counts[BARS] = { 0 }, most = 0;
	char title[16];
	struct table table = { 0 };

	for (u32 i = 0; i < span; i++) {
		counts[i / width] += durations->counts[first - durations->first + i];
		most = max(most, counts[i / width]);
	}
	table_add_column(&table, " at least", 0);
	snprintf(title, sizeof(title), "%ss", noun);
	table_add_column(&table, title, 0);
	table_add_column(&table, "", 0);
	for (u32 i = 0; i < bars; i++) {
		table_add_duration(&table, true,
				   xcap_histogram_value(durations, first + i * width));
		table_add(&table, "%s", count_text(counts[i]));
		table_add(&table, "%.*s", (int)DIV_ROUND_UP(counts[i] * strlen(BAR), most), BAR);
	}
	table_print(&table);
}

static void print_comment(const struct xcap_comment *comment, const struct xcap_slow_call *call)
{
	const struct xcap_pick *pick = &call->pick;
	bool before = comment->time < pick->start;
	bool after = comment->time > pick->end;
	u64 offset = before ? pick->start - comment->time :
			      comment->time - (after ? pick->end : pick->start);
	char *author = xcap_comment_author(comment, call), value[32] = "";

	if (comment->value)
		snprintf(value, sizeof(value), " (%llu)", comment->value);
	print_prose_item(comment->trigger ? "trigger" : "comment", "\"%s\"%s%s%s, %s %s the %s",
			 comment->text, value, author ? " by " : "", author ?: "",
			 duration_text(offset), before ? "before" : (after ? "after" : "into"),
			 !pick->span.id			   ? "call" :
			 xcap_span_is_frame(pick->span.id) ? "frame" :
							     "span");
	free(author);
}

static void print_comments(const struct xcap_trace *trace, const struct xcap_slow_call *call)
{
	struct xcap_nearby nearby;

	xcap_nearby_find(&nearby, &trace->summary, call);
	for (size_t i = 0; i < nearby.count; i++)
		print_comment(nearby.shown[i], call);
	if (nearby.left_out)
		print_prose_item("",
				 "... and %s more comment%s nearby; `xcapctl info` lists them all",
				 count_text(nearby.left_out), plural(nearby.left_out));
}

static bool is_on_several_threads(const struct xcap_slow_call *call)
{
	return call->meanwhile.count ||
	       (call->pick.span.id && !xcap_span_is_frame(call->pick.span.id));
}

/* The times are exact to the nanosecond, so that they select this call and not its neighbours. */
static void print_zoom(const struct xcap_slow_call *call)
{
	u64 from = call->pick.start, to = max(call->pick.end, from + 1);

	print_prose_item("zoom", "%s %u --from %llu.%06llums --to %llu.%06llums",
			 is_on_several_threads(call) ? "--pid" : "--tid",
			 is_on_several_threads(call) ? call->thread.pid : call->thread.tid,
			 from / NSEC_PER_MSEC, from % NSEC_PER_MSEC, to / NSEC_PER_MSEC,
			 to % NSEC_PER_MSEC);
}

static void print_factors(const struct xcap_wording *wording, const struct xcap_path *path,
			  const struct xcap_diagnosis *diagnosis)
{
	size_t shown = min(diagnosis->count, (size_t)FACTORS_SHOWN);
	char *last_chain = NULL;

	for (size_t i = 0; i < shown; i++) {
		const struct xcap_factor *factor = &diagnosis->factors[i];
		char *text = xcap_factor_text(wording, factor, diagnosis->compared);
		char *chain = xcap_chain_text(wording, path, factor);

		if (chain && (!last_chain || strcmp(chain, last_chain)))
			print_prose("  %s%s", i ? "also " : "", chain);
		print_prose_item(i ? "also:" : "cause:", "%s", text);
		free(text);
		free(last_chain);
		last_chain = chain;
	}
	free(last_chain);
	if (diagnosis->count > shown)
		print_prose_item("", "... and lesser causes, which --json lists");
}

static const char *outcome_of(const struct xcap_pick *pick)
{
	static const char *const endings[XCAP_SPAN_ENDINGS] = {
		[XCAP_SPAN_STILL_OPEN] = "had not ended after",
		[XCAP_SPAN_ID_REUSED] = "lost its id to another span, after at least",
		[XCAP_SPAN_EVENTS_LOST] = "was cut short by lost events, after at least",
		[XCAP_SPAN_TOO_MANY] = "was given up as one of too many, after at least",
	};

	if (pick->complete)
		return "took";
	return pick->span.id ? endings[pick->span.ending] : "had not returned after";
}

static const char *noun_of(const struct xcap_wording *wording)
{
	if (xcap_function_is_frame(&wording->trace->names, wording->subject))
		return "frame";
	return xcap_function_is_span(&wording->trace->names, wording->subject) ? "span" : "call";
}

static void print_values(const struct xcap_trace *trace, const struct xcap_values *values)
{
	char *text = xcap_values_text(values, &trace->setup.value_names);

	if (values->count)
		print_item("args", "%s", text);
	free(text);
}

static void print_remarks(struct xcap_remarks remarks)
{
	xcap_array_for_each(remark, &remarks) {
		print_prose_item(remark->topic, "%s", remark->text);
		free(remark->text);
	}
	xcap_array_free(&remarks);
}

static void print_call(const struct xcap_wording *wording, const struct xcap_slow_call *call,
		       const struct xcap_baseline *baseline, u64 median)
{
	struct xcap_diagnosis diagnosis;
	char usual[48] = "";

	xcap_diagnose(&diagnosis, &call->path, baseline, wording->names);
	if (diagnosis.compared)
		snprintf(usual, sizeof(usual), ", typically %s", duration_text(median));
	putchar('\n');
	print_prose("#%llu %s %s%s. It began at %s in thread %s (tid %u).", call->index,
		    outcome_of(&call->pick), duration_text(call->pick.duration), usual,
		    duration_text(call->pick.start), call->thread.name, call->thread.tid);
	if (call->label)
		print_prose_item("label", "\"%s\"", call->label);
	print_values(wording->trace, &call->values);
	print_factors(wording, &call->path, &diagnosis);
	print_remarks(xcap_remarks_on(wording, call, &diagnosis, baseline));
	print_comments(wording->trace, call);
	print_zoom(call);
}

char *slow_call_line(const struct xcap_trace *trace, const struct xcap_slow *slow, size_t subject,
		     const struct xcap_slow_call *call)
{
	const struct xcap_wording wording = { trace, &slow->names, slow->functions[subject] };
	char *line = xcap_format("%s %s %s", xcap_function_label(&trace->names, wording.subject),
				 outcome_of(&call->pick), duration_text(call->pick.duration));
	struct xcap_diagnosis diagnosis;
	char *chain, *cause;

	xcap_diagnose(&diagnosis, &call->path, &slow->findings[subject].baseline, &slow->names);
	if (diagnosis.compared)
		xcap_append(&line, " (typically %s)",
			    duration_text(slow->outliers[subject].median));
	if (!diagnosis.count)
		return line;
	chain = xcap_chain_text(&wording, &call->path, diagnosis.factors);
	cause = xcap_factor_text(&wording, diagnosis.factors, diagnosis.compared);
	xcap_append(&line, ": %s%s%s", chain ?: "", chain ? "; " : "", cause);
	if (xcap_path_unrecorded(&call->path))
		xcap_append(&line, "; its first %s is not in the trace",
			    duration_text(xcap_path_unrecorded(&call->path)));
	free(chain);
	free(cause);
	return line;
}

static void print_tail(const struct xcap_wording *wording, const struct xcap_tail *tail)
{
	size_t shown = min(tail->causes.count, (size_t)TAIL_CAUSES_SHOWN);
	u64 rest = tail->examined;

	if (!shown)
		return;
	putchar('\n');
	if (tail->examined < tail->calls)
		print_prose(
			"Of the slowest %s of the %s %ss at or above p99, which took %s or more:",
			count_text(tail->examined), count_text(tail->calls), noun_of(wording),
			duration_text(tail->threshold));
	else
		print_prose("Of %s %s%s at or above p99 (%s):", count_text(tail->calls),
			    noun_of(wording), plural(tail->calls), duration_text(tail->threshold));
	for (size_t i = 0; i < shown; i++) {
		const struct xcap_tail_cause *cause = &tail->causes.at[i];
		char *text = xcap_tail_cause_text(wording, cause), part[16];

		snprintf(part, sizeof(part), "%.3g%%",
			 100.0 * (double)cause->calls / (double)tail->examined);
		print_prose_item(part, "%s", text);
		rest -= cause->calls;
		free(text);
	}
	if (tail->causes.count > shown)
		print_prose_item("", "... and %s more, with other causes that --json lists",
				 count_text(rest));
}

static void print_subject(const struct xcap_trace *trace, const struct xcap_slow *slow,
			  size_t subject)
{
	char *name = xcap_function_caption(&trace->names, slow->functions[subject]);
	const struct xcap_outliers *outliers = &slow->outliers[subject];
	const struct xcap_findings *findings = &slow->findings[subject];
	struct xcap_wording wording = { trace, &slow->names, slow->functions[subject] };
	u64 median = outliers->median;

	putchar('\n');
	if (!outliers->calls)
		print_prose("%s: no %s%s", name, noun_of(&wording),
			    outliers->entries ? " passes the filters" : " began in this trace");
	else if (outliers->earlier_calls)
		print_prose("%s: %s %s%s; typically %s, by %s earlier ones that the snapshot kept",
			    name, count_text(outliers->calls), noun_of(&wording),
			    plural(outliers->calls), duration_text(median),
			    count_text(outliers->earlier_calls));
	else if (xcap_histogram_count(&outliers->durations) < 2)
		print_prose("%s: %s %s%s, too few to tell what is typical", name,
			    count_text(outliers->calls), noun_of(&wording),
			    plural(outliers->calls));
	else
		print_prose("%s: %s %ss, typically %s", name, count_text(outliers->calls),
			    noun_of(&wording), duration_text(median));
	free(name);
	if (outliers->durations.min < outliers->durations.max)
		print_histogram(&outliers->durations, noun_of(&wording));
	if (outliers->calls > 1)
		print_tail(&wording, &findings->tail);
	xcap_array_for_each(call, &findings->slowest)
		print_call(&wording, call, &findings->baseline, median);
}

static void print_idle(const struct xcap_trace *trace, const struct xcap_slow *slow)
{
	char *list = NULL;

	for (int i = 0; i < XCAP_IDLE_MAX && slow->idle[i]; i++)
		xcap_append(&list, "%s%s", list ? ", " : "",
			    xcap_function_label(&trace->names, slow->idle[i]));
	if (list)
		print_prose(
			"Functions that wait for work are passed over, such as %s. Name one to see its calls.",
			list);
	free(list);
}

void slow_print_text(const struct reading *reading, const struct xcap_slow *slow)
{
	const char *caveat = xcap_source_caveat(&reading->trace);

	reading_print_heading(reading);
	if (!reading->trace.summary.tallies[XCAP_TALLY_ENTER] &&
	    !reading->trace.summary.tallies[XCAP_TALLY_SPAN]) {
		print_prose("%s", reading_no_calls_text(reading));
		return;
	}
	print_idle(&reading->trace, slow);
	if (!slow->count) {
		print_prose(
			"No function has calls that stand out from its others. `xcapctl report` shows where the time went.");
		return;
	}
	if (caveat)
		print_prose("Note: %s.", caveat);
	for (size_t i = 0; i < slow->count; i++)
		print_subject(&reading->trace, slow, i);
	if (slow->outliers[0].calls) {
		putchar('\n');
		print_prose(
			"To see one call in detail, run `xcapctl report --tree` with the options on its zoom line.");
	}
}
