// SPDX-License-Identifier: GPL-2.0
#include "calls.h"

static PROBED long library_leaf(long x)
{
	keep(x);
	return x + 1;
}

long library_loop(long count);

PROBED long library_loop(long count)
{
	long x = 0;

	while (x < count)
		x = library_leaf(x);
	return x;
}
