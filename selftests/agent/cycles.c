// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: cycles PLUGIN N. Attaches and detaches sentry.c N times under busy threads,
 * and prints how many of those times it had an event.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xcap/xcap.h>

#define WORKERS 3
#define BURST 20

static atomic_bool done;

static __attribute__((noinline)) void *step(void *unused)
{
	void *volatile block = malloc(64);

	free(block);
	return NULL;
}

static void *work(void *spawns)
{
	while (!done) {
		pthread_t thread;

		for (int i = 0; i < BURST; i++)
			step(NULL);
		xcap_comment(0, "busy");
		if (spawns && !pthread_create(&thread, NULL, step, NULL))
			pthread_join(thread, NULL);
		usleep(spawns ? 2000 : 200);
	}
	return NULL;
}

/* Every other time, the plug-in detaches itself and races with us. */
static bool cycle(const char *plugin, bool by_itself)
{
	struct xcap_attach_opts opts = { sizeof(opts), "quit", by_itself ? 4 : 0, 60000 };
	bool heard = false;
	int result;

	if (xcap_attach(getpid(), plugin, &opts))
		errx(1, "attach: %s", opts.message);
	while (!heard && !xcap_send_request(getpid(), "sentry", -1, &opts))
		heard = opts.result || usleep(100);
	result = xcap_detach(getpid(), "sentry", &opts);
	if (result && !(by_itself && result == -ENOENT))
		errx(1, "detach: %s", opts.message);
	if (dlopen(plugin, RTLD_NOW | RTLD_NOLOAD))
		errx(1, "it is still loaded");
	return heard || by_itself;
}

int main(int argc, char **argv)
{
	long cycles = strtol(argv[2], NULL, 10), heard = 0;
	pthread_t workers[WORKERS];

	if (xcap_agent_start())
		errx(1, "no agent");
	for (long i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, work, i ? NULL : &done);
	for (long i = 0; i < cycles; i++)
		heard += cycle(argv[1], i % 2);
	done = true;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("%ld\n", heard);
	return 0;
}
