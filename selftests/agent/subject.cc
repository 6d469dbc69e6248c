// SPDX-License-Identifier: GPL-2.0
/* Does what each line of its input says, and answers with a line that begins with "=". */
#include <chrono>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <immintrin.h>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xcap/plugin.h>
#include <xcap/xcap.h>

#define PLANTED extern "C" __attribute__((noinline, noipa))
#define FIND(name) ((decltype(&name))dlsym(RTLD_DEFAULT, #name))

static const size_t BYTES = 100000;
static const long DESCRIPTORS = 1024;

static volatile long signals;
static sigjmp_buf escape;
static pthread_barrier_t meeting;
static pthread_t held;
static void *library;

PLANTED void planted_leaf(void)
{
}

PLANTED void planted_caller(long calls)
{
	while (calls--)
		planted_leaf();
}

PLANTED void planted_handler(int signal)
{
	signals = signals + 1;
}

PLANTED double planted_scale(double a, double b)
{
	return a * b;
}

PLANTED long double planted_third(long double a)
{
	return a / 3;
}

PLANTED __attribute__((target("avx"))) __m256d planted_twice(__m256d a)
{
	return a + a;
}

static __attribute__((target("avx"))) bool wide_vectors_hold(void)
{
	return planted_twice(_mm256_set_pd(8, 4, 2, 1))[3] == 16;
}

static long arithmetic(long unused)
{
	errno = ENOTTY;
	return planted_scale(1.5, 3) == 4.5 && planted_third(9) == 3 &&
	       (!__builtin_cpu_supports("avx") || wide_vectors_hold()) && errno == ENOTTY;
}

static void *shown(void *block)
{
	printf("%p\n", block);
	return block;
}

/* Each block is one byte larger than the one before. */
PLANTED long planted_allocations(long unused)
{
	const std::align_val_t wide{ 256 };
	volatile size_t too_much = SIZE_MAX / 2;
	void *block;

	errno = ENOTTY;
	free(shown(malloc(BYTES)));
	free(shown(calloc(1, BYTES + 1)));
	free(shown(memalign(64, BYTES + 2)));
	free(shown(aligned_alloc(1, BYTES + 3)));
	free(shown(valloc(BYTES + 4)));
	if (!posix_memalign(&block, 64, BYTES + 5))
		free(shown(block));
	block = shown(realloc(shown(malloc(BYTES + 6)), BYTES + 7));
	free(shown(reallocarray(block, 1, BYTES + 8)));
	operator delete(shown(operator new(BYTES + 9)));
	operator delete[](shown(operator new[](BYTES + 10)));
	operator delete(shown(operator new(BYTES + 11, std::nothrow)), BYTES + 11);
	operator delete[](shown(operator new[](BYTES + 12, std::nothrow)), std::nothrow);
	operator delete(shown(operator new(BYTES + 13, wide)), wide);
	operator delete[](shown(operator new[](BYTES + 14, wide, std::nothrow)), BYTES + 14, wide);
	if (errno == EILSEQ)
		return 0;

	try {
		operator delete(operator new(too_much));
	} catch (std::bad_alloc &) {
		too_much = too_much - 1;
	}
	block = shown(malloc(BYTES + 15));
	free(realloc(block, too_much) ?: block);
	return 1;
}

static long throw_one(long value)
{
	try {
		throw(int) value;
	} catch (int caught) {
		return caught;
	}
}

static void *call_often(void *calls)
{
	planted_caller((long)calls);
	return (void *)(long)gettid();
}

/* Returns the id of the last. */
static long run_threads(long calls)
{
	pthread_t threads[3];
	void *tid;

	for (auto &thread : threads)
		pthread_create(&thread, NULL, call_often, (void *)calls);
	for (auto thread : threads) {
		pthread_join(thread, &tid);
		printf("%ld\n", (long)tid);
	}
	return (long)tid;
}

static void *wait_twice(void *tid)
{
	*(long *)tid = gettid();
	pthread_barrier_wait(&meeting);
	pthread_barrier_wait(&meeting);
	return NULL;
}

static long hold_thread(long unused)
{
	long tid;

	pthread_barrier_init(&meeting, NULL, 2);
	pthread_create(&held, NULL, wait_twice, &tid);
	pthread_barrier_wait(&meeting);
	return tid;
}

static long release_thread(long unused)
{
	pthread_barrier_wait(&meeting);
	return pthread_join(held, NULL);
}

