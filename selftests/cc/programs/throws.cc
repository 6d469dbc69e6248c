// SPDX-License-Identifier: GPL-2.0
/* Exceptions out of bracketed calls, through cleanups. */
#include <bits/functexcept.h>
#include <new>
#include <unistd.h>

#include "plain.h"

static volatile size_t too_much = PTRDIFF_MAX;
static void *volatile kept;
static volatile int cleaned, caught;

struct guard {
	KEEP ~guard()
	{
		cleaned = cleaned + 1;
	}
};

extern "C" KEEP void fail(int how)
{
	guard held;

	if (how == 0)
		throw how;
	if (how == 1)
		std::__throw_length_error("too long");
	kept = operator new(too_much);
}

extern "C" KEEP void attempt(int how)
{
	try {
		fail(how);
	} catch (...) {
		caught = caught + (getppid() > 0);
	}
}

int main()
{
	for (int i = 0; i < 30; i++)
		attempt(i % 3);
	CHECK(cleaned == 30 && caught == 30);
}
