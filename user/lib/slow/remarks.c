// SPDX-License-Identifier: MIT
#include "lib/slow/overhead.h"
#include "lib/slow/remarks.h"
#include "lib/util/units.h"

#define OTHER_THREADS_SHOWN 3

/* It takes ownership of the text. */
static void add(struct xcap_remarks *remarks, const char *topic, char *text)
{
	struct xcap_remark *remark = xcap_array_add(remarks);

	remark->topic = topic;
	remark->text = text;
}

static void append_signed(char **text, s64 value)
{
	xcap_append(text, "%s%s", value < 0 ? "-" : "",
		    count_text(value < 0 ? -(u64)value : (u64)value));
}

static char *counter_text(const struct xcap_wording *wording,
			  const struct xcap_odd_counter *counter)
{
	char *text = xcap_format("%s: ", wording->names->labels.texts.at[counter->name]);

	append_signed(&text, counter->value);
	xcap_append(&text, ", typically ");
	append_signed(&text, counter->typical);
	return text;
}

static void add_overhead(struct xcap_remarks *remarks, struct xcap_overhead overhead)
{
	if (overhead.is_material)
		add(remarks, "xcap",
		    xcap_format(
			    "recording %s more calls than usual took about %s; --budget or --skip would save that",
			    count_text(overhead.calls), duration_text(overhead.probe_ns)));
	if (overhead.parkings)
		add(remarks, "xcap",
		    xcap_format(
			    "the code was changed %s time%s to park or restore a function, which takes tens of microseconds each time",
			    count_text(overhead.parkings), plural(overhead.parkings)));
}

struct xcap_remarks xcap_remarks_on(const struct xcap_wording *wording,
				    const struct xcap_slow_call *call,
				    const struct xcap_diagnosis *diagnosis,
				    const struct xcap_baseline *baseline)
{
	u64 unrecorded = xcap_path_unrecorded(&call->path);
	struct xcap_remarks remarks = { 0 };

	if (unrecorded)
		add(&remarks, "missing",
		    xcap_format(
			    "the first %s, which came before this trace begins; the causes and counts are those of the rest%s",
			    duration_text(unrecorded),
			    wording->trace->setup.value_names.count ?
				    ", and any arguments are not known" :
				    ""));
	for (size_t i = 0; i < min(call->meanwhile.count, (size_t)OTHER_THREADS_SHOWN); i++) {
		/* The thread that the root cause lies on has been named already. */
		if (!diagnosis->count || call->meanwhile.at[i].actor != diagnosis->factors->actor)
			add(&remarks, "meanwhile",
			    xcap_meanwhile_text(wording, &call->meanwhile.at[i]));
	}
	for (size_t i = 0; i < call->counters.count; i++)
		add(&remarks, "counter", counter_text(wording, &call->counters.at[i]));
	if (diagnosis->compared)
		add_overhead(&remarks,
			     xcap_overhead_of(wording->trace, &call->pick, &call->path, baseline));
	return remarks;
}
