// SPDX-License-Identifier: GPL-2.0
/*
 * Threads that a shot must see through and leave undisturbed. It exits with a complaint if one
 * notices. A line "f" forks children that allocate, and prints the pid of the last, which stays.
 * "x" ends the main thread. After "e" ptrace fails, and after "k" it kills.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "subject.h"

#define MASK 0x5555555555555555UL
#define SLOTS 64

static int never[2], pumped[2], ready;
static volatile int signals;
static __thread void *volatile own;

static void complain(const char *what)
{
	dprintf(2, "%s: %s\n", what, strerror(errno));
	_exit(1);
}

static void arrive(const char *name)
{
	prctl(PR_SET_NAME, name);
	__atomic_fetch_add(&ready, 1, __ATOMIC_SEQ_CST);
}

static SITE unsigned long make_hidden(size_t size)
{
	return (unsigned long)used(calloc(1, size)) ^ MASK;
}

static SITE void make_own(void)
{
	own = calloc(1, 800);
}

/* Its only pointers are in r12 and xmm7. */
static void *spinner(void *unused)
{
	register unsigned long general __asm__("r12") = make_hidden(100);
	register unsigned long vector __asm__("r13") = make_hidden(200);

	wipe_stack();
	prctl(PR_SET_NAME, "spinner");
	__asm__ volatile("xor %3, %0; xor %3, %1; movq %1, %%xmm7; xor %1, %1; lock incl %2\n"
			 "1: pause; jmp 1b"
			 : "+r"(general), "+r"(vector), "+m"(ready)
			 : "r"(MASK)
			 : "xmm7");
	return NULL;
}

/* Its only pointer is in rbx, across a system call. */
static void *reader(void *unused)
{
	unsigned long hidden = make_hidden(400), number = SYS_read;
	char byte;

	make_own();
	wipe_stack();
	arrive("reader");
	__asm__ volatile("xor %2, %0; syscall"
			 : "+b"(hidden), "+a"(number)
			 : "r"(MASK), "D"(never[0]), "S"(&byte), "d"(1)
			 : "rcx", "r11", "memory");
	complain("read");
	return NULL;
}

static SITE void *make_slept_on(void)
{
	return used(calloc(1, 16));
}

static void *sleeper(void *context)
{
	static char flood[1 << 20];
	void *volatile held = make_slept_on();
	int epoll = epoll_create1(0), stuck[2];
	const char *how = context;
	struct epoll_event event;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	arrive("sleeper");
	if (!strcmp(how, "sleep"))
		sleep(1000);
	else if (!strcmp(how, "poll"))
		poll(NULL, 0, 1000000);
	else if (!strcmp(how, "epoll"))
		epoll_wait(epoll, &event, 1, -1);
	else if (!strcmp(how, "sigwaitinfo"))
		sigwaitinfo(&set, NULL);
	else if (!strcmp(how, "timed-epoll"))
		epoll_wait(epoll, &event, 1, 1000000);
	else if (!strcmp(how, "write") && !pipe(stuck) && write(stuck[1], flood, sizeof(flood)))
		errno = 0;
	while (!strcmp(how, "brief-epoll") && !epoll_wait(epoll, &event, 1, 5))
		;
	complain(how);
	return held;
}

static void *pump(void *unused)
{
	static char bytes[1 << 20];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(i >> 12);
	arrive("pump");
	while (write(pumped[1], bytes, sizeof(bytes)) == sizeof(bytes))
		;
	complain("a short write");
	return NULL;
}

static void *drain(void *unused)
{
	char page[4096];

	arrive("drain");
	for (unsigned char i = 0; read(pumped[0], page, sizeof(page)) == sizeof(page); i++) {
		if (page[0] != (char)i)
			break;
	}
	complain("wrong bytes");
	return NULL;
}

static SITE void *make_churned(size_t size)
{
	return used(calloc(1, size));
}

/* At any moment it holds SLOTS objects, give or take the one that it replaces. */
static void *churner(void *unused)
{
	void **slots = calloc(SLOTS, sizeof(void *));

	for (unsigned int i = 0;; i++) {
		free(slots[i % SLOTS]);
		slots[i % SLOTS] = make_churned(16 + i % 200);
		slots = realloc(slots, SLOTS * sizeof(void *) + i % 7 * 3000);
		if (i == SLOTS)
			arrive("churner");
	}
	return NULL;
}

static void *spawner(void *nested)
{
	pthread_t thread;

	if (!nested)
		arrive("spawner");
	while (!nested && !pthread_create(&thread, NULL, spawner, ""))
		pthread_join(thread, NULL);
	return NULL;
}

void *in_child[5000];

static SITE void make_in_child(void)
{
	for (size_t i = 0; i < sizeof(in_child) / sizeof(*in_child); i++)
		in_child[i] = calloc(1, 24);
}

static pid_t fork_children(void)
{
	for (int left = 10;; left--) {
		pid_t child = fork();
		int status;

		if (!child) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			make_in_child();
			if (!left)
				say_and_wait(getpid());
			_exit(0);
		}
		if (waitpid(child, &status, 0) != child || status)
			complain("a child");
		if (!left)
			return child;
	}
}

/* For all threads, the agent's too. */
static void forbid_ptrace(unsigned int verdict)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { 4, filter };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program))
		complain("seccomp");
}

static void count_signal(int number)
{
	signals++;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void *(*run)(void *);
	} kinds[] = { { "spinner", spinner }, { "reader", reader },   { "pump", pump },
		      { "drain", drain },     { "churner", churner }, { "spawner", spawner } };
	pthread_t thread;
	sigset_t all, old;
	int letter;

	if (pipe(never) || pipe(pumped))
		complain("pipe");
	signal(SIGCHLD, count_signal);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &old);
	for (int i = 1; i < argc; i++) {
		size_t k = 0, count = sizeof(kinds) / sizeof(*kinds);

		while (k < count && strcmp(kinds[k].name, argv[i]))
			k++;
		pthread_create(&thread, NULL, k < count ? kinds[k].run : sleeper,
			       k < count ? NULL : argv[i]);
	}
	sigprocmask(SIG_SETMASK, &old, NULL);
	while (__atomic_load_n(&ready, __ATOMIC_SEQ_CST) < argc - 1)
		usleep(1000);
	while ((letter = say_and_wait(signals))) {
		if (letter == 'f')
			fork_children();
		else if (letter == 'x')
			pthread_exit(NULL);
		else
			forbid_ptrace(letter == 'k' ? SECCOMP_RET_KILL_PROCESS :
						      SECCOMP_RET_ERRNO | EPERM);
	}
	if (signals || waitpid(-1, NULL, WNOHANG | __WALL) != -1)
		complain("a child that is not its own");
	_exit(0);
}
