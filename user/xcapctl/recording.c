// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "control/clock.h"
#include "control/feed.h"
#include "xcapctl/capturing.h"
#include "xcapctl/recording.h"

#define BUDGET_SLEEP_NS (2 * NSEC_PER_MSEC)
#define UNMATCHED_SHOWN 20
#define LIMITS_ADVICE "--max-snapshots and --snapshot-interval set the limits"

static bool is_ring(const struct recording *recording)
{
	return recording->source.capture.buffer.flags & XCAP_START_RING;
}

static u32 followed_pid(const struct recording *recording)
{
	return recording->follow.target.owner.pid;
}

static u64 elapsed(const struct recording *recording)
{
	return xcap_clock_monotonic() - recording->collector.setup.start_monotonic_ns;
}

/* Takes the next number that no earlier run has used. */
static int create_snapshot(struct recording *recording, char **path)
{
	const char *stem = recording->output.path ? recording->output.name : "trace.bin";
	int fd;

	do {
		free(*path);
		*path = xcap_format("%s.%u", stem, ++recording->last_snapshot);
		fd = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	} while (fd < 0 && errno == EEXIST);
	return fd < 0 ? -errno : fd;
}

static void save_snapshot(struct xcap_flight *flight, const char *reason)
{
	struct recording *recording = container_of(flight, struct recording, flight);
	struct xcap_outcome outcome = xcap_collector_outcome(&recording->collector);
	struct xcap_recorder recorder;
	char *path = NULL;
	int fd = create_snapshot(recording, &path), err = min(fd, 0);

	if (!err) {
		outcome.reason = XCAP_END_TRIGGER;
		err = xcap_history_write(&flight->history, &recorder, fd,
					 &recording->collector.setup, outcome);
		xcap_recorder_free(&recorder);
		err = close(fd) && !err ? -errno : err;
		/* On a full disk, a torn one would take the room that the trace itself needs. */
		if (err)
			unlink(path);
	}
	if (err)
		cli_say("can't write the snapshot %s: %s; recording goes on", path, strerror(-err));
	else
		cli_say("saved the snapshot %s: %s", path, *reason ? reason : "xcap_trigger()");
	recording->failed |= err != 0;
	free(path);
}

static void take_requests(struct recording *recording)
{
	struct child *child = &recording->child;

	if (child->wants_snapshot && !is_ring(recording))
		cli_say("SIGUSR1 saves a snapshot only under --ring; the trace has everything anyway");
	else if (child->wants_snapshot &&
		 !xcap_flight_trigger(&recording->flight, elapsed(recording), "SIGUSR1"))
		cli_say("this SIGUSR1 saves nothing; " LIMITS_ADVICE);
	child->wants_snapshot = false;

	if (child->crash && is_ring(recording)) {
		char reason[XCAP_REASON_MAX];

		snprintf(reason, sizeof(reason), "a crash (SIG%s)", sigabbrev_np(child->crash));
		/* The command's own is saved whatever the limits: it is the last, and the one to have. */
		if (child->exited) {
			xcap_flight_advance(&recording->flight, UINT64_MAX);
			save_snapshot(&recording->flight, reason);
		} else {
			xcap_flight_trigger(&recording->flight, elapsed(recording), reason);
		}
	}
	child->crash = 0;
}

/* Returns 0, or the error that has ended the recording early. */
static int drain(struct recording *recording)
{
	struct xcap_collector *collector = &recording->collector;

	for (;;) {
		u64 ns = xcap_collector_poll(collector);

		/* Events are then few, and each wake-up may take the program's CPU. */
		if (ns && recording->parking.budget_millionths && !recording->parking.refusals)
			ns = BUDGET_SLEEP_NS;
		if (followed_pid(recording))
			recording->child.wants_snapshot = follow_wait(&recording->follow, ns);
		else
			child_wait(&recording->child, ns);
		if (recording->child.exited || recording->follow.over)
			return 0;
		take_requests(recording);
		if (is_ring(recording))
			xcap_flight_advance(&recording->flight,
					    xcap_collector_outcome(collector).end);
		else if (xcap_recorder_error(&recording->recorder))
			return xcap_recorder_error(&recording->recorder);
	}
}

