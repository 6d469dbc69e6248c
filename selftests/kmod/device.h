/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTESTS_KMOD_DEVICE_H
#define SELFTESTS_KMOD_DEVICE_H

#include <linux/xcap.h>

#include "system.h"

/* A capture, selected and mapped. */
struct capture {
	struct xcap_select_args info;
	struct xcap_geometry geometry;
	struct xcap_header *header;
	struct xcap_chunk *chunks;
	__u64 *recycled;
	char *payload;
};

/* The arguments are initialisers of struct xcap_start_args. */
#define START(fd, ...)                                                                  \
	device_ioctl(fd, XCAP_IOC_START,                                                \
		     &(struct xcap_start_args){ .size = sizeof(struct xcap_start_args), \
						__VA_ARGS__ })

int device_open(void);
/* Opens the device with @id for the effective uid, and changes back. */
int device_open_as(uid_t id);
const struct xcap_control *device_control(int fd);

/* These return 0 or -errno. */
int device_ioctl(int fd, unsigned long command, void *argument);
int device_stop(int fd);
int device_comment(int fd, __u64 value, const char *text);
int device_select(int fd, __u32 flags, __u64 id, struct xcap_select_args *info);
/* Maps, and unmaps again. */
int device_try_map(int fd, size_t size, int protection, int flags, off_t offset);

/* The id of the capture that these arguments select, or 0. */
__u64 device_selects(int fd, __u32 flags, __u64 id);

void capture_map(struct capture *capture, int fd, __u32 flags, __u64 id);
void capture_unmap(struct capture *capture);

#endif
