// SPDX-License-Identifier: GPL-2.0
#include "plain.h"

static __thread volatile long addend = 2;

long probed(long value)
{
	return value + addend;
}

long probed_wide(struct wide wide)
{
	return wide.at[4];
}

long probed_alias(long value) __attribute__((alias("probed")));
