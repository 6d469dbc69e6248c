// SPDX-License-Identifier: MIT
#include "analysis/merge.h"
#include "xcapctl/reading.h"

static const char help[] =
	"Usage: xcapctl events [FILE] [OPTIONS]\n"
	"\n"
	"Prints every record of a trace (trace.bin; - for standard input) in order of\n"
	"time, one a line: seconds from the start, the thread, the kind, and its details.\n"
	"\n" READING_HELP "\n"
	"Example:\n"
	"  xcapctl events --from 1.5s --to 1.6s | less\n";

static const struct option long_options[] = { READING_OPTIONS, { NULL } };

struct printer {
	const struct reading *reading;
	struct xcap_map tasks; /* struct xcap_who, by tid */
};

static bool in_window(const struct xcap_filter *filter, u64 time)
{
	return time >= filter->from && time < filter->to;
}

static void print_head(u64 time, u32 tid, const char *kind)
{
	printf("%4llu.%09llu %7d %s", time / NSEC_PER_SEC, time % NSEC_PER_SEC, (int)tid, kind);
}

static struct xcap_who *task_of(struct printer *printer, u32 tid)
{
	struct xcap_who *who = xcap_map_find(&printer->tasks, tid);

	if (!who) {
		who = xcap_new(struct xcap_who);
		snprintf(who->name, sizeof(who->name), "%s", tid == XCAP_TID_IDLE ? "idle" : "?");
		xcap_map_put(&printer->tasks, tid, who);
	}
	return who;
}

static bool selects(struct printer *printer, u32 tid)
{
	const struct xcap_filter *filter = &printer->reading->filter;

	return (!filter->tid || filter->tid == tid) &&
	       (!filter->pid || filter->pid == (task_of(printer, tid)->pid ?: tid));
}

static void print_step(const struct printer *printer, const struct xcap_merged *event)
{
	static const char *const kinds[XCAP_STEP_KINDS] = {
		"enter",  "exit",  "jump",	   "new-stack", "fiber",      "fork",
		"forked", "stack", "signal-stack", "gap",	"thread-end", "process-end",
	};
	const struct xcap_names *names = &printer->reading->trace.names;
	const struct xcap_site *site = xcap_names_site(names, event->step->value);
	const struct xcap_step *step = event->step;

	if (step->kind == XCAP_STEP_UNKNOWN ||
	    (step->kind == XCAP_STEP_SIGNAL_STACK && !step->size))
		return;
	print_head(event->time, event->thread->tid, kinds[step->kind]);
	if (step->kind <= XCAP_STEP_EXIT) {
		putchar(' ');
		cli_put_text(site->function || site->probe != XCAP_PROBE_FASTCAP ?
				     xcap_function_name(names, site->function) :
				     "(bracketed call)");
		printf(" sp=%#llx", event->sp);
	} else if (step->kind == XCAP_STEP_GAP) {
		printf(" lost=%llu", step->value);
	} else if (step->kind < XCAP_STEP_END) {
		printf(" %#llx", step->value);
	}
	putchar('\n');
}

static void print_task(struct printer *printer, const char *label, u32 tid)
{
	printf(" %s=", label);
	cli_put_text(task_of(printer, tid)->name);
	printf(":%d", (int)tid);
}

static void print_handler(const struct printer *printer, const struct xcap_system_event *event)
{
	u32 kind = XCAP_HANDLER_SOFTIRQ + (event->kind - XCAP_SYSTEM_SOFTIRQ_BEGIN) / 2;

	putchar(' ');
	cli_put_text(xcap_handler_name(&printer->reading->trace.names,
				       (struct xcap_handler){ kind, event->other }));
	if (kind == XCAP_HANDLER_SOFTIRQ)
		printf(" vector=%u", event->other);
	else if (kind == XCAP_HANDLER_IRQ)
		printf(" irq=%llu", event->value);
}