static void report_flight(const struct xcap_flight *flight, u64 unread)
{
	if (unread)
		cli_say("warning: the ring overwrote %s events before xcapctl had read them, so a trigger among them saved nothing; use a larger --buffer",
			count_text(unread));
	if (flight->passed_over)
		cli_say("%s more trigger%s saved nothing; " LIMITS_ADVICE,
			count_text(flight->passed_over), plural(flight->passed_over));
	xcap_array_for_each(rule, &flight->options->rules) {
		if (!rule->matched)
			cli_say("warning: no function called '%s' was recorded, so its --trigger never fired",
				rule->function);
	}
}

static int finish(struct recording *recording)
{
	struct xcap_collector *collector = &recording->collector;
	struct xcap_outcome outcome;

	xcap_collector_finish(collector);
	outcome = xcap_collector_outcome(collector);
	outcome.reason =
		recording->follow.over && !recording->follow.exited ? XCAP_END_STOP : XCAP_END_EXIT;
	if (!is_ring(recording))
		return xcap_recorder_finish(&recording->recorder, &outcome);

	take_requests(recording);
	xcap_flight_advance(&recording->flight, UINT64_MAX);
	report_flight(&recording->flight, outcome.overwritten);
	return xcap_history_write(&recording->flight.history, &recording->recorder,
				  recording->output.fd, &collector->setup, outcome);
}

static void describe_command(char *text, size_t size, char **argv)
{
	for (size_t used = 0; *argv && used < size; argv++)
		used += snprintf(text + used, size - used, "%s%s", used ? " " : "", *argv);
}

/* A ring's trace is written at the end. Until then the file reads as one that is cut short. */
static int write_placeholder(struct recording *recording)
{
	struct xcap_trace_writer writer;

	if (!recording->output.path)
		return 0;
	xcap_trace_writer_init(&writer, recording->output.fd, &recording->collector.setup,
			       &recording->collector.names);
	xcap_trace_writer_free(&writer);
	/* The whole trace begins with the same bytes. */
	lseek(recording->output.fd, 0, SEEK_SET);
	return writer.blocks.err;
}

/* Returns the error that the file's first bytes have met. */
static int begin(struct recording *recording)
{
	const struct xcap_capture *capture = &recording->source.capture;
	struct xcap_collector *collector = &recording->collector;

	if (followed_pid(recording))
		follow_describe(&recording->follow, collector->setup.command,
				sizeof(collector->setup.command));
	else
		describe_command(collector->setup.command, sizeof(collector->setup.command),
				 recording->child.argv);
	if (is_ring(recording)) {
		xcap_flight_init(&recording->flight, &collector->names,
				 capture->buffer.geometry.payload_size / sizeof(struct xcap_record),
				 &recording->flight_options);
		recording->flight.save = save_snapshot;
		collector->sink = &recording->flight.sink;
		return write_placeholder(recording);
	}
	xcap_recorder_init(&recording->recorder, recording->output.fd, &collector->setup,
			   &collector->names, NULL);
	collector->sink = &recording->recorder.sink;
	return xcap_recorder_error(&recording->recorder);
}

static void report_unmatched(const char *option, const struct xcap_patterns *patterns)
{
	size_t unmatched = 0;

	xcap_array_for_each(pattern, patterns) {
		if (!pattern->matched && unmatched++ < UNMATCHED_SHOWN)
			cli_say("warning: %s '%s' matches no function that was called, nor its module; check the spelling, or whether it is inlined",
				option, pattern->glob);
	}
	if (unmatched > UNMATCHED_SHOWN)
		cli_say("warning: nor do %s more patterns of %s",
			count_text(unmatched - UNMATCHED_SHOWN), option);
}

static void report_parked_triggers(const struct recording *recording)
{
	const struct xcap_names *names = &recording->collector.names;

	xcap_array_for_each(rule, &recording->flight_options.rules) {
		xcap_array_for_each(parked, &names->parked) {
			if (!xcap_name_matches(xcap_function_name(names, parked->function),
					       rule->function))
				continue;
			cli_say("warning: '%s' was parked after %s, and its --trigger with it",
				rule->function, duration_text(parked->time));
			break;
		}
	}
}

static void report_parking(const struct recording *recording)
{
	const struct xcap_parking *parking = &recording->parking;

	if (recording->recorder.survey.summary.threads) {
		report_unmatched("--only", &parking->only);
		report_unmatched("--skip", &parking->skip);
	}
	report_parked_triggers(recording);
	if (parking->refusals)
		cli_say("warning: process %u%s can't write its own code (%s), so it was recorded in full; parking needs mprotect() with PROT_WRITE and PROT_EXEC",
			parking->refused_pid, parking->refusals > 1 ? ", among others," : "",
			strerror(parking->refusal));
	if (parking->list_full)
		cli_say("warning: only %d functions can be parked, so the others kept their cost",
			XCAP_PARK_REQUESTS);
}

