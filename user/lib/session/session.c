// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/session/command_line.h"
#include "lib/session/handover.h"
#include "lib/session/session.h"
#include "lib/session/session_flight.h"
#include "lib/session/source_choice.h"
#include "lib/session/trigger_names.h"
#include "runtime/base/sys.h"
#include "runtime/buffer/feed.h"
#include "runtime/buffer/fetch_table.h"
#include "runtime/buffer/file_memory.h"

#define BUDGET_SLEEP_NS (2 * NSEC_PER_MSEC)
/*
 * Most of an unattended recorder's cost is in waking up. So it sleeps for almost as long as a
 * program at its fastest takes to fill the buffer.
 */
#define UNATTENDED_ROUND_NS_PER_MIB (1000 * NSEC_PER_USEC)
#define UNATTENDED_ROUND_NS_MAX (64 * NSEC_PER_MSEC)
#define UNATTENDED_BURST_FACTOR 4
/* A call at the lowest limit gets this many samples, as far as the period's bounds allow. */
#define SAMPLES_PER_CALL 16
#define SAMPLE_PERIOD_MIN_NS NSEC_PER_MSEC
#define SAMPLE_PERIOD_MAX_NS (10 * NSEC_PER_MSEC)

static bool has_descendants(const struct xcap_session *session)
{
	return session->settings->flags & XCAP_START_DESCENDANTS;
}

static int plan_triggers(struct xcap_session *session, const struct xcap_args_subject *subject,
			 struct xcap_error *error)
{
	struct xcap_session_settings *settings = session->settings;
	struct xcap_trigger_rules *rules = &settings->flight.rules;
	bool is_sure = rules->count && xcap_trigger_names_resolve(rules, &settings->parking,
								  &settings->args, subject);

	xcap_array_for_each(rule, rules) {
		if (!rule->complaint)
			continue;
		xcap_error_set(error, "--trigger: %s", rule->complaint);
		if (is_sure && settings->refuses_unknown_triggers)
			return -ENOENT;
		session->callbacks.warn(session->callbacks.context, error->text);
	}
	return 0;
}

/* This comes before the patcher starts, as it may add to the patterns of --only. */
static int plan(struct xcap_session *session, struct xcap_error *error)
{
	struct xcap_session_settings *settings = session->settings;
	const struct xcap_target *target = &session->follow.target;
	const struct xcap_args_subject subject = {
		.command = settings->pid ? NULL : settings->command[0],
		.owner = target->owner,
		.descendants = has_descendants(session),
		.patches = settings->patch || target->has_patcher,
		.debug_dirs = &settings->debug_dirs,
		.only = &settings->parking.only,
		.skip = &settings->parking.skip,
	};
	int err = plan_triggers(session, &subject, error);

	if (err || !xcap_args_wanted(&settings->args))
		return err;
	session->args = xcap_args_new(&settings->args, &subject);
	return session->args ? 0 : xcap_fail(error, -EINVAL, "nothing was recorded");
}

static int publish_args(struct xcap_session *session, struct xcap_error *error)
{
	const struct xcap_capture *capture = &session->source.capture;

	if (!session->args)
		return 0;
	if (!xcap_fetch_table_publish(&capture->buffer, &session->args->table))
		return xcap_fail(
			error, -ENOSPC,
			"the buffer filled before values could be asked for; use a larger --buffer");
	if (session->settings->pid)
		xcap_capture_announce_change(capture);
	return 0;
}

static bool start_patcher(struct xcap_session *session, struct xcap_error *error)
{
	struct xcap_session_settings *settings = session->settings;
	const struct xcap_patcher_options options = {
		.patches = session->patches,
		.pid = settings->pid,
		.descendants = has_descendants(session),
		.view = session_registry_view(session),
		.only = &settings->parking.only,
		.skip = &settings->parking.skip,
		.debug_dirs = &settings->debug_dirs,
	};

	if (!session->patches && !xcap_parking_wanted(&settings->parking))
		return true;
	session->patcher = xcap_patcher_start(&options, error);
	/* Most programs restore their parked sites by themselves. */
	return session->patcher || !session->patches;
}

static void pass_on_warnings(struct xcap_session *session)
{
	const char *text;

	while (session->patcher &&
	       (text = xcap_patcher_warning(session->patcher, session->warnings_given))) {
		session->callbacks.warn(session->callbacks.context, text);
		session->warnings_given++;
	}
}

