// SPDX-License-Identifier: GPL-2.0
/* The same code under other names, to take the addresses that xcap_test.ko has left. */

#define XCAP_TEST_TASKLET xcap_twin_tasklet
#include "xcap_test.c"
