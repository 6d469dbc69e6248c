// SPDX-License-Identifier: GPL-2.0
/*
 * Does what its arguments say, in order, and aborts if a result is wrong.
 *
 *	rounds N	N times one_round(): 1000 hot(), which call tiny() twice, and two rare()
 *	leaves N	N times tiny(), and no other function with probes
 *	inlines N	N times host(), into which guest() is inlined
 *	threads N	that many threads do rounds from now on
 *	library PATH N	loads it, makes N calls in it, and unloads it
 *	fork		the child goes on, and then the parent
 *	exec		itself, with the arguments that are left
 *	deny		the right to write code
 *	start, stop	a capture, by the library
 *	ioctl		starts a capture by a bare ioctl
 *	wait		prints its pid, and reads a line
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/xcap.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xcap/xcap.h>

#include "calls.h"

#define HOT_CALLS 1000
#define SLOW_STEPS 100000

static PROBED long tiny(long x)
{
	keep(x);
	return x + 1;
}

static PROBED long rare(long x)
{
	for (long i = 0; i < SLOW_STEPS; i++)
		keep(i);
	return x;
}

/* It is open for most of the time, and so whenever it is parked. */
static PROBED long hot(long x)
{
	x = tiny(tiny(x));
	if (x == HOT_CALLS)
		x = rare(x);
	keep(x);
	return x;
}

static PROBED void one_round(void)
{
	long x = 0;

	for (int i = 0; i < HOT_CALLS; i++)
		x = hot(x);
	if (rare(x) != 2L * HOT_CALLS)
		abort();
}

static inline __attribute__((always_inline)) long guest(long x)
{
	keep(x);
	return x + 1;
}

static PROBED long host(long x)
{
	return guest(x);
}

PLAIN void *run_rounds(void *count)
{
	for (long i = 0; i != (long)count; i++)
		one_round();
	return NULL;
}

PLAIN void repeat(long (*function)(long x), long count)
{
	long x = 0;

	for (long i = 0; i < count; i++)
		x = function(x);
	if (x != count)
		abort();
}

PLAIN void start_threads(long count)
{
	pthread_t thread;

	while (count--)
		pthread_create(&thread, NULL, run_rounds, (void *)-1L);
}

PLAIN void use_library(const char *path, long count)
{
#ifndef NO_DLOPEN
	void *library = dlopen(path, RTLD_NOW);
	long (*loop)(long count) = library ? dlsym(library, "library_loop") : NULL;

	if (!loop || loop(count) != count || dlclose(library))
		abort();
#endif
}

PLAIN void fork_and_wait(void)
{
	pid_t child = fork();
	int status = 0;

	if (child && (waitpid(child, &status, 0) != child || status))
		abort();
}

PLAIN void deny_writing_code(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ sizeof(filter) / sizeof(filter[0]), filter }))
		abort();
}

PLAIN void start_by_ioctl(void)
{
	struct xcap_start_args args = { .size = sizeof(args), .buffer_mib = 4 };
	int fd = open(XCAP_DEVICE, O_RDWR);

	if (ioctl(fd, XCAP_IOC_START, &args) || close(fd))
		abort();
}

PLAIN void start_by_library(void)
{
	if (xcap_start(&(struct xcap_start_opts){ .size = sizeof(struct xcap_start_opts),
						  .buffer_mib = 4 }))
		abort();
}

PLAIN void wait_for_line(void)
{
	char letter;

	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n')
		;
}

/* Returns how many arguments it has taken. */
PLAIN int obey(char **words, char *program)
{
	long number = words[1] ? strtol(words[1], NULL, 10) : 0;

	if (!strcmp(*words, "rounds")) {
		run_rounds((void *)number);
	} else if (!strcmp(*words, "leaves")) {
		repeat(tiny, number);
	} else if (!strcmp(*words, "inlines")) {
		repeat(host, number);
	} else if (!strcmp(*words, "threads")) {
		start_threads(number);
	} else if (!strcmp(*words, "library") && words[1]) {
		use_library(words[1], strtol(words[2], NULL, 10));
		return 3;
	} else if (!strcmp(*words, "exec")) {
		*words = program;
		execv(program, words);
		abort();
	} else {
		return 0;
	}
	return 2;
}

PLAIN void obey_plain(const char *word)
{
	if (!strcmp(word, "fork"))
		fork_and_wait();
	else if (!strcmp(word, "deny"))
		deny_writing_code();
	else if (!strcmp(word, "wait"))
		wait_for_line();
	else if (!strcmp(word, "start"))
		start_by_library();
	else if (!strcmp(word, "ioctl"))
		start_by_ioctl();
	else if (strcmp(word, "stop") != 0 || xcap_stop())
		abort();
}

int main(int argc, char **argv)
{
	for (char **words = argv + 1; *words;) {
		int taken = obey(words, argv[0]);

		if (!taken)
			obey_plain(*words);
		words += taken ?: 1;
	}
	return 0;
}
