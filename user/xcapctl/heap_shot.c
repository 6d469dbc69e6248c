// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/client.h"
#include "heap/finish.h"
#include "xcapctl/heap.h"
#include "xcapctl/live.h"
#include "xcapctl/output.h"

#define DEFAULT_TIMEOUT_MS 120000

static const char help[] =
	"Usage: xcapctl heap shot PID -o FILE [OPTIONS]\n"
	"\n"
	"Saves the map of a running process's live objects and the references between\n"
	"them. The process needs the heap plug-in, or the Mono module. It stands still\n"
	"for a moment, and runs on. FILE is written only if the shot is whole.\n"
	"\n"
	"  -o, --output FILE   - is standard output; an existing file is kept as FILE.old\n"
	"  --timeout TIME      how long to wait for the process (120 s)\n"
	"  --debug-dir DIR     look there too for the symbols of stripped files\n"
	"\n"
	"Example:\n"
	"  xcapctl run --plugin heap -- ./server &\n"
	"  xcapctl heap shot $! -o server.heap\n";

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "timeout", required_argument, NULL, OPTION_WAIT },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ NULL },
};

/* The first that is loaded takes the shot. In Mono, the managed heap is the one of interest. */
static const char *const takers[] = { "mono", "heap" };

struct request {
	int pid;
	const char *plugin;
	int ends[2]; /* ours and the process's */
	struct xcap_attach_opts opts;
	int err;
};

static int explain(const struct request *request, int err)
{
	int pid = request->pid;

	switch (err) {
	case -ESRCH:
		return cli_fail("there is no process %d; `xcapctl ps` lists those with an agent",
				pid);
	case -ECONNREFUSED:
		return cli_fail("process %d has no agent; start it with `xcapctl run --plugin heap "
				"-- COMMAND`, or `mono --profile=xcap`",
				pid);
	case -EPERM:
		return cli_fail("not permitted: process %d answers only its own user and root",
				pid);
	case -ENOENT:
		return cli_fail(
			"process %d does not follow its heap; run `xcapctl attach %d heap`, "
			"which knows the objects from then on, or start it with "
			"`xcapctl run --plugin heap -- COMMAND`",
			pid, pid);
	case -ETIMEDOUT:
		return cli_fail("process %d has not sent its shot in time; if it is not stopped, "
				"give a longer --timeout",
				pid);
	default:
		return cli_fail("process %d took no shot: %s", pid,
				*request->opts.message ? request->opts.message : strerror(-err));
	}
}

static int choose_plugin(struct request *request)
{
	struct xcap_plugin_list list;
	int err = xcap_client_list(request->pid, request->opts.timeout_ms, &list);

	for (size_t i = 0; !err && i < ARRAY_SIZE(takers); i++) {
		for (u32 j = 0; j < list.count; j++) {
			request->plugin = takers[i];
			if (!strcmp(list.plugins[j].name, takers[i]) &&
			    !(list.plugins[j].flags & XCAP_LISTED_SILENT))
				return 0;
		}
	}
	return err ?: -ENOENT;
}

/* The kernel's word on who serves the socket, as the shot names files for us to open. */
static int find_owner(int pid, struct xcap_owner *owner)
{
	int err, agent = xcap_client_connect(pid);
	struct ucred peer = { 0 };

	if (agent < 0)
		return agent;
	err = getsockopt(agent, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	*owner = (struct xcap_owner){ pid, peer.uid, peer.gid };
	close(agent);
	return err ? -EPERM : 0;
}

/* On a thread of its own, since the answer comes only once the shot has been read. */
static void *ask(void *context)
{
	struct request *request = context;

	request->err =
		xcap_send_request(request->pid, request->plugin, request->ends[1], &request->opts);
	/* Ends the reading, also if a child of the program has inherited its end. */
	shutdown(request->ends[1], SHUT_WR);
	return NULL;
}

static int receive(struct request *request, struct xcap_heap_finishing *finishing)
{
	struct xcap_error error;
	pthread_t asker;
	int err;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, request->ends))
		return cli_fail("can't make a socket: %s", strerror(errno));
	/* So that the process gives up on us if we stall. */
	fcntl(request->ends[1], F_SETFL, O_NONBLOCK);
	err = pthread_create(&asker, NULL, ask, request);
	if (err)
		return cli_fail("can't start a thread: %s", strerror(err));
	finishing->from = request->ends[0];
	err = xcap_heap_finish(finishing, &error);
	close(request->ends[0]);
	pthread_join(asker, NULL);
	close(request->ends[1]);

	/* A shot that is whole is good, even if the process has exited before it could answer. */
	if (!err)
		return EXIT_SUCCESS;
	return request->err ? explain(request, request->err) : cli_fail("%s", error.text);
}