static void print_details(struct printer *printer, const struct xcap_system_event *event,
			  const char *text)
{
	static const char *const reasons[] = { "blocked", "preempted", "exited" };
	const struct xcap_names *names = &printer->reading->trace.names;

	switch (event->kind) {
	case XCAP_SYSTEM_SWITCH:
		print_task(printer, "from", event->tid);
		printf(" %s", event->value < ARRAY_SIZE(reasons) ? reasons[event->value] : "?");
		print_task(printer, "to", event->other);
		break;
	case XCAP_SYSTEM_WAKEUP:
		print_task(printer, "woken", event->other);
		if (event->value)
			fputs(" by=interrupt", stdout);
		else
			print_task(printer, "by", event->tid);
		break;
	case XCAP_SYSTEM_MIGRATE:
		print_task(printer, "moved", event->other);
		printf(" to_cpu=%llu", event->value);
		break;
	case XCAP_SYSTEM_GAP:
		printf(" lost=%llu", event->value);
		break;
	case XCAP_SYSTEM_COMMENT:
	case XCAP_SYSTEM_TRIGGER:
		printf(" value=%llu ", event->value);
		cli_put_text(text);
		return;
	case XCAP_SYSTEM_COUNTER:
		printf(" value=%lld ", (s64)event->value);
		cli_put_text(text);
		return;
	case XCAP_SYSTEM_PAUSE:
		putchar(' ');
		cli_put_text(xcap_function_name(names,
						xcap_names_site(names, event->other)->function));
		printf(" asked_ns_ago=%llu", event->value);
		return;
	case XCAP_SYSTEM_PARKED:
		printf(" turn=%llu", event->value);
		xcap_array_for_each(parked, &names->parked) {
			if (parked->turn != event->value || !parked->function)
				continue;
			putchar(' ');
			cli_put_text(xcap_function_name(names, parked->function));
		}
		return;
	case XCAP_SYSTEM_RESUME:
		return;
	default:
		print_handler(printer, event);
		break;
	}
	printf(" cpu=%u", event->cpu);
}

static void take_system(struct printer *printer, const struct xcap_system_event *event,
			const char *text)
{
	static const char *const kinds[XCAP_SYSTEM_KINDS] = {
		"switch",	 "wakeup",	"migrate",   "softirq-begin", "softirq-end",
		"tasklet-begin", "tasklet-end", "irq-begin", "irq-end",	      "name",
		"gap",		 "comment",	"trigger",   "pause",	      "resume",
		"parked",	 "counter",
	};

	if (event->kind == XCAP_SYSTEM_NAME) {
		struct xcap_who *who = task_of(printer, event->tid);

		who->pid = event->other;
		*stpncpy(who->name, text, XCAP_NAME_MAX) = '\0';
		return;
	}
	if (!in_window(&printer->reading->filter, event->time) ||
	    !(selects(printer, event->tid) ||
	      (event->kind <= XCAP_SYSTEM_MIGRATE && selects(printer, event->other))))
		return;
	print_head(event->time, event->tid, kinds[event->kind]);
	print_details(printer, event, text);
	putchar('\n');
}

static void print_slice(struct printer *printer, const struct xcap_slice *slice)
{
	struct xcap_merged event;
	struct xcap_merge merge;

	xcap_array_for_each(run, &slice->runs) {
		struct xcap_who *who = task_of(printer, run->thread.tid);

		who->pid = run->thread.pid;
		memcpy(who->name, run->thread.name, sizeof(who->name));
	}
	xcap_merge_init(&merge, slice);
	while (xcap_merge_next(&merge, &event)) {
		if (event.system)
			take_system(printer, event.system, xcap_system_text(slice, event.system));
		else if (in_window(&printer->reading->filter, event.time) &&
			 selects(printer, event.thread->tid))
			print_step(printer, &event);
	}
	xcap_merge_free(&merge);
}

static void print_events(struct reading *reading)
{
	const struct xcap_summary *summary = &reading->trace.summary;
	const struct xcap_filter *filter = &reading->filter;
	bool any_thread = !filter->pid && !filter->tid;
	struct printer printer = { .reading = reading };
	struct xcap_cursor cursor;
	enum xcap_item item;

	if (any_thread && in_window(filter, 0)) {
		print_head(0, 0, "start source=");
		cli_put_text(reading->trace.setup.source);
		putchar('\n');
	}
	xcap_cursor_init(&cursor, &reading->trace, filter->from);
	while ((item = xcap_cursor_next(&cursor)) != XCAP_ITEM_END && !ferror(stdout)) {
		if (item == XCAP_ITEM_DAMAGE)
			puts("# the file is damaged here");
		if (item != XCAP_ITEM_SLICE)
			continue;
		print_slice(&printer, &cursor.slice);
		if (cursor.slice.begin >= filter->to)
			break;
	}
	if (any_thread && in_window(filter, summary->end) &&
	    summary->end_reason != XCAP_END_UNKNOWN) {
		print_head(summary->end, 0, "stop");
		printf(" reason=%s\n", xcap_end_reason_name(summary->end_reason));
	}
	xcap_cursor_free(&cursor);
	xcap_map_free_values(&printer.tasks);
}

static int run(int argc, char **argv)
{
	struct reading reading = READING_INIT;
	int option;

	while ((option = cli_next_option(argc, argv)) != -1)
		reading_take_option(&reading, option);
	if (reading_open(&reading, argc, argv))
		return EXIT_FAILURE;
	print_events(&reading);
	reading_warn(&reading);
	reading_close(&reading);
	return EXIT_SUCCESS;
}

const struct command command_events = { "events", "every record as a line of text",
					help,	  long_options,
					NULL,	  run };
