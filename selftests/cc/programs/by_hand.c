// SPDX-License-Identifier: GPL-2.0
/* XCAP_FASTCAP(), as C and as C++. */
#include <time.h>
#include <unistd.h>
#include <xcap/xcap.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "plain.h"

KEEP long nested(void)
{
	return XCAP_FASTCAP(plain_eight, 1, 0, 0, 0, 0, 0, 0, XCAP_FASTCAP(plain_double, 2));
}

#ifdef __cplusplus
}
#endif

int main(void)
{
	struct timespec pause = { 0, 20000000 };
	struct wide wide = { { 1, 2, 3, 4, 5 } };

	for (int i = 0; i < 5; i++)
		CHECK(nested() == 33 && XCAP_FASTCAP(probed, i) == i + 2);
	CHECK(XCAP_FASTCAP(probed_wide, wide) == 5);
	CHECK(XCAP_FASTCAP(getppid) > 0);
	CHECK(!XCAP_FASTCAP(nanosleep, &pause, NULL));
	XCAP_FASTCAP(free, NULL);
	return 0;
}
