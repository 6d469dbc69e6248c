// SPDX-License-Identifier: MIT
/* A verdict in words, the same for the terminal and for the page. */
#include <stdio.h>

#include "analysis/verdict.h"
#include "util/units.h"

/* A culprit with less than this share of the excess is named with its part. */
#define SOLE_CULPRIT_PERCENT 80
/* From this factor on, the number of calls is the news, not their length. */
#define MORE_CALLS_FACTOR 1.5

struct sentence {
	FILE *out;
	const struct xcap_trace *trace;
	const struct xcap_cause *cause;
	bool compared;
};

static const char *name_of(const struct sentence *sentence, u32 function)
{
	return xcap_function_name(&sentence->trace->names, function);
}

const char *xcap_cause_name(const struct xcap_trace *trace, const struct xcap_cause *cause)
{
	static const char *const names[XCAP_STATES] = {
		[XCAP_PREEMPTED] = "preempted",
		[XCAP_BLOCKED] = "blocked",
		[XCAP_INTERRUPTED] = "interrupt",
		[XCAP_RUNNING] = "work",
	};

	return trace->setup.sees & XCAP_SEES_SWITCH ? names[cause->state] : NULL;
}

static bool is_named(struct xcap_handler handler)
{
	return handler.kind == XCAP_HANDLER_SOFTIRQ || handler.id;
}

const char *xcap_cause_by(const struct xcap_trace *trace, const struct xcap_cause *cause)
{
	const struct xcap_culprit *culprit = cause->culprit;

	if (culprit && is_named(culprit->handler))
		return xcap_handler_name(&trace->names, culprit->handler);
	return culprit && xcap_who_is_thread(&culprit->who) && *culprit->who.name ?
		       culprit->who.name :
		       NULL;
}

static void put_calls(const struct sentence *sentence)
{
	const struct xcap_cause *cause = sentence->cause;
	u64 typical = (u64)(cause->typical_calls + 0.5);

	fprintf(sentence->out, ": %s call%s", count_text(cause->calls), plural(cause->calls));
	if (!sentence->compared)
		return;
	if (!cause->typical_calls)
		fputs(", typically none", sentence->out);
	else if (!typical)
		fputs(", typically none or one", sentence->out);
	else if ((double)cause->calls >= cause->typical_calls * MORE_CALLS_FACTOR)
		fprintf(sentence->out, ", typically %s", count_text(typical));
	else
		fprintf(sentence->out, " of %s, typically %s of %s",
			duration_text(cause->time / max(cause->calls, 1ULL)), count_text(typical),
			duration_text((u64)((double)cause->typical_time / cause->typical_calls)));
}

static void put_work(const struct sentence *sentence)
{
	const struct xcap_cause *cause = sentence->cause;
	const struct xcap_part *spread = cause->spread;

	put_calls(sentence);
	if (spread->excess > cause->excess / 2)
		return;
	for (int i = 0; i < XCAP_SPREAD_MAX && spread[i].excess; i++)
		fprintf(sentence->out, "%s%s (%s)", i ? ", " : "; spread over ",
			name_of(sentence, spread[i].function), duration_text(spread[i].excess));
}

static void put_thread(const struct sentence *sentence, const struct xcap_culprit *culprit)
{
	const struct xcap_who *who = &culprit->who;

	fprintf(sentence->out, "%s (tid %u", *who->name ? who->name : "a thread", who->tid);
	if (who->pid == who->tid)
		fputs(", its process's main thread", sentence->out);
	else if (*culprit->process)
		fprintf(sentence->out, " of %s, pid %u", culprit->process, who->pid);
	else if (who->pid)
		fprintf(sentence->out, ", pid %u", who->pid);
	fputc(')', sentence->out);
}

static void put_handler(const struct sentence *sentence, struct xcap_handler handler)
{
	if (is_named(handler))
		fprintf(sentence->out, "%s %s", xcap_handler_kind_name(handler.kind),
			xcap_handler_name(&sentence->trace->names, handler));
	else
		fputs("an interrupt with no named handler, such as a timer's", sentence->out);
}

