// SPDX-License-Identifier: MIT
/*
 * perf_event_open(), which needs no privilege. It says when a recorded thread leaves a
 * CPU and when it gets one, but not who had it meanwhile: so each is a switch of its
 * own, to or from a hidden thread.
 */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/perf_rings.h"
#include "capture/source.h"
#include "control/procfs.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define PARANOID_MAX 2
#define THREAD_SCANS_MAX 8
#define HIDDEN ((struct xcap_kernel_task){ .tid = XCAP_TID_HIDDEN })

struct perf {
	struct xcap_relay relay;
	struct xcap_perf_rings rings;
	struct xcap_map threads;     /* struct xcap_kernel_task, by tid */
	XCAP_ARRAY(u64) last_switch; /* by CPU: whose it was, and which way */
	u64 pid_namespace;	     /* ours; 0 if /proc shows another's ids */
};

static int explain(int err, struct xcap_error *error)
{
	char text[16] = "";
	long level;

	xcap_procfs_read(PARANOID, text, sizeof(text));
	level = strtol(text, NULL, 10);
	if ((err == -EACCES || err == -EPERM) && level > PARANOID_MAX)
		return xcap_fail(
			error, err,
			"perf_event_paranoid is %ld, which forbids perf events; `sudo sysctl kernel.perf_event_paranoid=2` allows them",
			level);
	switch (err) {
	case -EACCES:
	case -EPERM:
		return xcap_fail(
			error, err,
			"perf events are not permitted; have the container's seccomp profile or the security policy allow perf_event_open");
	case -ENOSYS:
	case -ENOENT:
		return xcap_fail(error, err,
				 "perf events are missing; use a kernel with CONFIG_PERF_EVENTS");
	case -ENOBUFS:
		return xcap_fail(
			error, err,
			"no locked memory is left for perf's buffers; raise `ulimit -l` or kernel.perf_event_mlock_kb");
	case -EMFILE:
		return xcap_fail(error, err,
				 "too many open files for perf events; raise `ulimit -n`");
	default:
		return xcap_fail(error, err, "can't open perf events: %s", strerror(-err));
	}
}

static struct xcap_kernel_task *thread_of(struct perf *perf, u32 tid)
{
	struct xcap_kernel_task *thread = xcap_map_find(&perf->threads, tid);

	if (!thread) {
		thread = xcap_new(struct xcap_kernel_task);
		thread->tid = tid;
		xcap_map_put(&perf->threads, tid, thread);
	}
	return thread;
}

/* Only /proc has a thread's id in a nested pid namespace, and only while the thread lives. */
static void add_alias(struct perf *perf, const struct xcap_kernel_task *thread, u64 ns)
{
	u64 pid_namespace = perf->pid_namespace ? xcap_procfs_pid_namespace(thread->tid) : 0;
	struct xcap_kernel_event event = { ns, XCAP_KERNEL_ALIAS, 0, pid_namespace, *thread };

	if (!pid_namespace || pid_namespace == perf->pid_namespace)
		return;
	event.other.tid = xcap_innermost_id(thread->tid);
	if (event.other.tid)
		xcap_relay_add(&perf->relay, &event);
}

static void take_fork(struct perf *perf, const struct xcap_perf_record *record)
{
	const struct xcap_kernel_task *parent = xcap_map_find(&perf->threads, record->value);
	struct xcap_kernel_task child = record->task;

	if (parent && parent->pid) {
		memcpy(child.name, parent->name, sizeof(child.name));
		*thread_of(perf, child.tid) = child;
	}
	add_alias(perf, &child, record->ns);
}

static void take_switch(struct perf *perf, const struct xcap_perf_record *record)
{
	struct xcap_kernel_task *known = xcap_map_find(&perf->threads, record->task.tid);
	struct xcap_kernel_task thread =
		known ? *known : (struct xcap_kernel_task){ record->task.tid };
	struct xcap_kernel_event event = { record->ns, XCAP_RECORD_SWITCH, record->cpu };
	bool exits = record->type == PERF_RECORD_EXIT;
	bool leaves = exits || (record->misc & PERF_RECORD_MISC_SWITCH_OUT);
	u64 which = (u64)thread.tid << 1 | leaves;

	/* A thread that was born while we attached may have both its own event and its parent's. */
	if (perf->last_switch.at[record->cpu] == which)
		return;
	perf->last_switch.at[record->cpu] = which;

	event.actor = leaves ? thread : HIDDEN;
	event.other = leaves ? HIDDEN : thread;
	if (exits)
		event.detail = XCAP_SWITCH_EXITED;
	else if (!leaves)
		event.detail = XCAP_SWITCH_UNSEEN;
	else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		event.detail = XCAP_SWITCH_PREEMPTED;
	xcap_relay_add(&perf->relay, &event);
	if (exits) {
		xcap_map_put(&perf->threads, thread.tid, NULL);
		free(known);
	}
}