/* Has the code restored, and passes on what went wrong. The capture must have stopped. */
static void finish_patcher(struct xcap_session *session)
{
	if (session->patcher)
		xcap_patcher_finish(session->patcher);
	pass_on_warnings(session);
}

static int open_target(struct xcap_session *session, struct xcap_error *error)
{
	const struct xcap_session_settings *settings = session->settings;
	struct xcap_target *target = &session->follow.target;

	for (;;) {
		int err = xcap_target_open(target, settings->pid, settings->patch,
					   has_descendants(session), error);

		if (err != -EBUSY || !settings->borrows || session->lender >= 0)
			return err;
		session->lender = xcap_handover_request(settings->pid);
		if (session->lender < 0)
			return err;
		xcap_target_close(target);
	}
}

struct xcap_session *xcap_session_new(struct xcap_session_settings *settings,
				      const struct xcap_session_callbacks *callbacks,
				      struct xcap_error *error)
{
	struct xcap_session *session = xcap_new(struct xcap_session);
	struct xcap_target *target = &session->follow.target;
	int err = 0;

	session->settings = settings;
	session->callbacks = *callbacks;
	session->source.capture.fd = -1;
	session->lender = -1;
	session->follow.duration_ns = settings->duration_ns;
	if (settings->pid)
		err = open_target(session, error);
	else
		xcap_command_init(&session->command, settings->command, callbacks->before_exec);
	session->patches = settings->patch && !target->has_patcher;
	if (err || plan(session, error) || !start_patcher(session, error)) {
		xcap_session_free(session);
		return NULL;
	}
	if (settings->pid)
		xcap_follow_hold_signals(&session->follow);
	return session;
}

/* An unattended recorder would rather lose the newest events, and count them, than its history. */
static u32 start_flags(const struct xcap_session *session)
{
	u32 flags = session->settings->flags;

	if (session_is_ring(session) && !session_is_unattended(session))
		return flags;
	return (flags & ~XCAP_START_RING) | XCAP_START_DRAIN;
}

static void start_sampler(struct xcap_session *session, const struct xcap_start_args *args)
{
	const struct xcap_trigger_rules *rules = &session->settings->flight.rules;
	u64 period = rules->count ? SAMPLE_PERIOD_MAX_NS : SAMPLE_PERIOD_MIN_NS;

	if (!rules->count && !session_is_unattended(session))
		return;
	xcap_array_for_each(rule, rules)
		period = min(period, rule->quantile ? 0 : rule->ns / SAMPLES_PER_CALL);
	if (session->source.type != &xcap_source_none &&
	    !xcap_sampler_open(&session->sampler, args, max(period, SAMPLE_PERIOD_MIN_NS)))
		return;
	xcap_sampler_close(&session->sampler);
	if (session_is_unattended(session))
		session_notify(session, XCAP_NOTICE_NO_SAMPLES);
}

static int start_source(struct xcap_session *session, struct xcap_error *error)
{
	const struct xcap_session_settings *settings = session->settings;
	const struct xcap_source_request request = {
		.type = settings->source,
		.args = { .size = sizeof(request.args),
			  .flags = start_flags(session),
			  .buffer_mib = settings->buffer_mib,
			  .scope = settings->pid ? XCAP_SCOPE_PID : XCAP_SCOPE_COMMAND,
			  .pid = settings->pid },
		.target = settings->pid ? &session->follow.target : NULL,
		/* Patched functions take a while to park, and the buffer must hold their calls. */
		.budget_millionths = settings->patch ? 0 : settings->parking.budget_millionths,
		.lasts = session_is_unattended(session),
	};
	int err = xcap_source_choose(&session->source, &request, error);

	if (!err)
		start_sampler(session, &request.args);
	if (!err && session->source.relay)
		session->source.relay->polls_rarely = session_is_unattended(session);
	return err;
}

static int fork_command(struct xcap_session *session, struct xcap_error *error)
{
	const struct xcap_buffer *buffer = &session->source.capture.buffer;
	const struct xcap_token token = { buffer->in_module ? 0 : buffer->id, geteuid() };
	struct xcap_patcher *patcher = session->patches ? session->patcher : NULL;
	int err = patcher ? xcap_patcher_begin(patcher, token, error) : 0;

	err = err ?: xcap_command_create(&session->command, token, patcher, error);
	session->awaits_launch = !err;
	return err;
}

