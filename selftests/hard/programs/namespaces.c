// SPDX-License-Identifier: GPL-2.0
/*
 * Descendants in nested pid namespaces, where several are pid 1, and one that gives up root.
 *
 * needs: root
 * calls: main>contain=2 contain>contain=2 contain>as_init=4 ->main=3 main>reborn=2
 * calls: main>demote=1 demote>demoted=2 main>last=1
 */
#include <sched.h>

#include "hard.h"

#define NOBODY 65534

LEAF(as_init)
LEAF(reborn)
LEAF(demoted)
LEAF(last)

static CALLED void contain(char *self, int depth, char **environment)
{
	pid_t child = fork();

	if (child) {
		reap(child);
		return;
	}
	CHECK(!unshare(CLONE_NEWPID));
	child = fork();
	if (child) {
		reap(child);
		_exit(0);
	}
	CHECK(getpid() == 1);
	as_init();
	if (depth)
		contain(self, depth - 1, environment);
	else
		execle(self, self, "again", NULL, environment);
	_exit(!depth);
}

static CALLED void demote(void)
{
	if (!fork()) {
		CHECK(!chroot("/proc/self/fdinfo") && !setgid(NOBODY) && !setuid(NOBODY));
		demoted();
		if (fork())
			reap(-1);
		else
			demoted();
		_exit(0);
	}
	reap(-1);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		reborn();
		return 0;
	}
	contain(argv[0], 1, environ);
	contain(argv[0], 1, (char *[]){ NULL });
	demote();
	last();
	return ok();
}
