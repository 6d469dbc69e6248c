// SPDX-License-Identifier: MIT
#include "analysis/activity.h"
#include "xcapctl/report.h"
#include "xcapctl/table.h"

static void put_thread(struct xcap_json *json, u32 sees, const struct xcap_thread_activity *thread)
{
	bool switches = sees & XCAP_SEES_SWITCH, wakeups = sees & XCAP_SEES_WAKEUP;

	xcap_json_open(json, NULL, '{');
	xcap_json_number(json, "pid", thread->identity.pid);
	xcap_json_number(json, "tid", thread->identity.tid);
	xcap_json_string(json, "name", thread->identity.name);
	xcap_json_number(json, "total_ns", thread->total);
	xcap_json_number_if(json, "running_ns", switches, xcap_activity_running(thread));
	xcap_json_number_if(json, "preempted_ns", switches, thread->away[XCAP_PREEMPTED]);
	xcap_json_number_if(json, "blocked_ns", switches, thread->away[XCAP_BLOCKED]);
	xcap_json_number_if(json, "interrupt_ns", xcap_state_is_seen(XCAP_INTERRUPTED, sees),
			    thread->away[XCAP_INTERRUPTED]);
	xcap_json_number_if(json, "switches", switches, thread->switches);
	xcap_json_number_if(json, "preemptions", switches, thread->preemptions);
	xcap_json_number_if(json, "migrations", wakeups, thread->migrations);
	xcap_json_number_if(json, "wakeups", wakeups, thread->wakeups);
	xcap_json_number_if(json, "wakeup_total_ns", wakeups, thread->latency);
	xcap_json_number_if(json, "wakeup_max_ns", wakeups, thread->longest_latency);
	xcap_json_close(json, '}');
}

static void print_json(const struct xcap_trace *trace, const struct xcap_activity *activity,
		       size_t count)
{
	struct xcap_json json;

	reading_begin_json(&json, trace);
	xcap_json_open(&json, "threads", '[');
	for (size_t i = 0; i < count; i++)
		put_thread(&json, trace->setup.sees, &activity->threads.at[i]);
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}

static void add_row(struct table *table, u32 sees, const struct xcap_thread_activity *thread)
{
	bool switches = sees & XCAP_SEES_SWITCH, wakeups = sees & XCAP_SEES_WAKEUP;

	table_add(table, "%u", thread->identity.pid);
	table_add(table, "%u", thread->identity.tid);
	table_add_duration(table, true, thread->total);
	table_add_duration(table, switches, xcap_activity_running(thread));
	for (int state = 0; state < XCAP_SUSPENDED; state++)
		table_add_duration(table, xcap_state_is_seen(state, sees), thread->away[state]);
	table_add(table, "%s", switches ? count_text(thread->switches) : "-");
	table_add(table, "%s", wakeups ? count_text(thread->migrations) : "-");
	table_add_duration(table, thread->wakeups, thread->latency / max(thread->wakeups, 1ULL));
	table_add_duration(table, thread->wakeups, thread->longest_latency);
	table_add(table, "%s", thread->identity.name);
}

static void print_text(const struct reading *reading, const struct xcap_activity *activity,
		       size_t count)
{
	static const struct column columns[] = {
		{ "pid", 5 },	     { "tid" },		{ "total", 3 },	    { "running" },
		{ "preempted" },     { "blocked" },	{ "interrupt", 1 }, { "switches", 1 },
		{ "migrations", 6 }, { "wake avg", 4 }, { "wake max", 2 },  { "thread" },
	};
	u32 sees = reading->trace.setup.sees;
	struct table table = { 0 };

	reading_print_heading(reading);
	if (!count) {
		print_wrapped("No recorded thread %s.",
			      reading_is_filtered(reading) ? "passes the filters" : "is in it");
		return;
	}
	if (!(sees & XCAP_SEES_WAKEUP))
		print_wrapped("Note: source %s can't see what is marked -; kmod and bpf can.",
			      reading->trace.setup.source);
	putchar('\n');
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		table_add_column(&table, columns[i].title, columns[i].spare);
	for (size_t i = 0; i < count; i++)
		add_row(&table, sees, &activity->threads.at[i]);
	table_print(&table);
	report_print_rest(count, activity->threads.count, "thread");
}

int report_threads(struct report *report)
{
	struct reading *reading = &report->reading;
	struct xcap_activity activity;
	size_t count;

	xcap_activity_build(&activity, &reading->trace, reading->filter);
	count = min(activity.threads.count, report->limit);
	if (reading->json)
		print_json(&reading->trace, &activity, count);
	else
		print_text(reading, &activity, count);
	xcap_activity_free(&activity);
	return EXIT_SUCCESS;
}
