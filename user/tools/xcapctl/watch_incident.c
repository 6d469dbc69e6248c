// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/symbols/choice.h"
#include "lib/watch/store.h"
#include "runtime/base/clock.h"
#include "tools/xcapctl/output.h"
#include "tools/xcapctl/slow.h"
#include "tools/xcapctl/watch_incident.h"

/* A trace is cut, if that helps, so that the folder has room for this many. */
#define INCIDENTS_MIN 16
/* The call that has triggered is looked for among this many of the slowest. */
#define CALLS_SEARCHED 256

struct saving {
	const struct incident_store *store;
	const struct xcap_trigger *trigger;
	const char *watched; /* the rule's name */
	struct output trace, verdict;
	struct reading reading;
	struct xcap_slow slow;
	struct xcap_incident incident;
	u32 kind;
	char *line; /* for the log */
};

static u64 size_of(const struct output *output)
{
	struct stat st;

	return fstat(output->fd, &st) ? 0 : st.st_size;
}

static int write_trace(struct saving *saving, struct xcap_session *session,
		       const struct xcap_snapshot *snapshot)
{
	static const u64 margins[] = { UINT64_MAX, NSEC_PER_SEC, NSEC_PER_SEC / 4,
				       NSEC_PER_SEC / 10 };
	u64 begin = saving->trigger->begin;
	int fd = saving->trace.fd, err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(margins); i++) {
		u64 wanted = begin - min(margins[i], begin);
		u64 from = min(wanted, snapshot->latest_from);

		if (i && (err || size_of(&saving->trace) <= saving->store->keep / INCIDENTS_MIN))
			break;
		if (ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET))
			return -errno;
		err = xcap_session_write_snapshot(session, max(from, snapshot->from), fd);
	}
	return err;
}

/* Returns NULL, for whatever stands out, if the trace has no one function that is watched. */
static const char *subject_of(const struct saving *saving)
{
	const struct xcap_names *names = &saving->reading.trace.names;
	bool *marks = xcap_zalloc(names->functions.count, sizeof(*marks));
	size_t fitting = xcap_names_choose(names, saving->watched, marks);

	free(marks);
	if (saving->trigger->function)
		return xcap_function_unique_name(names, saving->trigger->function);
	return fitting == 1 ? saving->watched : NULL;
}

static const struct xcap_slow_call *find_call(const struct xcap_slow *slow, u64 begin)
{
	xcap_array_for_each(call, &slow->findings->slowest) {
		if (call->pick.start == begin)
			return call;
	}
	return NULL;
}

/*
 * Longer calls may have been under way when the trace begins, and then come first. If they fill
 * the verdict, as in a convoy behind a lock, this looks further down.
 */
static const struct xcap_slow_call *triggering_call(struct saving *saving)
{
	u64 begin = saving->trigger->begin;

	if (!find_call(&saving->slow, begin))
		slow_find(&saving->slow, &saving->reading, subject_of(saving), CALLS_SEARCHED,
			  (struct xcap_conditions){ 0 });
	return find_call(&saving->slow, begin);
}

static void describe_call(struct saving *saving, const struct xcap_slow_call *call)
{
	const struct xcap_trace *trace = &saving->reading.trace;
	struct xcap_diagnosis diagnosis;
	const struct xcap_factor *root = diagnosis.factors;
	const struct xcap_hot_spot *spot;

	xcap_diagnose(&diagnosis, &call->path, &saving->slow.findings->baseline,
		      &saving->slow.names);
	saving->line = slow_call_line(trace, &saving->slow, 0, call);
	saving->incident.duration = call->pick.duration;
	if (!diagnosis.count)
		return;
	saving->kind = root->kind;
	spot = xcap_factor_spot(root);
	if (spot)
		saving->incident.where =
			spot->caller ?: xcap_function_name(&trace->names, spot->function);
	else if (!xcap_kind_is_incidental(root->kind))
		saving->incident.where = xcap_function_name(
			&trace->names, saving->slow.names.contexts.all.at[root->context].function);
}

