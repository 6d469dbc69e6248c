// SPDX-License-Identifier: GPL-2.0
/* What hazards.py needs more than one plain recording for. The first argument names the part. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <xcap/xcap.h>

#include "programs/hard.h"

#define TRAP_FLAG 0x100

static volatile int running = 1;
static volatile long signals;

LEAF(leaf)
LEAF(counted)

static CALLED void on_signal(int number)
{
	signals++;
}

static CALLED void *churn(void *unused)
{
	while (running) {
		REPEAT(500)
		leaf();
		sched_yield();
	}
	return NULL;
}

static long mapped_pages(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	long pages = 0;

	CHECK(file && fscanf(file, "%ld", &pages) == 1 && !fclose(file));
	return pages;
}

/* Captures come and go under threads that are inside probes. Prints the pages that this kept. */
static void recapture(int captures)
{
	struct xcap_start_opts small = { sizeof(small), 1, XCAP_OPT_RING };
	long before = mapped_pages();
	pthread_t threads[2];
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&threads[i], &attributes, churn, NULL));
	REPEAT(captures)
	{
		CHECK(!xcap_start(&small));
		leaf();
		usleep(200);
		CHECK(!xcap_stop());
	}
	running = 0;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	CHECK(!xcap_start(&small));
	REPEAT(100)
	counted();
	CHECK(!xcap_stop());
	printf("%ld\n", mapped_pages() - before);
}

static CALLED void borrow(void)
{
	_exit(0);
}

/* Some of the signals come between the record of a vfork() and its system call. */
static CALLED void vforks(int count)
{
	handle(SIGALRM, on_signal, 0);
	REPEAT(count)
	{
		alarm_in(1 + turn % 10);
		if (!vfork())
			borrow();
		counted();
		reap(-1);
	}
	printf("%d\n", getpid());
}

static CALLED void *brief(void *unused)
{
	counted();
	return NULL;
}

static void threads(int count)
{
	REPEAT(count)
	run_thread(brief, NULL, NULL);
}

static CALLED void *silence(void *milliseconds)
{
	usleep((long)milliseconds * 1000);
	WORK();
	return NULL;
}

static CALLED void doze(void)
{
	usleep(50000);
	WORK();
}

/* One call, and many short ones, while the low half of the clock wraps. Prints upper bounds. */
static void wrap(int milliseconds)
{
	long start = now_ns();
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, silence, (void *)(long)milliseconds));
	REPEAT(milliseconds / 50)
	doze();
	printf("most: doze=%ld\n", now_ns() - start);
	pthread_join(thread, NULL);
	printf("most: silence=%ld\n", now_ns() - start);
}

/* Dies of any system call but those whose numbers it is given. A capture starts while it waits. */
static void confined(char **numbers)
{
	struct sock_filter rules[128] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0) },
			   *rule = rules + 1;
	char byte;

	for (; *numbers; numbers++) {
		*rule++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(*numbers), 0, 1);
		*rule++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	}
	*rule++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ rule - rules, rules }));
	REPEAT(2)
	{
		CHECK(write(1, "1\n", 2) == 2 && read(0, &byte, 1) == 1);
		REPEAT(5000)
		counted();
	}
	if (!fork()) {
		counted();
		_exit(0);
	}
	reap(-1);
}

/* A handler with probes runs after every instruction, those of the slow path too. */
static CALLED void single_step(int calls)
{
	handle(SIGTRAP, on_signal, 0);
	__asm__ volatile("pushf; orl %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory");
	REPEAT(calls)
	counted();
	__asm__ volatile("pushf; andl %0, (%%rsp); popf" : : "i"(~TRAP_FLAG) : "memory");
	printf("%ld\n", signals);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(int number);
	} parts[] = {
		{ "recapture", recapture }, { "vforks", vforks },	    { "threads", threads },
		{ "wrap", wrap },	    { "single_step", single_step },
	};

	CHECK(argc > 2);
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++) {
		if (!strcmp(argv[1], parts[i].name))
			parts[i].run(atoi(argv[2]));
	}
	if (!strcmp(argv[1], "confined"))
		confined(argv + 2);
	return 0;
}
