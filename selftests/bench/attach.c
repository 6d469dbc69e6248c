// SPDX-License-Identifier: GPL-2.0
/*
 * Both ends of an attach. As a plug-in, it notes the time of its first callback. As a
 * program, `attach PLUGIN` prints how many ms that took in a busy child, and the detach.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <xcap/plugin.h>
#include <xcap/xcap.h>

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#ifdef PLUGIN
static _Atomic double first;

static void on_enter(void *state, const struct xcap_function_event *event)
{
	if (!first)
		first = now_ms();
}

static int on_request(void *state, const struct xcap_request *request)
{
	snprintf(request->message, XCAP_PLUGIN_MESSAGE_MAX, "%f", first);
	return first != 0;
}

const struct xcap_plugin xcap_plugin = {
	.size = sizeof(xcap_plugin),
	.abi = XCAP_PLUGIN_ABI,
	.name = "first",
	.events = XCAP_ON_FUNCTION_ENTER,
	.request = on_request,
	.function_enter = on_enter,
};
#else
#include <stdlib.h>

#define CHILD_SECONDS 30

static __attribute__((noinline)) void empty(void)
{
	__asm__ volatile("");
}

static pid_t start_busy_child(void)
{
	int ready[2];
	pid_t child = pipe(ready) ? -1 : fork();

	if (!child) {
		alarm(CHILD_SECONDS);
		xcap_agent_start();
		close(ready[1]);
		for (;;)
			empty();
	}
	if (child < 0 || close(ready[1]) || read(ready[0], &child, 1))
		err(1, "no child");
	return child;
}

int main(int argc, char **argv)
{
	struct xcap_attach_opts opts = { sizeof(opts) };
	pid_t child = start_busy_child();
	double began = now_ms();
	int failed = xcap_attach(child, argv[1], &opts);

	while (!failed && !opts.result)
		failed = xcap_send_request(child, "first", -1, &opts);
	printf("%f ", strtod(opts.message, NULL) - began);
	began = now_ms();
	failed = failed ?: xcap_detach(child, "first", &opts);
	printf("%f\n", now_ms() - began);
	kill(child, SIGKILL);
	wait(NULL);
	if (failed)
		errx(1, "%s", opts.message);
	return 0;
}
#endif
