// SPDX-License-Identifier: GPL-2.0
/* A plug-in that lingers in its callbacks, and aborts if one overlaps or follows its detach(). */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>
#include <xcap/plugin.h>

#define LINGER_EVERY 8

/* ThreadSanitizer frees memory on a new thread before it lets instrumented code run there. */
#ifdef __SANITIZE_THREAD__
#define FOLLOWS_MEMORY false
#else
#define FOLLOWS_MEMORY true
#endif

struct sentry {
	const struct xcap_host *host;
	bool quits;
	long plain; /* read by all with no ordering but the agent's, for ThreadSanitizer to judge */
	atomic_long events;
};

static atomic_int inside;
static atomic_bool attached;

static long add(atomic_long *events)
{
	return atomic_fetch_add_explicit(events, 1, memory_order_relaxed);
}

static void visit(void *state)
{
	struct sentry *self = state;

	atomic_fetch_add_explicit(&inside, 1, memory_order_relaxed);
	if (add(&self->events) % LINGER_EVERY == 0)
		usleep(100);
	if (!atomic_load_explicit(&attached, memory_order_relaxed) || self->plain != 1)
		abort();
	atomic_fetch_sub_explicit(&inside, 1, memory_order_relaxed);
}

static void on_call(void *state, const struct xcap_function_event *event)
{
	struct sentry *self = state;

	visit(state);
	if (self->quits)
		self->host->detach(self->host);
}

static void on_memory(void *state, const struct xcap_memory_event *event)
{
	visit(state);
}

static void on_thread_exit(void *state, const struct xcap_thread_event *event)
{
	visit(state);
}

static void on_comment(void *state, const struct xcap_comment_event *event)
{
	visit(state);
}

static int on_attach(const struct xcap_host *host, const struct xcap_request *request, void **state)
{
	struct sentry *self = malloc(sizeof(*self));

	*self = (struct sentry){ host, request->data_size, 1 };
	*state = self;
	attached = true;
	return 0;
}

static int on_request(void *state, const struct xcap_request *request)
{
	struct sentry *self = state;

	return atomic_load_explicit(&self->events, memory_order_relaxed) > 0;
}

static void on_detach(void *state, enum xcap_detach_reason reason)
{
	attached = false;
	if (atomic_load_explicit(&inside, memory_order_relaxed))
		abort();
	free(state);
}

const struct xcap_plugin xcap_plugin = {
	.size = sizeof(xcap_plugin),
	.abi = XCAP_PLUGIN_ABI,
	.name = "sentry",
	.events = XCAP_ON_FUNCTION_ENTER | XCAP_ON_FUNCTION_EXIT | XCAP_ON_ALLOCATION |
		  XCAP_ON_DEALLOCATION | XCAP_ON_THREAD_EXIT | XCAP_ON_COMMENT,
	.attach = on_attach,
	.detach = on_detach,
	.request = on_request,
	.thread_exit = on_thread_exit,
	.function_enter = on_call,
	.function_exit = on_call,
	.allocation = FOLLOWS_MEMORY ? on_memory : NULL,
	.deallocation = FOLLOWS_MEMORY ? on_memory : NULL,
	.comment = on_comment,
};
