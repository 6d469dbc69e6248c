// SPDX-License-Identifier: GPL-2.0
/*
 * Threads that are cancelled or call pthread_exit(), with cleanup handlers and key destructors.
 *
 * flags:
 * flags: -fexceptions
 * calls: ->body=6 body>inner=6 inner>stop=6 body>cleanup=6 ->forget=6 forget>forgotten=6
 * calls: main>last=1
 * unfinished: body=6 inner=6 stop=6 cleanup=0 forget=0
 */
#include <semaphore.h>

#include "hard.h"

enum ending {
	EXITS,
	CANCELLED,
	CANCELLED_ANYWHERE
};

static pthread_key_t key;
static sem_t ready;

LEAF(forgotten)
LEAF(last)

static CALLED void forget(void *value)
{
	forgotten();
	WORK();
}

static CALLED void cleanup(void *value)
{
	USE(value);
}

static CALLED void stop(long ending)
{
	sem_post(&ready);
	if (ending == EXITS)
		pthread_exit(NULL);
	if (ending == CANCELLED_ANYWHERE)
		pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	while (ending == CANCELLED)
		pause();
	while (ending == CANCELLED_ANYWHERE)
		sched_yield();
}

static CALLED void inner(long ending)
{
	stop(ending);
	WORK();
}

static CALLED void *body(void *ending)
{
	pthread_setspecific(key, &key);
	pthread_cleanup_push(cleanup, NULL);
	inner((long)ending);
	pthread_cleanup_pop(0);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	sem_init(&ready, 0, 0);
	pthread_key_create(&key, forget);
	for (long i = 0; i < 6; i++) {
		CHECK(!pthread_create(&thread, NULL, body, (void *)(i % 3)));
		sem_wait(&ready);
		if (i % 3 != EXITS)
			pthread_cancel(thread);
		pthread_join(thread, NULL);
	}
	last();
	return ok();
}