static void describe(struct saving *saving)
{
	const struct xcap_trigger *trigger = saving->trigger;
	const struct xcap_slow_call *call =
		xcap_trigger_is_call(trigger) ? triggering_call(saving) : NULL;

	saving->kind = XCAP_PATH_UNKNOWN;
	saving->incident.function = saving->watched;
	saving->incident.where = "any";
	saving->incident.duration = xcap_trigger_duration(trigger);
	if (trigger->cause == XCAP_TRIGGER_CRASH) {
		saving->kind = XCAP_INCIDENT_CRASH;
		saving->line = xcap_format("%s of process %u%s%s", trigger->reason, trigger->pid,
					   trigger->function ? " in " : "",
					   trigger->function ? saving->watched : "");
	} else if (trigger->cause == XCAP_TRIGGER_ASKED) {
		saving->kind = XCAP_INCIDENT_REQUEST;
		saving->line = xcap_format("a request: %s",
					   *trigger->reason ? trigger->reason : "xcap_trigger()");
	} else if (call) {
		describe_call(saving, call);
	} else {
		saving->line = xcap_strdup(trigger->reason);
	}
	saving->incident.kind = xcap_incident_kind_name(saving->kind);
}

/* The verdict comes from the file, by the code of `xcapctl slow`, so the two can't disagree. */
static int write_verdict(struct saving *saving)
{
	struct reading *reading = &saving->reading;

	reading->path = xcap_format("/proc/self/fd/%d", saving->trace.fd);
	if (reading_open_path(reading) || !slow_find(&saving->slow, reading, subject_of(saving), 0,
						     (struct xcap_conditions){ 0 }))
		return -EIO;
	reading_load_lines(reading);
	if (dup2(saving->verdict.fd, STDOUT_FILENO) < 0)
		return -errno;
	slow_print_json(reading, &saving->slow);
	return fflush(stdout) || ferror(stdout) ? -errno ?: -EIO : 0;
}

static int publish_files(struct saving *saving, const char *stem)
{
	char *trace = xcap_format("%s/%s.bin", saving->store->folder, stem);
	char *verdict = xcap_format("%s/%s.json", saving->store->folder, stem);
	int err =
		output_publish(&saving->trace, trace) ?: output_publish(&saving->verdict, verdict);

	if (err)
		unlink(trace);
	else
		cli_say("incident: %s; saved %s", saving->line, trace);
	free(trace);
	free(verdict);
	return err;
}

static int publish(struct saving *saving)
{
	u64 size = size_of(&saving->trace) + size_of(&saving->verdict);
	int folder = xcap_store_lock(saving->store->folder), err = 0;
	char *stem;

	if (folder < 0)
		return folder;
	stem = xcap_incident_stem(&saving->incident);
	if (xcap_store_make_room(folder, saving->store->keep, stem, size))
		err = publish_files(saving, stem);
	else
		cli_say("incident: %s; not kept, as --keep has no room for its %s", saving->line,
			size_text(size));
	free(stem);
	close(folder);
	return err;
}

/* The process ends after this, so nothing is freed. */
int incident_save(const struct incident_store *store, const struct xcap_session_settings *settings,
		  struct xcap_session *session, const struct xcap_snapshot *snapshot)
{
	static struct saving saving = { .reading = READING_INIT, .trace.fd = -1, .verdict.fd = -1 };
	const struct xcap_trigger *trigger = &snapshot->trigger;
	u64 start_ns = xcap_session_result(session).setup->start_monotonic_ns;
	int err;

	saving.store = store;
	saving.trigger = trigger;
	saving.watched = settings->flight.rules.at[trigger->rule].function;
	saving.reading.debug_dirs = settings->debug_dirs;
	/* The date may have been set since the capture began, so this counts back from now. */
	saving.incident.realtime_ns = xcap_clock_read(CLOCK_REALTIME) -
				      (xcap_clock_monotonic() - start_ns - trigger->time);
	/* The folder may have been cleared away. */
	mkdir(store->folder, 0777);
	err = output_create(&saving.trace, store->folder) ?:
		      output_create(&saving.verdict, store->folder);
	err = err ?: write_trace(&saving, session, snapshot);
	err = err ?: write_verdict(&saving);
	if (!err) {
		describe(&saving);
		err = publish(&saving);
	}
	output_close(&saving.trace);
	output_close(&saving.verdict);
	if (err)
		cli_say("incident: %s; can't write it to %s: %s", trigger->reason, store->folder,
			strerror(-err));
	return err ? -1 : (int)saving.kind;
}
