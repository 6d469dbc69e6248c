// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mono/metadata/threads.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugins/mono/classes.h"
#include "plugins/mono/clock.h"
#include "plugins/mono/roots.h"
#include "plugins/mono/shots.h"
#include "plugins/mono/sites.h"
#include "plugins/mono/walk.h"

/* A forced collection may only finish a concurrent one, which leaves garbage. */
#define COLLECTIONS_MAX 4
#define POLL_NS (2 * NSEC_PER_MSEC)
#define NO_WALK "this Mono's collector, Boehm, can't walk its heap; use SGen, as in mono-sgen"

enum order_state {
	ORDER_OPEN,
	ORDER_TAKEN, /* the descriptor is in use, so the agent must wait */
	ORDER_DONE,
};

/* A request, shared by the agent's thread and the one that collects for it. */
struct order {
	u32 state;
	u32 users;
	int fd;
	int err;
};

static const struct options *settings;
static sigset_t program_mask;
static bool runtime_ready;
static __thread struct order *own_order __attribute__((tls_model("initial-exec")));

/* The collector's lock guards these. */
static u64 majors, last_nth;
static bool gathering, due;
static int saving_error;
static char saving_path[PATH_MAX + 64];

static bool can_walk(void)
{
	/* Boehm has one generation. */
	return mono_gc_max_generation() > 0;
}

static void on_runtime_initialized(MonoProfiler *profiler)
{
	store_release(runtime_ready, true);
}

void shots_prepare(MonoProfilerHandle handle, const struct options *options)
{
	settings = options;
	if (!can_walk()) {
		if (options->heap_every || options->allocations)
			options_refuse(NO_WALK);
		return;
	}
	pthread_sigmask(SIG_BLOCK, NULL, &program_mask);
	sigaddset(&program_mask, SIGPIPE);
	mono_profiler_set_runtime_initialized_callback(handle, on_runtime_initialized);
	classes_follow(handle);
	roots_follow(handle);
	if (options->allocations)
		sites_follow(handle);
}

static void put_order(struct order *order)
{
	if (fetch_add(order->users, -1) == 1)
		free(order);
}

static bool take_order(struct order *order)
{
	return compare_swap(order->state, ORDER_OPEN, ORDER_TAKEN);
}

static void finish_order(struct order *order, int err)
{
	order->err = err;
	store_release(order->state, ORDER_DONE);
}

/* Not the agent's thread: Mono may keep a thread for good once it is shutting down. */
static void *collect(void *data)
{
	struct order *order = data;
	MonoThread *thread;

	pthread_setname_np(pthread_self(), "xcap heap shot");
	/* Mono stops its threads with signals. */
	pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
	thread = mono_thread_attach(mono_get_root_domain());
	own_order = order;
	for (int i = 0; i < COLLECTIONS_MAX && load_acquire(order->state) == ORDER_OPEN; i++)
		mono_gc_collect(mono_gc_max_generation());
	own_order = NULL;
	if (take_order(order))
		finish_order(order, -EAGAIN);
	put_order(order);
	mono_thread_detach(thread);
	return NULL;
}

static int await(struct order *order, u32 timeout_ms)
{
	u64 deadline = clock_ns(CLOCK_MONOTONIC) + timeout_ms * NSEC_PER_MSEC;
	bool started = false;
	pthread_t thread;

	while (load_acquire(order->state) != ORDER_DONE) {
		bool ready = load_acquire(runtime_ready);

		if (ready && mono_runtime_is_shutting_down() && take_order(order))
			return -ESHUTDOWN;
		if (timeout_ms && clock_ns(CLOCK_MONOTONIC) > deadline && take_order(order))
			return -ETIMEDOUT;
		if (ready && !started) {
			int err;

			order->users++;
			err = pthread_create(&thread, NULL, collect, order);
			if (err) {
				order->users--;
				return -err;
			}
			pthread_detach(thread);
			started = true;
		}
		nanosleep(&(struct timespec){ .tv_nsec = POLL_NS }, NULL);
	}
	return order->err;
}

static const char *explain(int err)
{
	switch (err) {
	case -EOPNOTSUPP:
		return NO_WALK;
	case -EBADF:
		return "the request brought no descriptor to write the shot to";
	case -ESHUTDOWN:
		return "Mono is shutting down";
	case -EAGAIN:
		return "Mono made no whole major collection; try again";
	default:
		return strerror(-err);
	}
}

static int serve(const struct xcap_request *request)
{
	struct order *order;
	int err;

	if (!can_walk())
		return -EOPNOTSUPP;
	if (request->fd < 0)
		return -EBADF;
	order = malloc(sizeof(*order));
	if (!order)
		return -ENOMEM;
	*order = (struct order){ .users = 1, .fd = request->fd };
	err = await(order, request->timeout_ms);
	put_order(order);
	return err;
}

int shots_request(void *state, const struct xcap_request *request)
{
	int err = serve(request);

	if (err)
		snprintf(request->message, XCAP_PLUGIN_MESSAGE_MAX, "%s", explain(err));
	return err;
}

static bool is_nth(u64 major)
{
	return settings->heap_every && major % settings->heap_every == 0;
}

/* One pause may finish a concurrent collection, and then make a whole one. */
void shots_major_begins(bool whole)
{
	gathering |= own_order ? whole : is_nth(majors + 1);
	if (gathering)
		roots_gather();
}

void shots_major_ends(void)
{
	if (!own_order && is_nth(++majors))
		last_nth = majors;
	due = gathering;
}

bool shots_due(void)
{
	return due;
}

/* Under another name at first, so that whoever watches the folder finds only whole shots. */
static int save(u64 stopped_at_ns)
{
	static char partial[sizeof(saving_path) + 8];
	int err, fd;

	snprintf(saving_path, sizeof(saving_path), "%s/heap-%d-%llu.bin", settings->heap_dir,
		 getpid(), last_nth);
	snprintf(partial, sizeof(partial), "%s.part", saving_path);
	fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		return -errno;
	err = walk_heap(fd, stopped_at_ns);
	if (close(fd) && !err)
		err = -errno;
	if (!err && rename(partial, saving_path))
		err = -errno;
	if (err)
		unlink(partial);
	return err;
}

void shots_take(u64 stopped_at_ns)
{
	if (!own_order)
		saving_error = save(stopped_at_ns);
	else if (take_order(own_order))
		finish_order(own_order, walk_heap(own_order->fd, stopped_at_ns));
}

void shots_pause_ends(void)
{
	if (gathering)
		roots_forget();
	if (saving_error)
		dprintf(STDERR_FILENO, "xcap: can't save %s: %s\n", saving_path,
			explain(saving_error));
	gathering = false;
	due = false;
	saving_error = 0;
}
