// SPDX-License-Identifier: GPL-2.0
/*
 * xcap: records what the kernel does to threads, in one buffer with their calls.
 *
 * Start reading at capture.c, which tells the locking.
 */

#include <linux/module.h>

#include "device.h"
#include "hooks.h"
#include "user.h"

static int __init xcap_init(void)
{
	int err = xcap_hooks_init();

	if (err)
		return err;

	err = xcap_device_init();
	if (err)
		xcap_hooks_exit();
	return err;
}
module_init(xcap_init);

static void __exit xcap_exit(void)
{
	xcap_device_exit();
	xcap_users_exit();
	xcap_hooks_exit();
}
module_exit(xcap_exit);

MODULE_DESCRIPTION("Capture buffers and kernel events for the xcap profiler");
MODULE_LICENSE("GPL");
