// SPDX-License-Identifier: GPL-2.0
/*
 * Does what its arguments say, and prints as lines of JSON what the kernel says of it:
 *
 *	accounts cpu 1 contend 200 thread doze 20 align 100
 *
 * Only the functions marked PROBED have probes.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))
#define UNPROBED __attribute__((no_instrument_function))
#define PLAIN static UNPROBED
#define MS 1000000L
#define PAGE 4096L
#define WITNESS_PAGES 16
#define NESTED "/sys/kernel/debug/xcap_test/nested"

struct account {
	long wall, cpu, run, wait, blocks, preemptions;
};

/* Taken just inside a probed function; its caller takes two more just outside. */
static struct account first, last;

PLAIN long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

PLAIN struct account take_account(void)
{
	/* Reading the CPU clock brings schedstat up to date. */
	struct account account = { now(CLOCK_MONOTONIC), now(CLOCK_THREAD_CPUTIME_ID) };
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);
	char text[128] = "", *rest;
	struct rusage usage;

	if (read(fd, text, sizeof(text) - 1) > 0) {
		account.run = strtol(text, &rest, 10);
		account.wait = strtol(rest, NULL, 10);
	}
	close(fd);
	getrusage(RUSAGE_THREAD, &usage);
	account.blocks = usage.ru_nvcsw;
	account.preemptions = usage.ru_nivcsw;
	return account;
}

PROBED void mark(void)
{
}

PROBED void contend(long ms)
{
	first = take_account();
	while (now(CLOCK_THREAD_CPUTIME_ID) < first.cpu + ms * MS)
		;
	last = take_account();
}

PROBED void doze(long times)
{
	first = take_account();
	while (times--)
		usleep(5000);
	last = take_account();
}

/* Until it has given way that often. Another thread must want the CPU. */
PROBED void yield(long times)
{
	first = take_account();
	do {
		for (int i = 0; i < 1000; i++)
			sched_yield();
		last = take_account();
	} while (last.preemptions < first.preemptions + times);
}

/* Has the helper module run a tasklet, and an interrupt on top of it, for so long each. */
PROBED void suffer(long ms)
{
	int fd = open(NESTED, O_WRONLY);

	first = take_account();
	if (dprintf(fd, "%ld", ms * 1000) < 0)
		abort();
	last = take_account();
	close(fd);
}

#define print_range(field) \
	printf(", \"" #field "\": [%ld, %ld]", last.field - first.field, after.field - before.field)

/* Each figure as the least and the most that the call can have had. */
PLAIN void account_for(const char *name, void (*function)(long), long amount)
{
	struct account before, after;

	/* A thread's first probe joins the capture, which takes a while. */
	mark();
	before = take_account();
	function(amount);
	after = take_account();
	printf("{\"name\": \"%s\"", name);
	print_range(wall);
	print_range(cpu);
	print_range(run);
	print_range(wait);
	print_range(blocks);
	print_range(preemptions);
	puts("}");
}

PLAIN void *yield_for_ever(void *unused)
{
	for (;;)
		sched_yield();
	return NULL;
}

/* A perf event of its own, which stamps this thread's switches with the monotonic clock. */
PLAIN struct perf_event_mmap_page *open_witness(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.sample_id_all = 1,
		.context_switch = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	void *page =
		mmap(NULL, (1 + WITNESS_PAGES) * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		abort();
	close(fd);
	return page;
}

PROBED void tick(void)
{
}

/* The monotonic clock just before and after each tick(), and at each switch away between them. */
PLAIN void align(long times)
{
	struct perf_event_mmap_page *witness = open_witness();
	const struct {
		struct perf_event_header header;
		long ns;
	} *records = (const void *)((char *)witness + PAGE);
	long(*ticks)[2] = calloc(times + 1, sizeof(*ticks));
	size_t count;

	mark();
	for (long i = 0; i < times; i++) {
		if (i % 2)
			usleep(100);
		ticks[i][0] = now(CLOCK_MONOTONIC);
		tick();
		ticks[i][1] = now(CLOCK_MONOTONIC);
	}
	count = __atomic_load_n(&witness->data_head, __ATOMIC_ACQUIRE) / sizeof(*records);
	printf("{\"name\": \"align\", \"ticks\": [");
	for (long i = 0; i < times; i++)
		printf("%s[%ld, %ld]", i ? ", " : "", ticks[i][0], ticks[i][1]);
	printf("], \"switches\": [0");
	for (size_t i = 0; i < count; i++) {
		if (records[i].header.misc & PERF_RECORD_MISC_SWITCH_OUT)
			printf(", %ld", records[i].ns);
	}
	puts("]}");
	free(ticks);
	munmap(witness, (1 + WITNESS_PAGES) * PAGE);
}

PLAIN void move_to(long cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		abort();
}

/* Says its pid, and goes on at a line of input or at its end. */
PLAIN void wait_for_input(void)
{
	char byte;

	printf("%d\n", getpid());
	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		;
}

/* Obeys one command, and returns the next. */
PLAIN void *obey(void *words)
{
	char **word = words;
	long amount = word[1] ? strtol(word[1], NULL, 10) : 0;
	pthread_t thread;

	if (!strcmp(*word, "thread")) {
		pthread_create(&thread, NULL, obey, word + 1);
		pthread_join(thread, &words);
		return words;
	}
	if (!strcmp(*word, "partner")) {
		pthread_create(&thread, NULL, yield_for_ever, NULL);
		return word + 1;
	}
	if (!strcmp(*word, "wait")) {
		wait_for_input();
		return word + 1;
	}
	if (!strcmp(*word, "cpu"))
		move_to(amount);
	else if (!strcmp(*word, "contend"))
		account_for(*word, contend, amount);
	else if (!strcmp(*word, "doze"))
		account_for(*word, doze, amount);
	else if (!strcmp(*word, "yield"))
		account_for(*word, yield, amount);
	else if (!strcmp(*word, "suffer"))
		account_for(*word, suffer, amount);
	else if (!strcmp(*word, "align"))
		align(amount);
	else if (!strcmp(*word, "pause"))
		sleep(amount);
	else
		abort();
	return word + 2;
}

UNPROBED int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (char **word = argv + 1; *word;)
		word = obey(word);
	return 0;
}
