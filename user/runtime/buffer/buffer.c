// SPDX-License-Identifier: MIT
#include <linux/ioctl.h>

#include "arch/page.h"
#include "runtime/base/sys.h"
#include "runtime/buffer/buffer.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
/* Of the address space that is left, a part of a buffer takes no more than this share. */
#define PART_DIVISOR 4

static int finish_mapping(struct xcap_buffer *buffer)
{
	const struct xcap_geometry *geometry = &buffer->geometry;

	if (!buffer->header || !buffer->payload) {
		xcap_buffer_unmap(buffer);
		return -ENOMEM;
	}
	buffer->clock = buffer->header->clock ? XCAP_CLOCK_MONOTONIC : XCAP_CLOCK_TSC;
	/* A program's core file is no place for other programs' records. */
	xcap_sys(SYS_madvise, buffer->header, geometry->ledger_size, MADV_DONTDUMP);
	xcap_sys(SYS_madvise, buffer->payload, geometry->payload_size, MADV_DONTDUMP);
	return 0;
}

/* Returns an address at which that much was free just now, or NULL. */
static char *find_address_space(u64 size)
{
	char *trial = xcap_sys_mmap(NULL, size, PROT_NONE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (trial)
		xcap_sys(SYS_munmap, trial, size);
	return trial;
}

/* The kernel maps a file's huge pages as such only at an address that is aligned for them. */
static char *find_aligned_space(u64 size)
{
	char *start = find_address_space(size + xcap_arch_huge_page_size());

	return start + -(uintptr_t)start % xcap_arch_huge_page_size();
}

static int map_whole_file(struct xcap_buffer *buffer, int fd)
{
	u64 size = xcap_geometry_size(&buffer->geometry);
	char *hint = xcap_buffer_wants_huge_pages(buffer) ? find_aligned_space(size) : NULL;

	buffer->header = xcap_sys_mmap(hint, size, READ_WRITE, MAP_SHARED, fd, 0);
	if (buffer->header)
		buffer->payload = (char *)buffer->header + buffer->geometry.ledger_size;
	return finish_mapping(buffer);
}

/* Fills in all but the mappings. */
static int describe_file(struct xcap_buffer *buffer, int fd)
{
	struct {
		u32 layout, buffer_mib;
		u64 id;
		u32 start_flags;
	} head = { 0 };
	struct stat st;

	xcap_zero(buffer, sizeof(*buffer));
	if (xcap_sys(SYS_pread64, fd, &head, sizeof(head), 0) != sizeof(head))
		return -EINVAL;
	if (head.layout != XCAP_LAYOUT)
		return -EPROTO;
	if (!head.buffer_mib || head.buffer_mib > XCAP_MAX_MIB || xcap_sys_stat(fd, "", &st))
		return -EINVAL;

	xcap_geometry_init(&buffer->geometry, head.buffer_mib);
	if ((u64)st.st_size != xcap_geometry_size(&buffer->geometry))
		return -EINVAL;
	buffer->id = head.id;
	buffer->flags = head.start_flags | XCAP_START_CACHED;
	return 0;
}

int xcap_buffer_map_file(struct xcap_buffer *buffer, int fd)
{
	return describe_file(buffer, fd) ?: map_whole_file(buffer, fd);
}

int xcap_buffer_map_file_part(struct xcap_buffer *buffer, int fd)
{
	struct xcap_geometry *geometry = &buffer->geometry;
	int err = describe_file(buffer, fd);

	if (err || (buffer->flags & XCAP_START_RING) || !(buffer->flags & XCAP_START_DRAIN))
		return err ?: -ENOMEM;
	do {
		/* The bitmap of recycled chunks is searched by whole words. */
		geometry->chunk_count = geometry->chunk_count / 2 / 64 * 64;
		geometry->payload_size = (u64)geometry->chunk_count * geometry->chunk_size;
		if (!geometry->chunk_count)
			return -ENOMEM;
	} while (!find_address_space(PART_DIVISOR * xcap_geometry_size(geometry)));
	return map_whole_file(buffer, fd);
}

int xcap_buffer_map_device(struct xcap_buffer *buffer, int fd,
			   const struct xcap_select_args *selected)
{
	xcap_zero(buffer, sizeof(*buffer));
	if (selected->layout != XCAP_LAYOUT)
		return -EPROTO;
	xcap_geometry_init(&buffer->geometry, selected->buffer_mib);
	buffer->id = selected->id;
	buffer->flags = selected->start_flags;
	buffer->in_module = true;
	buffer->header = xcap_sys_mmap(NULL, buffer->geometry.ledger_size, READ_WRITE, MAP_SHARED,
				       fd, XCAP_MMAP_LEDGER);
	buffer->payload = xcap_sys_mmap(NULL, buffer->geometry.payload_size, READ_WRITE, MAP_SHARED,
					fd, XCAP_MMAP_PAYLOAD);
	return finish_mapping(buffer);
}

void xcap_buffer_unmap(struct xcap_buffer *buffer)
{
	if (buffer->header)
		xcap_sys(SYS_munmap, buffer->header, buffer->geometry.ledger_size);
	if (buffer->payload)
		xcap_sys(SYS_munmap, buffer->payload, buffer->geometry.payload_size);
	buffer->header = NULL;
	buffer->payload = NULL;
}

void xcap_buffer_detach(const struct xcap_buffer *buffer)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;

	xcap_sys_mmap(buffer->header, buffer->geometry.ledger_size, READ_WRITE, flags, -1, 0);
	xcap_sys_mmap(buffer->payload, buffer->geometry.payload_size, READ_WRITE, flags, -1, 0);
}

/*
 * If /dev/shm is full, this returns an error where a store would raise SIGBUS. It asks for reading,
 * because tmpfs then maps 16 pages with one fault, and makes them writable all the same.
 */
bool xcap_buffer_populate(const struct xcap_buffer *buffer, const void *at, size_t size)
{
	size_t before = (uintptr_t)at % XCAP_PAGE_SIZE;
	long err;

	if (buffer->in_module)
		return true;
	err = xcap_sys(SYS_madvise, (const char *)at - before, before + size, MADV_POPULATE_READ);
	return err != -EFAULT && err != -ENOMEM;
}

u32 xcap_buffer_reserve_table(const struct xcap_buffer *buffer, size_t size)
{
	u32 chunks = DIV_ROUND_UP(size, buffer->geometry.chunk_size);
	u64 first = fetch_add(buffer->header->head, chunks);

	if (first > buffer->geometry.chunk_count - chunks)
		return 0;
	return xcap_buffer_populate(buffer, xcap_buffer_records(buffer, first), size) ? first + 1 :
											0;
}

void *xcap_buffer_table(const struct xcap_buffer *buffer, u32 number, size_t size)
{
	u64 offset = (u64)(number - 1) * buffer->geometry.chunk_size;

	return !number || offset + size > buffer->geometry.payload_size ? NULL :
									  buffer->payload + offset;
}

int xcap_device_select(struct xcap_select_args *selected, u32 flags)
{
	int fd = xcap_sys_open(XCAP_DEVICE, O_RDWR);
	int err;

	xcap_zero(selected, sizeof(*selected));
	if (fd < 0)
		return fd;
	selected->size = sizeof(*selected);
	selected->flags = flags;
	err = (int)xcap_sys(SYS_ioctl, fd, XCAP_IOC_SELECT, selected);
	if (err) {
		xcap_sys_close(fd);
		return err == -ENOENT ? -ESRCH : err;
	}
	return fd;
}