/* Calls until as many signals have come. Prints how many calls that took. */
static long storm(long wanted)
{
	struct itimerval often = { { 0, 50 }, { 0, 50 } }, never = {};
	long calls = 0;

	signal(SIGALRM, planted_handler);
	setitimer(ITIMER_REAL, &often, NULL);
	for (; signals < wanted; calls++)
		planted_leaf();
	setitimer(ITIMER_REAL, &never, NULL);
	printf("%ld\n", calls);
	return signals;
}

static long comment(long value)
{
	return FIND(xcap_comment)(value, "hello");
}

static long comment_until_signal(long value)
{
	signal(SIGUSR1, [](int) { siglongjmp(escape, 1); });
	return sigsetjmp(escape, true) ?: comment(value);
}

/* Then takes every number for a socket, with a byte in it that nobody else may read. */
static long reuse_descriptors(long unused)
{
	int ends[2];

	close_range(3, ~0U, 0);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) ||
	    write(ends[1], "x", 1) != 1)
		return -1;
	for (int fd = DESCRIPTORS - 40; fd < DESCRIPTORS; fd++)
		dup2(ends[0], fd);
	return ends[1];
}

/* Opens files for that many ms. Returns how many did not get the lowest free number. */
static long misplaced_opens(long ms)
{
	auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(ms);
	int lowest = open("/dev/null", O_RDONLY);
	long misplaced = 0;

	for (int fd = lowest; !close(fd) && std::chrono::steady_clock::now() < end;) {
		fd = open("/dev/null", O_RDONLY);
		misplaced += fd != lowest;
	}
	return misplaced;
}

static long descriptors_intact(long other_end)
{
	char bytes[2];

	for (int fd = DESCRIPTORS - 40; fd < DESCRIPTORS; fd++) {
		if (recv(fd, bytes, sizeof(bytes), MSG_PEEK) != 1)
			return 0;
	}
	return recv((int)other_end, bytes, sizeof(bytes), 0) < 0;
}

/* The child takes the next lines, and the parent answers once it has ended. */
static long fork_child(long unused)
{
	pid_t child = fork();
	int status;

	if (!child)
		return getpid();
	waitpid(child, &status, 0);
	return status;
}

static long leave_to_thread(long unused)
{
	pthread_create(
		&held, NULL, [](void *) { return (void *)(long)getchar(); }, NULL);
	puts("= 0");
	fflush(stdout);
	pthread_exit(NULL);
}

static long register_own(long unused)
{
	static struct xcap_plugin own = { sizeof(own), XCAP_PLUGIN_ABI, "own", 0,
					  XCAP_ON_EXCEPTION };

	own.exception = [](void *, const struct xcap_exception_event *) { puts("thrown"); };
	return FIND(xcap_plugin_register)(&own, NULL, 0);
}

static long execute(long unused)
{
	return execl("/proc/self/exe", "subject", NULL);
}

static const struct {
	const char *name;
	long (*run)(long argument);
} orders[] = {
	{ "allocate", planted_allocations },
	{ "arithmetic", arithmetic },
	{ "call", [](long calls) { return planted_caller(calls), calls; } },
	{ "close", [](long) -> long { return close_range(3, ~0U, 0); } },
	{ "comment", comment },
	{ "daemon", [](long ms) { return close_range(3, ~0U, 0) ?: misplaced_opens(ms); } },
	{ "escape", comment_until_signal },
	{ "exec", execute },
	{ "exit", [](long status) -> long { exit((int)status); } },
	{ "_exit", [](long status) -> long { _exit((int)status); } },
	{ "fork", fork_child },
	{ "hold", hold_thread },
	{ "intact", descriptors_intact },
	{ "leave", leave_to_thread },
	{ "load", [](long) -> long { return !!(library = dlopen("liblibrary.so", RTLD_LAZY)); } },
	{ "misplaced", misplaced_opens },
	{ "open", [](long) -> long { return open("/dev/null", O_RDONLY); } },
	{ "register", register_own },
	{ "release", release_thread },
	{ "reuse", reuse_descriptors },
	{ "seteuid", [](long uid) -> long { return seteuid(uid); } },
	{ "setuid", [](long uid) -> long { return setuid(uid); } },
	{ "start", [](long) -> long { return FIND(xcap_agent_start)(); } },
	{ "storm", storm },
	{ "threads", run_threads },
	{ "throw", throw_one },
	{ "unload", [](long) -> long { return dlclose(library); } },
};

int main(void)
{
	char line[64];

	printf("= %d\n", getpid());
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
		char *argument = strchr(line, ' ');

		*argument++ = '\0';
		for (auto &order : orders) {
			if (!strcmp(line, order.name))
				printf("= %ld\n", order.run(strtol(argument, NULL, 10)));
		}
	}
	return 0;
}
