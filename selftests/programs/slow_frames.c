// SPDX-License-Identifier: GPL-2.0
/* Frames of 1 ms, with every tenth slow for a reason that needs a real kernel. For the guest. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))
#define PLAIN static __attribute__((no_instrument_function))
#define no_tail_call() __asm__ volatile("")

#define SLOW_US 200000L
#define PACKETS 2000

enum {
	PREEMPTED = 10,
	BLOCKED = 20,
	WORK = 30,
	TASKLET = 40,
	IRQ = 50,
	FLOOD = 60,
	BOTH = 70,
	END
};

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static sem_t refill_wanted, refill_begun;
static int to_rival[2], frame_number;
static long refill_us;

PLAIN void check(int failed, const char *what)
{
	if (failed) {
		perror(what);
		exit(1);
	}
}

PLAIN long now_us(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

PLAIN void burn(long us)
{
	for (long end = now_us(CLOCK_THREAD_CPUTIME_ID) + us;
	     now_us(CLOCK_THREAD_CPUTIME_ID) < end;)
		;
}

/* A process of its own, which takes the CPU the moment that it is woken. */
PLAIN void start_rival(void)
{
	char byte;

	check(pipe(to_rival), "pipe");
	if (fork())
		return;
	close(to_rival[1]);
	prctl(PR_SET_NAME, "rival");
	check(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), "SCHED_FIFO");
	while (read(to_rival[0], &byte, 1) == 1)
		burn(SLOW_US);
	_exit(0);
}

PLAIN void poke(const char *path)
{
	int fd = open(path, O_WRONLY);

	check(fd < 0 || dprintf(fd, "%ld", SLOW_US) < 0, path);
	close(fd);
}

/* The loopback receives each packet in a softirq, on top of its sender. */
PLAIN void flood(void)
{
	struct sockaddr_in self = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(self);

	check(bind(fd, (void *)&self, size) || getsockname(fd, (void *)&self, &size) ||
		      connect(fd, (void *)&self, size),
	      "loopback");
	for (int i = 0; i < PACKETS; i++)
		check(send(fd, "", 1, 0) != 1, "send");
	close(fd);
}

PROBED void refill(void)
{
	pthread_mutex_lock(&cache);
	sem_post(&refill_begun);
	usleep(refill_us);
	pthread_mutex_unlock(&cache);
	no_tail_call();
}

PROBED void *refiller(void *unused)
{
	prctl(PR_SET_NAME, "refiller");
	while (!sem_wait(&refill_wanted))
		refill();
	return NULL;
}

PROBED void input(void)
{
	if (frame_number == PREEMPTED)
		check(write(to_rival[1], "", 1) != 1, "write");
	else if (frame_number == TASKLET)
		poke("/sys/kernel/debug/xcap_test/tasklet");
	else if (frame_number == IRQ)
		poke("/sys/kernel/debug/xcap_test/irq");
	else if (frame_number == FLOOD)
		flood();
	no_tail_call();
}

PROBED void lookup(void)
{
	pthread_mutex_lock(&cache);
	pthread_mutex_unlock(&cache);
	no_tail_call();
}

PROBED void sprite(void)
{
	burn(250);
	no_tail_call();
}

PROBED void frame(void)
{
	long began = now_us(CLOCK_MONOTONIC);

	input();
	for (int i = frame_number == WORK || frame_number == BOTH ? 800 : 4; i; i--)
		sprite();
	if (frame_number == BLOCKED || frame_number == BOTH) {
		/* As long as the work took, however slow the machine is. */
		refill_us = frame_number == BOTH ? now_us(CLOCK_MONOTONIC) - began : SLOW_US;
		sem_post(&refill_wanted);
		sem_wait(&refill_begun);
	}
	lookup();
	no_tail_call();
}

int main(void)
{
	pthread_t thread;
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	check(sched_setaffinity(0, sizeof(first), &first), "sched_setaffinity");
	start_rival();
	sem_init(&refill_wanted, 0, 0);
	sem_init(&refill_begun, 0, 0);
	pthread_create(&thread, NULL, refiller, NULL);
	for (; frame_number < END; frame_number++)
		frame();
	close(to_rival[1]);
	wait(NULL);
	return 0;
}
