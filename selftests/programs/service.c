// SPDX-License-Identifier: GPL-2.0
/*
 * A server for `xcapctl watch`, which does what the lines of its input say. It prints its pid when
 * it is ready, and again after each line.
 *
 *	quick N		N calls of handle() that do almost nothing
 *	paced N		N calls that each take 200 us, a millisecond apart
 *	sleep MS	a call that sleeps in read_disk()
 *	spin MS		a call that runs in parse()
 *	match MS	a call that calls match_letter() very often
 *	tail MS		a call of remove_key(), which jumps to the hot remove_keys()
 *	span MS		a span called "request" that sleeps
 *	hang		a call on another thread that never returns
 *	aside MS	a call on another thread that sleeps
 *	crash		a call that aborts
 *	abort, exit	the same outside any call, and exit() inside one
 *	worker		from here on a child serves the lines, until it ends or gets "quit"
 *	nobody		becomes that user
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifndef PLAIN
#include <xcap/xcap.h>
#endif

#define KEPT __attribute__((noipa))
#define NOBODY 65534
#define MS 1000000L

static volatile long sink;

static inline __attribute__((always_inline)) long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

KEPT void read_disk(long ms)
{
	usleep(ms * 1000);
	sink++;
}

KEPT void parse(long ns)
{
	for (long end = now() + ns; now() < end;) {
		for (int i = 0; i < 1000; i++)
			sink++;
	}
}

static inline __attribute__((always_inline)) long fold_case(long letter)
{
	for (int i = 0; i < 100; i++)
		letter = letter * letter + i; /* the hot line */
	return letter;
}

KEPT long match_letter(long letter)
{
	return fold_case(letter);
}

KEPT void match(long ms)
{
	for (long end = now() + ms * MS; now() < end;) {
		for (int i = 0; i < 1000; i++)
			sink = match_letter(i);
	}
}

KEPT void remove_keys(long ms)
{
	if (ms)
		usleep(ms * 1000);
	sink++;
}

KEPT void remove_key(long ms)
{
	remove_keys(ms);
}

KEPT void handle(const char *what, long number)
{
	if (!strcmp(what, "sleep"))
		read_disk(number);
	else if (!strcmp(what, "spin"))
		parse(number * MS);
	else if (!strcmp(what, "paced"))
		parse(MS / 5);
	else if (!strcmp(what, "match"))
		match(number);
	else if (!strcmp(what, "crash"))
		abort();
	else if (!strcmp(what, "exit"))
		exit(number);
	sink++;
}

static void *sleep_aside(void *ms)
{
	handle("sleep", (long)ms);
	return NULL;
}

static void tail(long ms)
{
	for (int round = 0; round < 300; round++) {
		for (int i = 0; i < 10000; i++)
			remove_keys(0);
		usleep(500);
	}
	remove_key(ms);
}

static void span(long ms)
{
#ifndef PLAIN
	xcap_span_begin(1, "request", NULL);
	read_disk(ms);
	xcap_span_end(1);
#endif
}

static void serve(const char *what, long number)
{
	pthread_t thread;

	if (!strcmp(what, "quick") || !strcmp(what, "paced")) {
		while (number--) {
			handle(what, 0);
			if (*what == 'p')
				usleep(1000);
		}
	} else if (!strcmp(what, "tail")) {
		tail(number);
	} else if (!strcmp(what, "span")) {
		span(number);
	} else if (!strcmp(what, "hang")) {
		pthread_create(&thread, NULL, sleep_aside, (void *)(3600 * 1000L));
	} else if (!strcmp(what, "aside")) {
		pthread_create(&thread, NULL, sleep_aside, (void *)number);
	} else if (!strcmp(what, "abort")) {
		abort();
	} else if (!strcmp(what, "worker")) {
		if (fork())
			wait(NULL);
	} else if (!strcmp(what, "quit")) {
		exit(number);
	} else if (!strcmp(what, "nobody")) {
		if (setgid(NOBODY) || setuid(NOBODY))
			abort();
	} else {
		handle(what, number);
	}
}

int main(void)
{
	char line[64] = "", *number;

	/* A worker must not take lines that are its parent's. */
	setvbuf(stdin, NULL, _IONBF, 0);
	while (dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0 && fgets(line, sizeof(line), stdin)) {
		number = line + strcspn(line, " \n");
		*number = '\0';
		serve(line, number[1] ? strtol(number + 1, NULL, 10) : 0);
		memset(line, 0, sizeof(line));
	}
	return 0;
}