static void fetch(struct xcap_relay *relay, bool last)
{
	struct perf *perf = container_of(relay, struct perf, relay);

	xcap_perf_rings_read(&perf->rings, last);
	xcap_array_for_each(record, &perf->rings.records) {
		if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_EXIT) {
			take_switch(perf, record);
		} else if (record->type == PERF_RECORD_FORK) {
			take_fork(perf, record);
		} else if (record->type == PERF_RECORD_COMM) {
			*thread_of(perf, record->task.tid) = record->task;
		} else if (record->type == PERF_RECORD_LOST) {
			xcap_relay_add_loss(relay, record->cpu, record->value);
			perf->last_switch.at[record->cpu] = 0;
		}
	}
}

static void destroy(struct xcap_relay *relay)
{
	struct perf *perf = container_of(relay, struct perf, relay);

	xcap_perf_rings_close(&perf->rings);
	xcap_map_free_values(&perf->threads);
	xcap_array_free(&perf->last_switch);
	free(perf);
}

static int watch_thread(struct perf *perf, u32 pid, u32 tid)
{
	struct xcap_kernel_task *thread = thread_of(perf, tid);
	int err = xcap_perf_rings_watch(&perf->rings, tid);
	char path[48], name[XCAP_NAME_MAX + 2];
	long length;

	snprintf(path, sizeof(path), "/proc/%u/task/%u/comm", pid, tid);
	length = xcap_procfs_read(path, name, sizeof(name));
	if (length > 0) {
		thread->pid = pid;
		memcpy(thread->name, name, length - 1);
	}
	add_alias(perf, thread, 0);
	/* It has ended meanwhile. */
	return err == -ESRCH ? 0 : err;
}

static int watch_new_threads(struct perf *perf, u32 pid)
{
	const struct dirent *entry;
	char path[32];
	int err = 0;
	DIR *tasks;

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	tasks = opendir(path);
	if (!tasks)
		return errno == ENOENT ? -ESRCH : -errno;
	while (!err && (entry = readdir(tasks))) {
		u32 tid = strtoul(entry->d_name, NULL, 10);

		if (tid && !xcap_map_find(&perf->threads, tid))
			err = watch_thread(perf, pid, tid);
	}
	closedir(tasks);
	return err;
}

static int watch_process(struct perf *perf, u32 pid, struct xcap_error *error)
{
	size_t known = SIZE_MAX;
	struct rlimit files;
	int err = 0;

	if (!perf->pid_namespace)
		return xcap_fail(
			error, -ENOENT,
			"/proc is not this pid namespace's, so threads can't be found; mount its own");
	/* Each thread takes a descriptor for each CPU. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* A thread that is not yet watched may create another. */
	for (int scan = 0; !err && scan < THREAD_SCANS_MAX && known != perf->threads.count;
	     scan++) {
		known = perf->threads.count;
		err = watch_new_threads(perf, pid);
	}
	if (err == -ESRCH)
		return xcap_fail(error, err, "there is no process %u", pid);
	if (err == -EACCES || err == -EPERM)
		return xcap_fail(error, err,
				 "not permitted to watch process %u; be its user, or use sudo",
				 pid);
	return err ? explain(err, error) : 0;
}

static int check(struct xcap_error *error)
{
	struct xcap_perf_rings rings;
	int err = xcap_perf_rings_open(&rings, 0, false);

	xcap_perf_rings_close(&rings);
	return err ? explain(err, error) : xcap_source_none.check(error);
}

static int start(struct xcap_source *source, const struct xcap_start_args *args,
		 struct xcap_error *error)
{
	struct perf *perf = xcap_new(struct perf);
	int err = xcap_perf_rings_open(&perf->rings, xcap_relay_queue_size(args),
				       args->scope == XCAP_SCOPE_COMMAND);
	struct xcap_process_stat self;

	perf->relay = (struct xcap_relay){ "perf", XCAP_SEES_SWITCH, fetch, destroy };
	source->relay = &perf->relay;
	if (err)
		return explain(err, error);
	xcap_array_extend(&perf->last_switch, perf->rings.cpus.count);
	if (!xcap_procfs_stat(0, &self) && self.pid == (u32)getpid())
		perf->pid_namespace = xcap_procfs_pid_namespace(0);
	if (args->scope == XCAP_SCOPE_PID)
		err = watch_process(perf, args->pid, error);
	return err ?: xcap_source_none.start(source, args, error);
}

const struct xcap_source_type xcap_source_perf = { .name = "perf", .check = check, .start = start };