static void summarize(const char *name, const struct xcap_heap_finishing *shot)
{
	u32 flags = shot->flags | shot->outcome.flags;

	cli_say("%s: %s object%s, %s%s%s", name, count_text(shot->objects), plural(shot->objects),
		size_text(shot->bytes),
		shot->outcome.pause_ns ? "; the process stood still for " : "",
		shot->outcome.pause_ns ? duration_text(shot->outcome.pause_ns) : "");
	if (flags & XCAP_HEAP_LATE)
		cli_say("the plug-in was attached late: older objects are unknown, and what only "
			"they hold looks unreachable");
	else if (!shot->objects)
		cli_say("if you expected some: an allocator that is linked into the executable is "
			"not followed, so link it as a shared library");
	if (flags & XCAP_HEAP_ROOTS_MISSING)
		cli_say("not all roots could be read, such as the registers of a thread that was "
			"left asleep: what only they hold looks unreachable");
	if (shot->outcome.missed)
		cli_say("%s allocation%s could not be followed", count_text(shot->outcome.missed),
			plural(shot->outcome.missed));
}

static int take(struct request *request, const char *path, struct xcap_heap_finishing *finishing)
{
	int status, err = find_owner(request->pid, &finishing->owner) ?: choose_plugin(request);
	struct output output;

	if (err)
		return explain(request, err);
	if (output_open(&output, path))
		return EXIT_FAILURE;
	finishing->to = output.fd;
	if (isatty(output.fd))
		status = cli_fail("a shot is not for a terminal; use -o FILE");
	else
		status = receive(request, finishing) ?: output_commit(&output);
	err = output_close(&output);
	if (err && !status) {
		output_explain(&output, err, "take the shot again");
		return EXIT_FAILURE;
	}
	if (!status)
		summarize(output.name, finishing);
	return status;
}

static int run(int argc, char **argv)
{
	struct request request = { .opts = { .size = sizeof(request.opts),
					     .timeout_ms = DEFAULT_TIMEOUT_MS } };
	struct xcap_heap_finishing finishing = { 0 };
	const char *path = NULL;
	int option, status;

	while ((option = cli_next_option(argc, argv)) != -1) {
		if (option == 'o') {
			path = optarg;
		} else if (option == OPTION_WAIT) {
			request.opts.timeout_ms = cli_timeout_ms(optarg);
		} else {
			*xcap_array_add(&finishing.debug_dirs) = cli_folder("--debug-dir", optarg);
		}
	}
	cli_limit_operands(argc, argv, 1);
	if (optind == argc)
		cli_usage_error("heap shot needs a pid; `xcapctl ps` lists them");
	request.pid = (int)cli_number("the pid", argv[optind], 1, INT32_MAX);
	if (!path)
		cli_usage_error("heap shot needs -o FILE");
	status = take(&request, path, &finishing);
	xcap_array_free(&finishing.debug_dirs);
	return status;
}

const struct command command_heap_shot = {
	.name = "heap shot",
	.help = help,
	.options = options,
	.short_options = "o:",
	.run = run,
};
