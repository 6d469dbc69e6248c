// SPDX-License-Identifier: MIT
#include <linux/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

#include "arch/page.h"
#include "runtime/base/sys.h"
#include "runtime/buffer/file_memory.h"

/* Of a command's buffer, this much of the notes is kept ready beyond those that are written. */
#define NOTES_AHEAD_BYTES (256U << 10)
/* Its first chunks are allocated in steps, up to what a busy thread needs without or with a budget. */
#define STEP_BYTES (512ULL << 10)
#define BUSY_BYTES (12ULL << 20)
#define BUDGET_BYTES (1ULL << 20)

/* Asking tmpfs for more than the machine has would call the OOM killer, not fail. */
static int check_room(u64 size)
{
	struct sysinfo machine;
	struct rlimit limit = { 0 };

	xcap_zero(&machine, sizeof(machine));
	xcap_sys(SYS_sysinfo, &machine);
	if (size > (u64)machine.totalram * machine.mem_unit / 2)
		return -ENOMEM;
	xcap_sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
	return size > limit.rlim_cur ? -EFBIG : 0;
}

static int allocate(int fd, u64 from, u64 to)
{
	int err;

	do {
		err = (int)xcap_sys(SYS_fallocate, fd, 0, from, to - from);
	} while (err == -EINTR);
	return err;
}

int xcap_file_memory_begin(int fd, u64 size)
{
	int err = check_room(size) ?: allocate(fd, 0, XCAP_PAGE_SIZE);

	return err ?: (int)xcap_sys(SYS_ftruncate, fd, size);
}

static u64 file_size(const struct xcap_capture *capture)
{
	return xcap_geometry_size(&capture->buffer.geometry);
}

/* The whole file is one mapping; see xcap_buffer_map_file(). */
static long advise(const struct xcap_capture *capture, u64 offset, u64 size, int advice)
{
	return xcap_sys(SYS_madvise, (char *)capture->buffer.header + offset, size, advice);
}

/*
 * /dev/shm has no huge pages as it is usually mounted, but from Linux 6.1 on, MADV_COLLAPSE makes
 * one all the same, out of any small page in the range and zeroes.
 */
static bool make_huge_page(const struct xcap_capture *capture, u64 offset)
{
	return offset + xcap_arch_huge_page_size() <= file_size(capture) &&
	       !advise(capture, offset, xcap_arch_page_size(), MADV_POPULATE_READ) &&
	       !advise(capture, offset, xcap_arch_huge_page_size(), MADV_COLLAPSE);
}

/* That takes Linux 5.14. */
static bool can_populate(void)
{
	return !xcap_sys(SYS_madvise, 0, 0, MADV_POPULATE_WRITE);
}

/* The first release of libxcap, which static programs carry, allocates nothing for its notes. */
static void keep_notes_ahead(struct xcap_capture *capture)
{
	const struct xcap_geometry *geometry = &capture->buffer.geometry;
	u64 from = geometry->notes_size - capture->notes_left;
	u64 size = min(capture->notes_left, NOTES_AHEAD_BYTES);

	if (size && READ_ONCE(capture->buffer.header->notes_head) + NOTES_AHEAD_BYTES > from &&
	    !allocate(capture->fd, geometry->notes_offset + from,
		      geometry->notes_offset + from + size))
		capture->notes_left -= size;
}

static bool fits(const struct xcap_capture *capture)
{
	struct statfs room;

	xcap_zero(&room, sizeof(room));
	xcap_sys(SYS_fstatfs, capture->fd, &room);
	return room.f_bavail * room.f_bsize >= file_size(capture);
}

static int allocate_all(struct xcap_capture *capture)
{
	bool wants_huge = xcap_buffer_wants_huge_pages(&capture->buffer) && fits(capture);

	capture->reserved = 0;
	capture->notes_left = 0;
	for (u64 offset = 0; wants_huge && make_huge_page(capture, offset);)
		offset += xcap_arch_huge_page_size();
	return allocate(capture->fd, 0, file_size(capture));
}

/*
 * Small pages take a millisecond for each MiB, so a command does not wait for its buffer, which
 * only has to fit in /dev/shm. A writer allocates what it finds missing; see xcap_buffer_populate().
 */
int xcap_file_memory_reserve(struct xcap_capture *capture, bool lazily)
{
	const struct xcap_geometry *geometry = &capture->buffer.geometry;

	if (!lazily || !fits(capture) || !can_populate())
		return allocate_all(capture);
	capture->reserved = geometry->ledger_size;
	capture->notes_left = geometry->notes_size;
	keep_notes_ahead(capture);
	return allocate(capture->fd, 0, geometry->notes_offset);
}

bool xcap_file_memory_reserve_step(struct xcap_capture *capture)
{
	const struct xcap_buffer *buffer = &capture->buffer;
	u64 wanted = READ_ONCE(buffer->header->budget_millionths) ? BUDGET_BYTES : BUSY_BYTES;

	keep_notes_ahead(capture);
	if (!capture->reserved)
		return false;
	advise(capture, capture->reserved, STEP_BYTES, MADV_POPULATE_WRITE);
	capture->reserved += STEP_BYTES;
	if (capture->reserved >= min(buffer->geometry.ledger_size + wanted, file_size(capture)))
		capture->reserved = 0;
	return capture->reserved;
}

void xcap_file_memory_prefault(const struct xcap_capture *capture)
{
	const struct xcap_geometry *geometry = &capture->buffer.geometry;

	advise(capture, geometry->ledger_size, geometry->payload_size, MADV_POPULATE_WRITE);
}
