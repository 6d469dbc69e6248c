// SPDX-License-Identifier: MIT
/* A game loop of 200 frames. Three are slow, each for a different reason. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>
#include <xcap/xcap.h>

/* Real functions are large enough not to be inlined, and do not end in a tail call. */
#define FUNCTION static __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define HELPER static inline __attribute__((always_inline, no_instrument_function))

static pthread_mutex_t textures = PTHREAD_MUTEX_INITIALIZER;
static sem_t save_wanted, load_wanted, load_begun;
static atomic_bool saving;

HELPER long cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

HELPER void compute(long us)
{
	for (long end = cpu_us() + us; cpu_us() < end;)
		;
}

FUNCTION void *autosave(void *unused)
{
	pthread_setname_np(pthread_self(), "autosave");
	sem_wait(&save_wanted);
	compute(40000);
	saving = 0;
	return NULL;
}

FUNCTION void load_texture(void)
{
	pthread_mutex_lock(&textures);
	sem_post(&load_begun);
	usleep(60000);
	pthread_mutex_unlock(&textures);
}

FUNCTION void *streamer(void *unused)
{
	pthread_setname_np(pthread_self(), "streamer");
	sem_wait(&load_wanted);
	load_texture();
	return NULL;
}

FUNCTION void simulate(void)
{
	compute(1000);
	while (saving)
		sched_yield();
}

FUNCTION void find_path(void)
{
	compute(50);
}

FUNCTION void move_enemies(int enemies)
{
	while (enemies--)
		find_path();
}

FUNCTION void draw(void)
{
	pthread_mutex_lock(&textures);
	compute(1500);
	pthread_mutex_unlock(&textures);
}

FUNCTION void frame(int number)
{
	if (number == 40) {
		saving = 1;
		sem_post(&save_wanted);
	}
	simulate();
	move_enemies(number == 160 ? 1000 : 10);
	draw();
}

int main(void)
{
	pthread_t saver, loader;
	cpu_set_t one_cpu;

	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	sem_init(&save_wanted, 0, 0);
	sem_init(&load_wanted, 0, 0);
	sem_init(&load_begun, 0, 0);
	pthread_create(&saver, NULL, autosave, NULL);
	pthread_create(&loader, NULL, streamer, NULL);

	for (int number = 0; number < 200; number++) {
		if (number == 100) {
			xcap_comment(0, "entering the cave");
			sem_post(&load_wanted);
			sem_wait(&load_begun);
		}
		frame(number);
	}
	pthread_join(saver, NULL);
	pthread_join(loader, NULL);
	return 0;
}
