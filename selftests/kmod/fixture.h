/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTESTS_KMOD_FIXTURE_H
#define SELFTESTS_KMOD_FIXTURE_H

#include <kselftest_harness.h>

#include "trace.h"

/* An emulated guest on a busy host can be ten times slower than usual. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

/* Each test gets a freshly loaded module, and fails unless it can be unloaded afterwards. */
FIXTURE(xcap)
{
	struct trace trace;
};

FIXTURE_SETUP(xcap)
{
	if (!getenv("XCAP_KO") || geteuid())
		SKIP(return, "loads modules, so it runs only as root under scripts/vm");

	modules_unload_all();
	ASSERT_EQ(0, module_load(""));
}

/* In the parent, once the test's descriptors and mappings are gone. */
FIXTURE_TEARDOWN_PARENT(xcap)
{
	modules_unload_all();
}

#endif
