// SPDX-License-Identifier: MIT
#include "xcapctl/slow.h"

static void put_blame(struct xcap_json *json, const struct xcap_trace *trace,
		      const struct xcap_cause *cause)
{
	xcap_json_string(json, "cause", xcap_cause_name(trace, cause));
	xcap_json_string(json, "in", xcap_function_name(&trace->names, cause->in));
	xcap_json_string(json, "by", xcap_cause_by(trace, cause));
}

static void put_cause(struct xcap_json *json, const struct xcap_trace *trace,
		      const struct xcap_verdict *verdict, const struct xcap_cause *cause)
{
	static const struct xcap_culprit nobody = { .who.tid = XCAP_TID_HIDDEN };
	const struct xcap_culprit *culprit = cause->culprit ?: &nobody;
	char *text = xcap_cause_text(trace, verdict, cause);
	bool is_thread = xcap_who_is_thread(&culprit->who);

	xcap_json_open(json, NULL, '{');
	put_blame(json, trace, cause);
	xcap_json_number(json, "excess_ns", verdict->compared ? cause->excess : 0);
	xcap_json_number(json, "calls", cause->calls);
	xcap_json_number_if(json, "typical_calls", verdict->compared,
			    (u64)(cause->typical_calls + 0.5));
	xcap_json_number_if(json, "by_pid", is_thread && culprit->who.pid, culprit->who.pid);
	xcap_json_number_if(json, "by_tid", is_thread, culprit->who.tid);
	xcap_json_open(json, "by_frames", '[');
	for (int i = XCAP_WAKER_FRAMES - 1; i >= 0; i--) {
		if (culprit->waker[i])
			xcap_json_string(json, NULL,
					 xcap_function_name(&trace->names, culprit->waker[i]));
	}
	xcap_json_close(json, ']');
	xcap_json_string(json, "text", text);
	xcap_json_close(json, '}');
	free(text);
}

static void put_comments(struct xcap_json *json, const struct xcap_trace *trace,
			 const struct xcap_pick *call)
{
	const struct xcap_comment *nearby[XCAP_NEARBY_MAX];
	size_t count = xcap_slow_nearby(&trace->summary, call, nearby);

	xcap_json_open(json, "comments", '[');
	for (size_t i = 0; i < count; i++)
		reading_comment_json(json, nearby[i]);
	xcap_json_close(json, ']');
}

static void put_call(struct xcap_json *json, const struct xcap_trace *trace,
		     const struct xcap_examined *call, const struct xcap_breakdown *typical)
{
	struct xcap_verdict verdict;

	xcap_verdict_reach(&verdict, &call->breakdown, typical);
	xcap_json_open(json, NULL, '{');
	xcap_json_number(json, "index", call->index);
	xcap_json_number(json, "pid", call->thread.pid);
	xcap_json_number(json, "tid", call->thread.tid);
	xcap_json_number(json, "start_ns", call->pick.start);
	xcap_json_number(json, "duration_ns", call->pick.duration);
	xcap_json_bool(json, "complete", call->pick.complete);
	put_blame(json, trace, verdict.causes);
	xcap_json_open(json, "causes", '[');
	for (size_t i = 0; i < verdict.count; i++)
		put_cause(json, trace, &verdict, &verdict.causes[i]);
	xcap_json_close(json, ']');
	put_comments(json, trace, &call->pick);
	xcap_json_close(json, '}');
}

/* A subject past the last is a zeroed one, and gives nulls. */
static void put_subject(struct xcap_json *json, const struct xcap_trace *trace,
			const struct xcap_slow *slow, size_t subject)
{
	const struct xcap_histogram *durations = &slow->outliers[subject].durations;
	const struct xcap_findings *findings = &slow->findings[subject];
	u32 function = slow->functions[subject];

	xcap_json_string(json, "function",
			 function ? xcap_function_name(&trace->names, function) : NULL);
	xcap_json_number_if(json, "typical_ns", durations->size,
			    xcap_histogram_percentile(durations, 50));
	xcap_json_open(json, "calls", '[');
	xcap_array_for_each(call, &findings->slowest)
		put_call(json, trace, call, &findings->typical);
	xcap_json_close(json, ']');
}

void slow_print_json(const struct reading *reading, const struct xcap_slow *slow)
{
	const struct xcap_trace *trace = &reading->trace;
	struct xcap_json json;

	reading_begin_json(&json, trace);
	put_subject(&json, trace, slow, 0);
	xcap_json_open(&json, "others", '[');
	for (size_t i = 1; i < slow->count; i++) {
		xcap_json_open(&json, NULL, '{');
		put_subject(&json, trace, slow, i);
		xcap_json_close(&json, '}');
	}
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}
