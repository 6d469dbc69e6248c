// SPDX-License-Identifier: GPL-2.0
/*
 * Coroutines that move between threads, some of which end meanwhile. The time that one lies
 * suspended is not its own, though neither side makes a call before it sleeps.
 *
 * flags:
 * flags: -DFIBER
 * flags: -DWRAPPED
 * calls: ->task=4 task>stage=404 stage>progress=400 ->worker=3 worker>served=404
 * calls: ->sleeper=1 ->driver=2
 * unfinished: worker=0 driver=0 task=4 stage=4
 */
#include "coroutine.h"

#define TASKS 4
#define SIZE (32 << 10)
#define NAP_US 10000

static struct job {
	struct coroutine self, *back;
	pthread_mutex_t lock;
} jobs[TASKS + 1], *const napping = &jobs[TASKS];
static char stacks[TASKS + 1][SIZE];
static long awake;

LEAF(progress)
LEAF(served)

static CALLED void stage(struct job *job)
{
	transfer(&job->self, job->back);
	progress();
	WORK();
}

static CALLED void task(void)
{
	struct job *job = &jobs[((char *)__builtin_frame_address(0) - stacks[0]) / SIZE];

	for (;;)
		stage(job);
}

static CALLED void *worker(void *rounds)
{
	struct coroutine own = { 0 };

	REPEAT((long)rounds * TASKS)
	{
		struct job *job = &jobs[turn % TASKS];

		pthread_mutex_lock(&job->lock);
		job->back = &own;
		transfer(&own, &job->self);
		pthread_mutex_unlock(&job->lock);
		served();
		sched_yield();
	}
	return NULL;
}

static CALLED void sleeper(void)
{
	for (;;) {
		usleep(NAP_US);
		transfer(&napping->self, napping->back);
	}
}

static CALLED void *driver(void *unused)
{
	struct coroutine own = { 0 };
	long start = now_ns();

	napping->back = &own;
	transfer(&own, &napping->self);
	awake += now_ns() - start;
	usleep(3 * NAP_US);
	return NULL;
}

int main(void)
{
	pthread_t threads[2];

	for (int i = 0; i <= TASKS; i++)
		create(&jobs[i].self, i < TASKS ? task : sleeper, stacks[i], SIZE);
	run_thread(worker, (void *)1, NULL);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, worker, (void *)50);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);

	REPEAT(2)
	run_thread(driver, NULL, NULL);
	dprintf(1, "least: sleeper=%d driver=%d\nmost: sleeper=%ld\n", 2000 * NAP_US, 6000 * NAP_US,
		awake);
	return ok();
}
