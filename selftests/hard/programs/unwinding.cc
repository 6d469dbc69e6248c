// SPDX-License-Identifier: GPL-2.0
/*
 * Exceptions inside coroutines, out of a signal handler and between threads, and the unwinding of
 * a cancelled thread.
 *
 * flags: -fnon-call-exceptions
 * flags: -fnon-call-exceptions -DFIBER -static
 * calls: ->body=2 body>risky=6 risky>toss=4 body>caught=4 main>between=6 main>guarded=2
 * calls: guarded>fault=2 fault>on_fault=2 guarded>recovered=2 ->carrier=1 carrier>toss=1
 * calls: main>relay=1 relay>received=1 ->doomed=1 doomed>linger=1 linger>release=1 doomed>noted=1
 * unfinished: toss=5 risky=6 fault=2 on_fault=2 guarded=0 relay=0 carrier=0 main=0
 */
#include <exception>

#include "coroutine.h"

static coroutine coroutines[2], home, *current;
static volatile int always = 1;
static std::exception_ptr carried;

LEAF(caught)
LEAF(between)
LEAF(recovered)
LEAF(received)
LEAF(release)
LEAF(noted)

static CALLED void toss()
{
	if (always)
		throw 1;
}

static CALLED void risky()
{
	transfer(current, &home);
	toss();
	WORK();
}

static CALLED void body()
{
	for (;;) {
		try {
			risky();
		} catch (int) {
			caught();
		}
	}
}

static CALLED void on_fault(int)
{
	throw 'f';
}

static CALLED void fault()
{
	int (*volatile send)(int) = raise;

	send(SIGUSR1);
	WORK();
}

static CALLED void guarded()
{
	try {
		fault();
	} catch (char) {
		recovered();
	}
	WORK();
}

static CALLED void *carrier(void *)
{
	try {
		toss();
	} catch (...) {
		carried = std::current_exception();
	}
	return NULL;
}

static CALLED void relay()
{
	run_thread(carrier, NULL, NULL);
	try {
		std::rethrow_exception(carried);
	} catch (int) {
		received();
	}
	WORK();
}

static CALLED void linger()
{
	struct guard {
		__attribute__((always_inline)) ~guard()
		{
			release();
		}
	} held;

	pthread_cancel(pthread_self());
	pause();
}

static CALLED void *doomed(void *)
{
	try {
		linger();
	} catch (...) {
		noted();
		throw;
	}
	return NULL;
}

int main()
{
	char stacks[3][64 << 10];
	stack_t stack = { stacks[2], 0, sizeof(*stacks) };

	for (int i = 0; i < 2; i++)
		create(&coroutines[i], body, stacks[i], sizeof(*stacks));
	REPEAT(6)
	{
		current = &coroutines[turn % 2];
		transfer(&home, current);
		between();
	}
	handle(SIGUSR1, on_fault, SA_NODEFER | SA_ONSTACK);
	guarded();
	sigaltstack(&stack, NULL);
	guarded();
	relay();
	run_thread(doomed, NULL, NULL);
	return ok();
}
