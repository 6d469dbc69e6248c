// SPDX-License-Identifier: GPL-2.0
/*
 * The destructors of thread_local objects run after pthread_exit() has left the thread's frames.
 *
 * calls: ->body=2 body>quit=1 *>local::~local=2 local::~local>gone=2
 */
#include "hard.h"

LEAF(gone)

struct local {
	CALLED ~local()
	{
		gone();
		WORK();
	}
};

static CALLED void quit()
{
	pthread_exit(NULL);
}

static CALLED void *body(void *quits)
{
	thread_local local object;

	USE(&object);
	if (quits)
		quit();
	return NULL;
}

int main()
{
	run_thread(body, NULL, NULL);
	run_thread(body, stdout, NULL);
	return ok();
}