static void track_process(void *context, u32 pid)
{
	const struct xcap_session *session = context;

	if (session->patcher)
		xcap_patcher_track(session->patcher, pid);
}

static void create_collector(struct xcap_session *session)
{
	struct xcap_collector_settings settings = {
		.capture = &session->source.capture,
		.debug_dirs = &session->settings->debug_dirs,
		.consumes = true,
		.relay = session->source.relay,
		.sole_owner = session->follow.target.owner,
		.parking = &session->settings->parking,
		.count_below_ns = session->settings->count_below_ns,
		.args = session->args,
		.sampler = session->sampler.rings.cpus.count ? &session->sampler : NULL,
		.has_vanished = session_is_unattended(session) ? session_flight_take_end : NULL,
		.context = session,
	};

	/* A running process is tracked from now on, as it may park before the collector notices. */
	if (session->settings->pid)
		track_process(session, session->settings->pid);
	if (!session->settings->pid || has_descendants(session))
		settings.has_parked = track_process;
	session->collector = xcap_collector_new(&settings);
	if (xcap_collector_parking(session->collector).too_late)
		session_notify(session, XCAP_NOTICE_PARKING_TOO_LATE);
}

int xcap_session_start(struct xcap_session *session, struct xcap_error *error)
{
	int err = start_source(session, error) ?: publish_args(session, error);

	if (!err && !session->settings->pid)
		err = fork_command(session, error);
	if (!err)
		create_collector(session);
	if (!err && session->follow.target.foreign_worker &&
	    !session->source.capture.buffer.in_module)
		session_notify(session, XCAP_NOTICE_FOREIGN_WORKER);
	return err;
}

int xcap_session_open(struct xcap_session *session, int fd, bool rewindable)
{
	const struct xcap_names *names = xcap_collector_names(session->collector);
	struct xcap_setup *setup = xcap_collector_setup(session->collector);

	session->fd = fd;
	xcap_command_line_describe(setup, session->settings->pid, session->settings->command);
	setup->is_private = session->args;
	if (session->args)
		setup->value_names = session->args->names;
	if (session_is_ring(session))
		return session_flight_open(session, rewindable);
	xcap_recorder_init(&session->recorder, fd, setup, names, NULL);
	xcap_collector_set_sink(session->collector, &session->recorder.sink);
	return xcap_recorder_error(&session->recorder);
}

/* Root's workers may have become another user, and find root's capture only by its token. */
static struct xcap_token workers_token(const struct xcap_session *session)
{
	const struct xcap_buffer *buffer = &session->source.capture.buffer;
	const struct xcap_target *target = &session->follow.target;

	return (struct xcap_token){ has_descendants(session) && !buffer->in_module &&
						    !target->owner.uid ?
					    buffer->id :
					    0 };
}

static int begin_following(struct xcap_session *session, struct xcap_error *error)
{
	int err;

	if (!session->patches) {
		xcap_follow_begin(&session->follow, session_start_ns(session));
		return 0;
	}
	err = xcap_patcher_begin(session->patcher, workers_token(session), error);
	xcap_follow_begin(&session->follow, xcap_clock_monotonic());
	return err ?: xcap_target_check_watching(&session->follow.target, error);
}

int xcap_session_launch(struct xcap_session *session, struct xcap_error *error)
{
	if (session->settings->pid)
		return begin_following(session, error);
	session->awaits_launch = false;
	return xcap_command_run(&session->command);
}

/*
 * Returns how long to sleep. Under a budget events are few, and each wake-up may take the program's
 * CPU.
 */
static u64 collect(const struct xcap_session *session)
{
	u64 mib = xcap_collector_setup(session->collector)->buffer_mib,
	    began = session_now(session), ns;
	bool is_budgeted = session->settings->parking.budget_millionths &&
			   !xcap_collector_parking(session->collector).refusals;

	if (!is_budgeted || !session_is_unattended(session)) {
		ns = xcap_collector_poll(session->collector);
		return ns && is_budgeted ? BUDGET_SLEEP_NS : ns;
	}
	xcap_collector_flush(session->collector);
	ns = min(mib * UNATTENDED_ROUND_NS_PER_MIB, UNATTENDED_ROUND_NS_MAX);
	/* A round that took long has met a burst, which may go on. */
	return ns - min(ns, UNATTENDED_BURST_FACTOR * (session_now(session) - began));
}