static void put_unseen(const struct sentence *sentence, const char *whom)
{
	const struct xcap_setup *setup = &sentence->trace->setup;

	if (setup->sees & XCAP_SEES_OTHERS)
		fprintf(sentence->out, "; the trace does not show %s", whom);
	else
		fprintf(sentence->out, "; source %s can't see %s, but kmod and bpf can",
			setup->source, whom);
}

static void put_rival(const struct sentence *sentence, const struct xcap_culprit *culprit)
{
	if (xcap_who_is_thread(&culprit->who)) {
		fputs(", by ", sentence->out);
		put_thread(sentence, culprit);
	} else if (culprit->who.tid == XCAP_TID_IDLE) {
		fputs(", while its CPU was idle: slow to wake, or held back by a CPU quota",
		      sentence->out);
	} else {
		put_unseen(sentence, "who had the CPU");
	}
}

static void put_waker(const struct sentence *sentence, const struct xcap_culprit *culprit)
{
	if (culprit->handler.kind) {
		fputs(", until woken by ", sentence->out);
		put_handler(sentence, culprit->handler);
	} else if (xcap_who_is_thread(&culprit->who)) {
		fputs(", until woken by ", sentence->out);
		put_thread(sentence, culprit);
		if (!culprit->recorded)
			fputs(", whose calls are not recorded", sentence->out);
		for (int i = 0; i < XCAP_WAKER_FRAMES && culprit->waker[i]; i++)
			fprintf(sentence->out, "%s%s", i ? " < " : ", which stood in ",
				name_of(sentence, culprit->waker[i]));
	} else {
		put_unseen(sentence, "who ended the wait");
	}
}

static void put_culprit(const struct sentence *sentence, const struct xcap_culprit *culprit)
{
	const struct xcap_cause *cause = sentence->cause;

	if (culprit->waits > 1)
		fprintf(sentence->out, ", %s times", count_text(culprit->waits));
	if (cause->state == XCAP_PREEMPTED) {
		put_rival(sentence, culprit);
	} else if (cause->state == XCAP_BLOCKED) {
		put_waker(sentence, culprit);
	} else {
		fputs(", by ", sentence->out);
		put_handler(sentence, culprit->handler);
	}
	if (cause->culprit_excess < cause->excess / 100 * SOLE_CULPRIT_PERCENT)
		fprintf(sentence->out, "; that is %s of it", duration_text(cause->culprit_excess));
}

char *xcap_cause_text(const struct xcap_trace *trace, const struct xcap_verdict *verdict,
		      const struct xcap_cause *cause)
{
	struct sentence sentence = { .trace = trace,
				     .cause = cause,
				     .compared = verdict->compared };
	char *text = NULL;
	size_t size;

	sentence.out = open_memstream(&text, &size);
	if (!sentence.out)
		return xcap_strdup("");
	fprintf(sentence.out, "%s%s in %s", verdict->compared ? "+" : "",
		duration_text(cause->excess), name_of(&sentence, cause->in));
	if (cause->under)
		fprintf(sentence.out, " < %s", name_of(&sentence, cause->under));
	if (cause->state == XCAP_RUNNING)
		put_work(&sentence);
	else if (cause->culprit)
		put_culprit(&sentence, cause->culprit);
	fclose(sentence.out);
	return text;
}

const char *xcap_verdict_caveat(const struct xcap_trace *trace)
{
	u32 sees = trace->setup.sees;

	if (!(sees & XCAP_SEES_SWITCH))
		return "this trace has no kernel events, so it can't tell work from waiting; the sources kmod, bpf and perf can";
	if (!(sees & XCAP_SEES_WAKEUP))
		return "this source can't see interrupt work, which counts as work here; the sources kmod and bpf can";
	if (!(sees & XCAP_SEES_SOFTIRQ))
		return "interrupt work was not recorded (--no-softirq), and counts as work here";
	return NULL;
}
