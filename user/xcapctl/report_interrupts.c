// SPDX-License-Identifier: MIT
#include "analysis/activity.h"
#include "xcapctl/report.h"
#include "xcapctl/table.h"

#define VICTIMS_SHOWN 3UL

static void put_victim(struct xcap_json *json, const struct xcap_victim *victim)
{
	const struct xcap_who *who = &victim->who;

	xcap_json_open(json, NULL, '{');
	xcap_json_number_if(json, "pid", who->pid, who->pid);
	xcap_json_number_if(json, "tid", xcap_who_is_thread(who), who->tid);
	xcap_json_string(json, "name", *who->name ? who->name : NULL);
	xcap_json_number(json, "count", victim->count);
	xcap_json_number(json, "total_ns", victim->time);
	xcap_json_close(json, '}');
}

static void put_handler(struct xcap_json *json, const struct xcap_names *names,
			const struct xcap_handler_activity *row)
{
	xcap_json_open(json, NULL, '{');
	xcap_json_string(json, "kind", xcap_handler_kind_name(row->handler.kind));
	xcap_json_string(json, "name", xcap_handler_name(names, row->handler));
	xcap_json_number(json, "count", row->count);
	xcap_json_number(json, "total_ns", row->total);
	xcap_json_number(json, "max_ns", row->longest);
	xcap_json_number(json, "max_start_ns", row->longest_at);
	xcap_json_open(json, "threads", '[');
	xcap_array_for_each(victim, &row->victims)
		put_victim(json, victim);
	xcap_json_close(json, ']');
	xcap_json_close(json, '}');
}

static void print_json(const struct xcap_trace *trace, const struct xcap_activity *activity,
		       size_t count)
{
	struct xcap_json json;

	reading_begin_json(&json, trace);
	if (xcap_state_is_seen(XCAP_INTERRUPTED, trace->setup.sees)) {
		xcap_json_open(&json, "interrupts", '[');
		for (size_t i = 0; i < count; i++)
			put_handler(&json, &trace->names, &activity->handlers.at[i]);
		xcap_json_close(&json, ']');
	} else {
		xcap_json_string(&json, "interrupts", NULL);
	}
	xcap_json_close(&json, '}');
}

static void add_victims(struct table *table, const struct xcap_handler_activity *row)
{
	char text[VICTIMS_SHOWN * 64] = "";
	int length = 0;

	for (size_t i = 0; i < min(row->victims.count, VICTIMS_SHOWN); i++) {
		const struct xcap_victim *victim = &row->victims.at[i];

		if (victim->time < row->total / 100)
			break;
		length +=
			snprintf(text + length, sizeof(text) - length, "%s%s %.0f%%", i ? ", " : "",
				 *victim->who.name ? victim->who.name : "(unknown)",
				 100.0 * (double)victim->time / (double)max(row->total, 1ULL));
	}
	table_add(table, "%s", text);
}

static void print_table(const struct xcap_names *names, const struct xcap_activity *activity,
			size_t count)
{
	static const struct column columns[] = {
		{ "total" },	     { "count" },	  { "longest" }, { "at", 1 },
		{ "kind", 0, true }, { "name", 0, true }, { "hit" },
	};
	struct table table = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		table_add_column(&table, columns[i].title, columns[i].spare);
		xcap_array_last(&table.columns)->left = columns[i].left;
	}
	for (size_t i = 0; i < count; i++) {
		const struct xcap_handler_activity *row = &activity->handlers.at[i];

		table_add_duration(&table, true, row->total);
		table_add(&table, "%s", count_text(row->count));
		table_add_duration(&table, true, row->longest);
		table_add_duration(&table, true, row->longest_at);
		table_add(&table, "%s", xcap_handler_kind_name(row->handler.kind));
		table_add(&table, "%s", xcap_handler_name(names, row->handler));
		add_victims(&table, row);
	}
	putchar('\n');
	table_print(&table);
	report_print_rest(count, activity->handlers.count, "handler");
}

static void print_text(const struct reading *reading, const struct xcap_activity *activity,
		       size_t count)
{
	reading_print_heading(reading);
	if (!xcap_state_is_seen(XCAP_INTERRUPTED, reading->trace.setup.sees))
		print_wrapped(
			"Interrupt work was not recorded. The sources kmod and bpf record it, unless --no-softirq is given.");
	else if (!count)
		print_wrapped("No interrupt work %s.",
			      reading_is_filtered(reading) ? "passes the filters" : "was seen");
	else
		print_table(&reading->trace.names, activity, count);
}

int report_interrupts(struct report *report)
{
	struct reading *reading = &report->reading;
	struct xcap_activity activity;
	size_t count;

	xcap_activity_build(&activity, &reading->trace, reading->filter);
	count = min(activity.handlers.count, report->limit);
	if (reading->json)
		print_json(&reading->trace, &activity, count);
	else
		print_text(reading, &activity, count);
	xcap_activity_free(&activity);
	return EXIT_SUCCESS;
}
