// SPDX-License-Identifier: MIT
/*
 * The agent's thread holds the lock except while it sleeps. Other threads take it
 * to add a plug-in, to fork and to exit, and never wait for it for long. Events
 * are delivered without it.
 */
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/descriptor.h"
#include "agent/endpoint.h"
#include "agent/hooks.h"
#include "agent/idle.h"
#include "agent/plugins.h"
#include "agent/self.h"
#include "agent/server.h"
#include "agent/threads.h"
#include "client/protocol.h"
#include "control/clock.h"
#include "control/sys.h"
#include "probe/listener.h"

/* Nothing wakes the thread when its socket is closed, or when the program's last thread ends. */
#define CHECK_MS 200
#define REGISTER_WAIT_MS 5000
#define STARVED_MS 10

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct xcap_descriptor bell, ear;
static int agent_tid;
static bool running;
static int forking_tid; /* holds the lock for fork() */

bool xcap_mutex_lock_within(pthread_mutex_t *mutex, u32 wait_ms)
{
	struct timespec deadline;
	u64 ns;

	if (wait_ms == XCAP_WAIT_FOREVER)
		return !pthread_mutex_lock(mutex);
	if (!wait_ms)
		return !pthread_mutex_trylock(mutex);
	clock_gettime(CLOCK_REALTIME, &deadline);
	ns = deadline.tv_nsec + wait_ms * NSEC_PER_MSEC;
	deadline.tv_sec += (time_t)(ns / NSEC_PER_SEC);
	deadline.tv_nsec = (long)(ns % NSEC_PER_SEC);
	return !pthread_mutex_timedlock(mutex, &deadline);
}

int xcap_agent_tid(void)
{
	return load_acquire(agent_tid);
}

void xcap_agent_wake(void)
{
	int fd = xcap_descriptor_get(&bell);

	if (fd >= 0)
		xcap_sys(SYS_sendto, fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void close_bell(void)
{
	xcap_descriptor_close(&bell);
	xcap_descriptor_close(&ear);
}

/* Returns what to wait on for the bell, having silenced it. */
static int reset_bell(void)
{
	int fd = xcap_descriptor_get(&ear), ends[2];
	char rings[256];

	if (fd >= 0 && xcap_descriptor_get(&bell) >= 0) {
		recv(fd, rings, sizeof(rings), MSG_DONTWAIT);
		return fd;
	}
	if (!xcap_descriptor_may_renew(&ear))
		return -1;
	close_bell();
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -1;
	xcap_descriptor_adopt(&bell, ends[0]);
	xcap_descriptor_adopt(&ear, ends[1]);
	return ear.fd;
}

/* The first thread stays listed after pthread_exit(), but has no working folder any more. */
static bool is_last_thread(void)
{
	char byte;

	return xcap_threads_count() == 2 && readlink("/proc/self/cwd", &byte, 1) < 0 &&
	       errno == ENOENT;
}

static void work_and_sleep(void)
{
	struct pollfd fds[2 + XCAP_CLIENTS_MAX] = { { .events = POLLIN }, { .events = POLLIN } };
	u32 sleep_ms = CHECK_MS;
	int count;

	pthread_mutex_lock(&lock);
	fds[0].fd = reset_bell();
	fds[1].fd = xcap_endpoint_get();
	/* With no descriptor to spare for it, a waiting client would keep the thread awake. */
	if (!xcap_server_serve(fds[1].fd)) {
		fds[1].fd = -1;
		sleep_ms = STARVED_MS;
	}
	sleep_ms = min(sleep_ms, xcap_plugins_tend());
	sleep_ms = min(sleep_ms, xcap_server_settle());
	sleep_ms = min(sleep_ms, xcap_idle_tend());
	count = 2 + xcap_server_watch(fds + 2);
	pthread_mutex_unlock(&lock);
	poll(fds, count, (int)sleep_ms);
}

static void *run_agent(void *unused)
{
	xcap_self.muted++;
	prctl(PR_SET_NAME, XCAP_AGENT_THREAD);
	store_release(agent_tid, gettid());
	xcap_sys(SYS_futex, &agent_tid, FUTEX_WAKE_PRIVATE, 1);
	do {
		work_and_sleep();
	} while (!is_last_thread());
	/* As the last thread to return, it calls exit(0) in the program's stead. */
	xcap_self.muted--;
	return NULL;
}

/* All that opens a descriptor is done before the program goes on, so that it gets its numbers. */
static int start_thread(void)
{
	int err = xcap_endpoint_get();
	sigset_t all, old;
	pthread_t thread;

	if (err < 0)
		return err;
	reset_bell();
	xcap_idle_begin();
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = -pthread_create(&thread, NULL, run_agent, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err) {
		xcap_endpoint_unlink();
		xcap_endpoint_forget();
		close_bell();
		return err;
	}
	pthread_detach(thread);
	while (!xcap_agent_tid())
		xcap_sys(SYS_futex, &agent_tid, FUTEX_WAIT_PRIVATE, 0, NULL);
	running = true;
	return 0;
}

static void before_fork(void)
{
	if (xcap_mutex_lock_within(&lock, XCAP_PATIENCE_MS))
		WRITE_ONCE(forking_tid, gettid());
}

static void after_fork_in_parent(void)
{
	if (compare_swap(forking_tid, gettid(), 0))
		pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
	/* What a plug-in forks is its own affair, and gets no agent. */
	bool restart = running && !xcap_self.muted;
	int saved_errno = errno;

	lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	forking_tid = 0;
	agent_tid = 0;
	running = false;
	xcap_self.muted++;
	xcap_marks_forked();
	xcap_server_forget();
	xcap_endpoint_forget();
	close_bell();
	pthread_mutex_lock(&lock);
	xcap_plugins_forked();
	if (restart)
		start_thread();
	xcap_threads_survey(true);
	pthread_mutex_unlock(&lock);
	xcap_self.muted--;
	errno = saved_errno;
}

static int start(void)
{
	static bool initialized;
	int err;

	if (running)
		return 0;
	if (initialized)
		return start_thread();
	initialized = true;
	xcap_clock_use_vdso((const void *)getauxval(AT_SYSINFO_EHDR));
	xcap_marks_init();
	xcap_hooks_init();
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	err = start_thread();
	xcap_startup_load();
	return err;
}

int xcap_private_agent(const struct xcap_plugin *plugin, const void *data, size_t size)
{
	struct xcap_request request = {
		.size = sizeof(request), .data = data ?: "", .data_size = size, .fd = -1
	};
	int err;

	if (!xcap_mutex_lock_within(&lock, REGISTER_WAIT_MS))
		return -ETIMEDOUT;
	xcap_self.muted++;
	err = start();
	if (!err && plugin)
		err = xcap_plugins_add(plugin, NULL, &request, &(struct xcap_outcome){ 0 });
	xcap_self.muted--;
	pthread_mutex_unlock(&lock);
	return err;
}

/* The lock is kept, which stops the agent's thread. */
static __attribute__((destructor)) void at_exit(void)
{
	if (getpid() != xcap_agent_pid)
		return;
	xcap_self.muted++;
	if (xcap_mutex_lock_within(&lock, XCAP_PATIENCE_MS))
		xcap_plugins_exit();
	xcap_endpoint_unlink();
	xcap_self.muted--;
}

/* Shells end this way, and so do most children of fork(). */
HOOK(0, void, _exit, int status)
{
	xcap_endpoint_unlink();
	REAL(_exit)(status);
}
