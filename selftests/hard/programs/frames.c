// SPDX-License-Identifier: GPL-2.0
/*
 * Deep recursion, frames that are realigned or change size, tail calls, and live registers.
 *
 * flags:
 * flags: --xcap-probes=callcap
 * flags: -fomit-frame-pointer -fstack-protector-all -fstack-clash-protection
 * calls: main>descend=1 descend>descend=20000 descend>bottom=1 main>aligned=3 aligned>growing=3
 * calls: growing>grown=12 main>ping=1 *>pong=500 *>relay=500 main>mix=1 main>sum=1 main>last=1
 * unfinished: descend=0 aligned=0 growing=0 ping=0 pong=0 relay=0
 */
#include <alloca.h>
#include <errno.h>
#include <stdarg.h>

#include "hard.h"

LEAF(bottom)
LEAF(grown)
LEAF(last)

static CALLED void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		bottom();
	WORK();
}

static CALLED void growing(int size)
{
	for (int i = 0; i < 4; i++) {
		USE(alloca(size << (4 * i)));
		grown();
	}
	WORK();
}

static CALLED void aligned(int size)
{
	char line[64] __attribute__((aligned(256))), varying[size];

	USE(line);
	USE(varying);
	growing(size);
	USE(line);
}

static CALLED long relay(long left, long b, long c, long d, long e, long f);

static CALLED long pong(long left, long b, long c, long d, long e, long f)
{
	WORK();
	return relay(left - 1, c, d, e, f, b);
}

static CALLED long relay(long left, long b, long c, long d, long e, long f)
{
	WORK();
	return left ? pong(left, b, c, d, e, f) : b + 10 * c + 100 * d + 1000 * e + 10000 * f;
}

static CALLED long ping(long left)
{
	return pong(left, 1, 2, 3, 4, 5);
}

CALLED long double mix(double a, float b, long double c, __int128 d)
{
	WORK();
	return a * b + c + (long)(d >> 64);
}

static CALLED double sum(int count, ...)
{
	double total = 0;
	va_list list;

	va_start(list, count);
	while (count--)
		total += va_arg(list, double);
	va_end(list);
	return total;
}

int main(void)
{
	errno = EDOM;
	descend(20000);
	REPEAT(3)
	aligned(turn + 20);
	CHECK(ping(500) == 54321);
	CHECK(mix(1.5, 2, 0.25, (__int128)4 << 64) == 7.25);
	CHECK(sum(3, 1.0, 2.0, 4.5) == 7.5);
	CHECK(errno == EDOM);
	last();
	return ok();
}