static int collect_until_end(struct xcap_session *session)
{
	while (!session->callbacks.tick || session->callbacks.tick(session->callbacks.context)) {
		u64 ns = collect(session);

		if (xcap_file_memory_reserve_step(&session->source.capture))
			ns = 0;
		if (session->settings->pid)
			session->wants_snapshot = xcap_follow_wait(&session->follow, ns);
		else
			session->wants_snapshot = xcap_command_wait(&session->command, ns);
		if (session->command.exited || session->follow.over)
			return 0;
		session_flight_take_signals(session);
		if (session_is_ring(session))
			session_flight_advance(session);
		else if (xcap_recorder_error(&session->recorder))
			return xcap_recorder_error(&session->recorder);
		if (session_is_unattended(session))
			pass_on_warnings(session);
	}
	return 0;
}

/*
 * A batch thread gets its full share of the CPU, but does not preempt the program when it wakes.
 * The command has been started by now, and so does not inherit the policy.
 */
int xcap_session_run(struct xcap_session *session)
{
	const struct sched_param no_priority = { 0 };
	bool is_ordinary = sched_getscheduler(0) == SCHED_OTHER;
	int err;

	if (is_ordinary)
		sched_setscheduler(0, SCHED_BATCH, &no_priority);
	err = collect_until_end(session);
	if (is_ordinary)
		sched_setscheduler(0, SCHED_OTHER, &no_priority);
	xcap_capture_stop(&session->source.capture);
	finish_patcher(session);
	return err;
}

void xcap_session_wait(struct xcap_session *session)
{
	while (!session->settings->pid && !session->command.exited)
		xcap_command_wait(&session->command, NSEC_PER_SEC);
}

int xcap_session_finish(struct xcap_session *session)
{
	bool stopped_early = !session->command.exited && !session->follow.exited;
	struct xcap_outcome outcome;
	int err;

	session_fetch_omissions(session);
	xcap_collector_finish(session->collector);
	outcome = xcap_collector_outcome(session->collector);
	outcome.reason = stopped_early ? XCAP_END_STOP : XCAP_END_EXIT;
	if (session_is_ring(session))
		err = session_flight_finish(session, outcome);
	else
		err = xcap_recorder_finish(&session->recorder, &outcome);
	session->left_processes = !session->settings->pid && xcap_command_left_others();
	return err;
}

int xcap_session_write_snapshot(struct xcap_session *session, u64 from, int fd)
{
	struct xcap_outcome outcome = xcap_collector_outcome(session->collector);
	struct xcap_recorder recorder;
	int err;

	outcome.reason = XCAP_END_TRIGGER;
	/* An incident may be read on another machine, or after the program has been upgraded. */
	if (session_is_unattended(session))
		xcap_collector_add_lines(session->collector);
	err = xcap_history_write(&session->flight.history, from, &recorder, fd,
				 xcap_collector_setup(session->collector), outcome);
	xcap_recorder_free(&recorder);
	return err;
}

struct xcap_session_result xcap_session_result(const struct xcap_session *session)
{
	return (struct xcap_session_result){
		.exit_status = session->command.status,
		.pid = session->settings->pid ?: (u32)session->command.pid,
		.uid = session->settings->pid ? session->follow.target.owner.uid : geteuid(),
		.exited = session->command.exited || session->follow.exited,
		.setup = xcap_collector_setup(session->collector),
		.end = xcap_collector_outcome(session->collector).end,
		.events = session->flight.events,
		.lost_events = session->flight.lost_events,
		.left_processes = session->left_processes,
		.source = xcap_collector_setup(session->collector)->source,
		.names = xcap_collector_names(session->collector),
		.summary = xcap_recorder_summary(&session->recorder),
		.trace_size = xcap_recorder_size(&session->recorder),
		.unread_events = session->unread_events,
		.ignored_triggers = session->flight.ignored_triggers,
		.parking = xcap_collector_parking(session->collector),
		.args = session->args,
	};
}

void xcap_session_free(struct xcap_session *session)
{
	if (session->awaits_launch)
		xcap_command_cancel(&session->command);
	xcap_recorder_free(&session->recorder);
	xcap_flight_free(&session->flight);
	if (session->collector)
		xcap_collector_free(session->collector);
	xcap_sampler_close(&session->sampler);
	xcap_source_close(&session->source);
	finish_patcher(session);
	xcap_patcher_free(session->patcher);
	xcap_args_free(session->args);
	if (session->settings->pid)
		xcap_target_close(&session->follow.target);
	xcap_sys_close(session->lender);
	free(session);
}