static void report(const struct recording *recording)
{
	const struct xcap_summary *summary = &recording->recorder.survey.summary;
	bool watched = isatty(STDERR_FILENO);

	if (followed_pid(recording) && !summary->threads && !summary->lost)
		cli_say("warning: process %u made no call meanwhile, so the trace has none; record while it is busy",
			followed_pid(recording));
	else
		capture_warn(summary, true);
	report_parking(recording);
	if (!followed_pid(recording) && (watched || !summary->threads) && child_left_others())
		cli_say("recording ended with the command, and processes that it started run on; keep them in the foreground, or use `xcapctl start`");
	if (watched)
		cli_say("wrote %s: %s events in %s, source %s", recording->output.name,
			count_text(xcap_tallies_sum(summary->tallies)),
			size_text(recording->recorder.writer.blocks.offset),
			recording->collector.setup.source);
}

/* Returns 0, or the status to exit with. */
static int launch(struct recording *recording)
{
	int err = begin(recording);

	if (followed_pid(recording)) {
		if (err)
			output_explain(&recording->output, err, "nothing was recorded");
		else if (isatty(STDERR_FILENO) && !recording->follow.duration_ns)
			cli_say("recording process %u; Ctrl-C ends it", followed_pid(recording));
		capture_rouse_agent(followed_pid(recording));
		follow_begin(&recording->follow, recording->collector.setup.start_monotonic_ns);
	} else if (err) {
		output_explain(&recording->output, err, "the command was not run");
		child_cancel(&recording->child);
	} else if (child_run(&recording->child)) {
		return recording->child.status;
	}
	return err ? EXIT_OWN_FAILURE : 0;
}

static int record(struct recording *recording)
{
	int err = launch(recording);

	if (err)
		return err;
	recording->failed = output_commit(&recording->output);
	err = drain(recording);
	xcap_capture_stop(&recording->source.capture);
	if (err)
		output_explain(&recording->output, err,
			       "recording ends here, and the command runs on");
	while (!followed_pid(recording) && !recording->child.exited)
		child_wait(&recording->child, NSEC_PER_SEC);

	if (!err) {
		err = finish(recording);
		if (err)
			output_explain(&recording->output, err,
				       "what was written before can be read");
		else
			report(recording);
	}
	return err || recording->failed ? EXIT_OWN_FAILURE : recording->child.status;
}

static void has_parked(struct xcap_parking *parking, u32 pid)
{
	janitor_add(&container_of(parking, struct recording, parking)->janitor, pid);
}

static void begin_parking(struct recording *recording)
{
	struct xcap_collector *collector = &recording->collector;

	/* It may park before the collector has read of it. */
	if (followed_pid(recording))
		janitor_add(&recording->janitor, followed_pid(recording));
	else
		recording->parking.has_parked = has_parked;
	if (!xcap_parking_begin(&recording->parking, &recording->source.capture.buffer,
				collector->setup.probe_cost_ns)) {
		cli_say("warning: the buffer filled before parking could begin, so all is recorded; use a larger --buffer");
		return;
	}
	collector->decoder.parking = &recording->parking;
	collector->setup.needs |= XCAP_NEEDS_PARKING;
}

int recording_run(struct recording *recording)
{
	const struct xcap_buffer *buffer = &recording->source.capture.buffer;
	char token[XCAP_TOKEN_MAX];
	int status;

	xcap_token_format(token, (struct xcap_token){ buffer->id, geteuid() });
	if (!followed_pid(recording) &&
	    child_create(&recording->child, buffer->in_module ? NULL : token))
		return EXIT_OWN_FAILURE;
	xcap_collector_init(&recording->collector, &recording->source.capture,
			    &recording->debug_dirs, true);
	xcap_collector_use_relay(&recording->collector, recording->source.relay);
	recording->collector.decoder.peers.binaries.sole_owner = recording->follow.target.owner;
	if (xcap_parking_wanted(&recording->parking))
		begin_parking(recording);
	status = record(recording);
	xcap_parking_free(&recording->parking);
	xcap_recorder_free(&recording->recorder);
	if (is_ring(recording))
		xcap_flight_free(&recording->flight);
	xcap_collector_free(&recording->collector);
	return status;
}
