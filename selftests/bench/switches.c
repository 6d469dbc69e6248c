// SPDX-License-Identifier: GPL-2.0
/* Two processes on one CPU yield to each other. Prints the time of a switch, in ns. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define YIELDS 10000

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nivcsw + usage.ru_nvcsw;
}

static double time_a_switch(void)
{
	long before = switches();
	double began = now_ns();

	for (int i = 0; i < YIELDS; i++)
		sched_yield();
	return (now_ns() - began) / (2 * (switches() - before));
}

int main(void)
{
	/* Under this policy every yield is a switch. */
	const struct sched_param priority = { .sched_priority = 1 };
	cpu_set_t one;
	pid_t child;

	CPU_ZERO(&one);
	CPU_SET(1, &one);
	if (sched_setaffinity(0, sizeof(one), &one) ||
	    sched_setscheduler(0, SCHED_FIFO, &priority) || (child = fork()) < 0) {
		perror("switches");
		return 1;
	}
	if (!child) {
		for (;;)
			sched_yield();
	}
	/* The first round lets the emulator translate the code. */
	time_a_switch();
	printf("%.0f\n", time_a_switch());
	kill(child, SIGKILL);
	wait(NULL);
	return 0;
}
