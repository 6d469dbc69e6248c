// SPDX-License-Identifier: GPL-2.0
#include "plain.h"

KEEP long neighbour(long value)
{
	return value + 1;
}
