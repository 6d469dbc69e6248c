// SPDX-License-Identifier: GPL-2.0
/*
 * Descendants that are spawned, run with no environment, exec from a thread, or become daemons.
 *
 * calls: ->main=5 main>reborn=4 main>daemonize=1 daemonize>serve=1 ->replace=1 main>last=1
 */
#include <spawn.h>

#include "hard.h"

#define DONE_FD 3

static char *again[] = { NULL, "again", NULL }, *nothing[] = { NULL };

LEAF(reborn)
LEAF(serve)
LEAF(last)

static CALLED void *replace(void *unused)
{
	execve(again[0], again, nothing);
	abort();
}

static CALLED void daemonize(void)
{
	int done[2];
	char byte;

	CHECK(!pipe(done));
	if (!fork()) {
		if (setsid() < 0 || fork())
			_exit(0);
		dup2(done[1], DONE_FD);
		close_range(0, DONE_FD - 1, 0);
		close_range(DONE_FD + 1, ~0U, 0);
		CHECK(!chdir("/"));
		clearenv();
		serve();
		execve(again[0], again, nothing);
	}
	close(done[1]);
	CHECK(!read(done[0], &byte, 1));
	reap(-1);
}

int main(int argc, char **argv)
{
	pid_t child;

	if (argc > 1) {
		reborn();
		return 0;
	}
	again[0] = argv[0];
	REPEAT(2)
	{
		CHECK(!posix_spawn(&child, argv[0], NULL, NULL, again, turn ? environ : nothing));
		reap(child);
	}
	child = fork();
	if (!child)
		run_thread(replace, NULL, NULL);
	reap(child);
	daemonize();
	last();
	return ok();
}
