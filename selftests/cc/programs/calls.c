// SPDX-License-Identifier: GPL-2.0
/* Every kind of call into code without probes. It checks the results itself. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plain.h"

void absent(void) __attribute__((weak));

static jmp_buf landing;
static volatile long one = 1;
static int comparisons;

KEEP void use_libc(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int fd = open("/dev/zero", O_RDONLY);
	char bytes[8];

	for (int i = 0; i < 100 * one; i++) {
		pthread_mutex_lock(&lock);
		CHECK(read(fd, bytes, sizeof(bytes)) == sizeof(bytes));
		pthread_mutex_unlock(&lock);
	}
	CHECK(close(-1) && errno == EBADF);
	if (absent)
		absent();
}

KEEP void nap(void)
{
	CHECK(!nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL));
}

KEEP void pass_arguments(void)
{
	struct wide wide = plain_reverse((struct wide){ { 1, 2, 3, 4, 5 } });
	char text[128];

	CHECK(wide.at[0] == 5 && wide.at[4] == 1);
	CHECK(plain_half(3) == 1.5L);
	snprintf(text, sizeof(text), "%ld %d %d %d %d %g %g %g %g %g %g %g %g %g %Lg", one, 2, 3, 4,
		 5, .1, .2, .3, .4, .5, .6, .7, .8, .9, 1.5L);
	CHECK(!strcmp(text, "1 2 3 4 5 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9 1.5"));
}

KEEP int compare(const void *left, const void *right)
{
	comparisons++;
	return *(const int *)left - *(const int *)right;
}

KEEP void sort(void)
{
	int values[] = { 5, 3, 4, 1, 2 };

	qsort(values, 5, sizeof(*values), compare);
	CHECK(values[0] == 1 && values[4] == 5);
}

KEEP long tail_in_registers(long value)
{
	return plain_double(value);
}

KEEP long tail_on_stack(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return plain_eight(a, b, c, d, e, f, h, g);
}

KEEP long after_tail(long value)
{
	return value + one;
}

KEEP uintptr_t bounce(int left)
{
	return plain_bounce(bounce, left);
}

KEEP void make_tail_calls(void)
{
	uintptr_t shallow = bounce(10), deep = bounce(1000);

	CHECK(tail_in_registers(21 * one) == 42);
	CHECK(tail_on_stack(one, one, one, one, one, one, 10 * one, 100 * one) == 801);
	CHECK(after_tail(one) == 2);
	printf("%ld\n", (long)(shallow - deep));
}

KEEP void keep_return_address(void)
{
	CHECK((uintptr_t)plain_return_address() - (uintptr_t)keep_return_address < 128);
}

KEEP int compare_and_jump(const void *left, const void *right)
{
	longjmp(landing, 1);
}

KEEP void jump_out(void)
{
	int values[] = { 2, 1 };

	if (!setjmp(landing))
		qsort(values, 2, sizeof(*values), compare_and_jump);
	CHECK(getppid() > 0);
}

KEEP void make_children(void)
{
	int status;

	if (!vfork()) /* NOLINT: it is what is tested */
		_exit(3);
	CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 3);
	if (!fork())
		_exit(getuid() == (uid_t)-1 ? 0 : 4);
	CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 4);
}

KEEP void call_probed(void)
{
	for (int i = 0; i < 7 * one; i++)
		CHECK(neighbour(i) + probed(i) + probed_alias(i) == 3 * i + 5);
}

/* Prints how much a chain of tail calls has grown the stack, and how often qsort() called back. */
int main(void)
{
	use_libc();
	nap();
	pass_arguments();
	sort();
	make_tail_calls();
	keep_return_address();
	jump_out();
	make_children();
	call_probed();
	printf("%d\n", comparisons);
	return 0;
}
