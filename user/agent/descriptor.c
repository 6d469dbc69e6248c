// SPDX-License-Identifier: MIT
#include <sys/resource.h>
#include <unistd.h>

#include "agent/descriptor.h"
#include "control/clock.h"
#include "control/sys.h"

/* Higher would make the kernel's table larger, and every fork() slower. */
#define CEILING 1024
#define ROOM 32
/* Closing the bell wakes the agent, just as a daemon opens its standard descriptors anew. */
#define RENEWAL_DELAY_NS (50 * NSEC_PER_MSEC)

static u64 socket_inode(int fd)
{
	struct stat st;

	return xcap_sys_stat(fd, "", &st) || !S_ISSOCK(st.st_mode) ? 0 : st.st_ino;
}

void xcap_descriptor_adopt(struct xcap_descriptor *descriptor, int fd)
{
	struct xcap_descriptor low = { fd, socket_inode(fd) };
	struct rlimit limit = { 0 };
	u64 inode = low.inode;
	int high;

	getrlimit(RLIMIT_NOFILE, &limit);
	high = fcntl(fd, F_DUPFD_CLOEXEC, (int)min(limit.rlim_cur, (rlim_t)CEILING) - ROOM);
	if (high >= 0)
		xcap_descriptor_close(&low);
	descriptor->lost_at = 0;
	WRITE_ONCE(descriptor->fd, high < 0 ? fd : high);
	store_release(descriptor->inode, inode);
}

int xcap_descriptor_get(const struct xcap_descriptor *descriptor)
{
	u64 inode = load_acquire(descriptor->inode);
	int fd = READ_ONCE(descriptor->fd);

	return inode && socket_inode(fd) == inode ? fd : -1;
}

bool xcap_descriptor_may_renew(struct xcap_descriptor *descriptor)
{
	u64 now = xcap_clock_monotonic();

	descriptor->lost_at = descriptor->lost_at ?: now;
	return !descriptor->inode || now - descriptor->lost_at >= RENEWAL_DELAY_NS;
}

void xcap_descriptor_close(struct xcap_descriptor *descriptor)
{
	int fd = xcap_descriptor_get(descriptor);

	WRITE_ONCE(descriptor->inode, 0);
	if (fd >= 0)
		close(fd);
}
