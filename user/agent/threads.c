// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/deliver.h"
#include "agent/hooks.h"
#include "agent/threads.h"

#define TASKS "/proc/self/task"

struct thread {
	struct xcap_member member;
	int tid;
};

struct launch {
	void *(*routine)(void *argument);
	void *argument;
};

struct xcap_roster xcap_threads = { PTHREAD_MUTEX_INITIALIZER, EVENT_THREAD_START };

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_key;
/* Threads that are about to tell of themselves. */
static u32 launching;

static struct thread *find(int tid)
{
	for (struct xcap_member *member = xcap_threads.members; member; member = member->next) {
		if (((struct thread *)member)->tid == tid)
			return (struct thread *)member;
	}
	return NULL;
}

static struct xcap_thread_event event_of(int tid, u32 flags)
{
	return (struct xcap_thread_event){ sizeof(struct xcap_thread_event), flags, tid };
}

static void arrive(int tid, u32 flags)
{
	struct thread *thread = find(tid) ?: xcap_roster_add(&xcap_threads, sizeof(*thread));
	struct xcap_thread_event event = event_of(tid, flags);

	if (!thread)
		return;
	/* The id has been reused. */
	if (thread->member.departed && !(flags & XCAP_EVENT_LATE))
		thread->member = (struct xcap_member){ thread->member.next };
	thread->tid = tid;
	xcap_roster_arrive(&xcap_threads, &thread->member, &event);
}

/* One that has told of its exit stays listed until it is gone, or it would be found anew. */
static u32 remove_the_gone(bool only_departed)
{
	u32 left = 0;

	for (struct xcap_member **link = &xcap_threads.members; *link;) {
		struct xcap_thread_event event =
			event_of(((struct thread *)*link)->tid, XCAP_EVENT_LATE);

		if ((only_departed && !(*link)->departed) || !xcap_thread_is_gone(event.tid)) {
			link = &(*link)->next;
			left++;
			continue;
		}
		xcap_roster_depart(&xcap_threads, *link, &event);
		xcap_roster_remove(link);
	}
	return left;
}

static void at_thread_exit(void *unused)
{
	struct xcap_thread_event event = event_of(gettid(), 0);
	struct thread *thread;

	if (!xcap_pair_listeners(EVENT_THREAD_START))
		return;
	xcap_roster_lock(&xcap_threads, XCAP_WAIT_FOREVER);
	thread = find(event.tid);
	if (thread)
		xcap_roster_depart(&xcap_threads, &thread->member, &event);
	xcap_roster_unlock(&xcap_threads);
}

static void create_key(void)
{
	has_key = !pthread_key_create(&exit_key, at_thread_exit);
}

static noinline struct launch announce(struct launch *given)
{
	struct launch launch = *given;

	xcap_roster_lock(&xcap_threads, XCAP_WAIT_FOREVER);
	free(given);
	pthread_once(&key_once, create_key);
	if (has_key)
		pthread_setspecific(exit_key, &exit_key);
	remove_the_gone(true);
	arrive(gettid(), 0);
	fetch_add(launching, -1);
	xcap_roster_unlock(&xcap_threads);
	return launch;
}

static void *run_thread(void *given)
{
	struct launch launch = announce(given);

	return launch.routine(launch.argument);
}

HOOK(THREAD_EVENTS, int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*routine)(void *), void *argument)
{
	struct launch *launch = NULL;
	int err;

	if (xcap_pair_listeners(EVENT_THREAD_START) && !xcap_self.muted) {
		xcap_self.muted++;
		launch = malloc(sizeof(*launch));
		xcap_self.muted--;
	}
	if (!launch)
		return REAL(pthread_create)(thread, attributes, routine, argument);
	*launch = (struct launch){ routine, argument };
	fetch_add(launching, 1);
	err = REAL(pthread_create)(thread, attributes, run_thread, launch);
	if (err) {
		fetch_add(launching, -1);
		xcap_self.muted++;
		free(launch);
		xcap_self.muted--;
	}
	return err;
}

u32 xcap_threads_count(void)
{
	struct stat st;

	return stat(TASKS, &st) ? 0 : st.st_nlink - 2;
}

static void find_the_unknown(bool for_newcomer)
{
	DIR *tasks = opendir(TASKS);
	struct dirent *task;

	while (tasks && (task = readdir(tasks)) && (for_newcomer || !READ_ONCE(launching))) {
		int tid = (int)strtol(task->d_name, NULL, 10);

		/* The ids in /proc may be those of an outer pid namespace. */
		if (tid && tid != xcap_agent_tid() && !xcap_thread_is_gone(tid))
			arrive(tid, XCAP_EVENT_LATE);
	}
	if (tasks)
		closedir(tasks);
}

void xcap_threads_survey(bool for_newcomer)
{
	if (!xcap_pair_listeners(EVENT_THREAD_START) ||
	    !xcap_roster_lock(&xcap_threads, for_newcomer ? XCAP_PATIENCE_MS : 0))
		return;
	/* Listing them takes a descriptor from under the program, so only if need be. */
	if (remove_the_gone(false) + 1 != xcap_threads_count() || for_newcomer)
		find_the_unknown(for_newcomer);
	for (struct xcap_member *member = xcap_threads.members; member; member = member->next) {
		struct xcap_thread_event event =
			event_of(((struct thread *)member)->tid, XCAP_EVENT_LATE);

		xcap_roster_arrive(&xcap_threads, member, &event);
	}
	xcap_roster_unlock(&xcap_threads);
}

void xcap_threads_forked(void)
{
	xcap_roster_forked(&xcap_threads);
	launching = 0;
}
