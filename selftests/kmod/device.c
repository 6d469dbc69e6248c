// SPDX-License-Identifier: GPL-2.0
/* /dev/xcap, for the tests. */

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device.h"

int device_open(void)
{
	int fd = open(XCAP_DEVICE, O_RDWR);

	CHECK(fd >= 0);
	return fd;
}

int device_open_as(uid_t id)
{
	int fd;

	CHECK(!seteuid(id));
	fd = device_open();
	CHECK(!seteuid(0));
	return fd;
}

static void *map(int fd, size_t size, int protection, off_t offset)
{
	void *address = mmap(NULL, size, protection, MAP_SHARED, fd, offset);

	CHECK(address != MAP_FAILED);
	return address;
}

const struct xcap_control *device_control(int fd)
{
	return map(fd, XCAP_PAGE_SIZE, PROT_READ, XCAP_MMAP_CONTROL);
}

int device_ioctl(int fd, unsigned long command, void *argument)
{
	return ioctl(fd, command, argument) ? -errno : 0;
}

int device_stop(int fd)
{
	return device_ioctl(fd, XCAP_IOC_STOP, NULL);
}

int device_comment(int fd, __u64 value, const char *text)
{
	struct xcap_comment_args args = { .size = sizeof(args), .value = value };

	memcpy(args.text, text, strnlen(text, sizeof(args.text)));
	return device_ioctl(fd, XCAP_IOC_COMMENT, &args);
}

int device_select(int fd, __u32 flags, __u64 id, struct xcap_select_args *info)
{
	*info = (struct xcap_select_args){ .size = sizeof(*info), .flags = flags, .id = id };
	return device_ioctl(fd, XCAP_IOC_SELECT, info);
}

int device_try_map(int fd, size_t size, int protection, int flags, off_t offset)
{
	void *address = mmap(NULL, size, protection, flags, fd, offset);

	if (address == MAP_FAILED)
		return -errno;
	return munmap(address, size);
}

__u64 device_selects(int fd, __u32 flags, __u64 id)
{
	struct xcap_select_args info;
	int err = device_select(fd, flags, id, &info);

	CHECK(!err || err == -ENOENT);
	return err ? 0 : info.id;
}

void capture_map(struct capture *capture, int fd, __u32 flags, __u64 id)
{
	struct xcap_geometry *geometry = &capture->geometry;
	char *ledger;

	CHECK(!device_select(fd, flags, id, &capture->info));
	xcap_geometry_init(geometry, capture->info.buffer_mib);
	ledger = map(fd, geometry->ledger_size, PROT_READ | PROT_WRITE, XCAP_MMAP_LEDGER);
	capture->header = (struct xcap_header *)ledger;
	capture->recycled = (__u64 *)(ledger + geometry->recycled_offset);
	capture->chunks = (struct xcap_chunk *)(ledger + geometry->chunks_offset);
	capture->payload =
		map(fd, geometry->payload_size, PROT_READ | PROT_WRITE, XCAP_MMAP_PAYLOAD);
}

void capture_unmap(struct capture *capture)
{
	CHECK(!munmap(capture->header, capture->geometry.ledger_size));
	CHECK(!munmap(capture->payload, capture->geometry.payload_size));
}
