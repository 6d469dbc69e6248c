// SPDX-License-Identifier: MIT
#include <time.h>

#include "runtime/base/sys.h"
#include "runtime/probe/park_state.h"
#include "runtime/probe/process.h"
#include "runtime/probe/signals.h"

#define LOCK_RETRY_NS (50 * NSEC_PER_USEC)

struct xcap_park_state xcap_park;

bool xcap_park_try_lock(void)
{
	return compare_swap(xcap_process.unshared->parking, 0, 1);
}

static void sleep_briefly(void)
{
	xcap_sys(SYS_nanosleep, (&(struct timespec){ .tv_nsec = LOCK_RETRY_NS }));
}

void xcap_park_lock(void)
{
	while (!xcap_park_try_lock())
		sleep_briefly();
}

void xcap_park_unlock(void)
{
	store_release(xcap_process.unshared->parking, 0);
}

bool xcap_park_try_lock_and_block(u64 *mask)
{
	*mask = xcap_signals_block();
	if (xcap_park_try_lock())
		return true;
	xcap_signals_restore(*mask);
	return false;
}

u64 xcap_park_lock_and_block(void)
{
	u64 mask;

	while (!xcap_park_try_lock_and_block(&mask))
		sleep_briefly();
	return mask;
}

void xcap_park_unlock_and_unblock(u64 mask)
{
	xcap_park_unlock();
	xcap_signals_restore(mask);
}
