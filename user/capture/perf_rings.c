// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "capture/perf_rings.h"

#define RING_SIZE_MIN (16 << 10)

/* Linux 6.0's, which older headers lack. */
#define FORMAT_LOST (1U << 4)

/* Ends every record. */
struct sample_id {
	u32 pid, tid;
	u64 ns;
};

union raw_record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		u32 pid, parent_pid, tid, parent_tid;
	} task;
	struct {
		struct perf_event_header header;
		u32 pid, tid;
		char name[XCAP_NAME_MAX + 1];
	} comm;
	struct {
		struct perf_event_header header;
		u64 id, count;
	} lost;
	char bytes[64];
};

/* An event that counts nothing, and asks for nothing of the kernel's own, needs no privilege. */
static struct perf_event_attr describe(const struct xcap_perf_rings *rings)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = rings->counts_lost ? FORMAT_LOST : 0,
		.exclude_kernel = true,
		.exclude_hv = true,
		.sample_id_all = true,
		.context_switch = true,
		.comm = true,
		.task = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static int open_event(struct perf_event_attr *attr, u32 tid, size_t cpu)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* It is the caller's, and stays off there: only the copies that children inherit are turned on. */
static int open_own_event(const struct xcap_perf_rings *rings, size_t cpu, bool commands)
{
	struct perf_event_attr attr = describe(rings);

	attr.disabled = true;
	attr.inherit = commands;
	attr.enable_on_exec = commands;
	return open_event(&attr, 0, cpu);
}

static void unmap_all(struct xcap_perf_rings *rings)
{
	xcap_array_for_each(ring, &rings->cpus) {
		if (ring->page)
			munmap(ring->page, XCAP_PAGE_SIZE + rings->size);
		ring->page = NULL;
	}
}

static bool map_all(struct xcap_perf_rings *rings)
{
	xcap_array_for_each(ring, &rings->cpus) {
		void *page = mmap(NULL, XCAP_PAGE_SIZE + rings->size, PROT_READ | PROT_WRITE,
				  MAP_SHARED, ring->fds.at[0], 0);

		if (page == MAP_FAILED) {
			unmap_all(rings);
			return false;
		}
		ring->page = page;
	}
	return true;
}

int xcap_perf_rings_open(struct xcap_perf_rings *rings, size_t size, bool commands)
{
	*rings = (struct xcap_perf_rings){ .counts_lost = true };
	/* Those that are offline too, as they may come back. */
	for (size_t cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++) {
		int fd = open_own_event(rings, cpu, commands);
		struct xcap_perf_ring *ring;

		if (fd == -EINVAL && !cpu) {
			rings->counts_lost = false;
			fd = open_own_event(rings, cpu, commands);
		}
		if (fd < 0)
			return fd;
		ring = xcap_array_add(&rings->cpus);
		*xcap_array_add(&ring->fds) = fd;
	}
	for (rings->size = max(size, (size_t)RING_SIZE_MIN); rings->size >= RING_SIZE_MIN;
	     rings->size /= 2) {
		if (map_all(rings))
			return 0;
	}
	return -ENOBUFS;
}

int xcap_perf_rings_watch(struct xcap_perf_rings *rings, u32 tid)
{
	struct perf_event_attr attr = describe(rings);

	attr.inherit = true;
	attr.inherit_thread = true;
	xcap_array_for_each(ring, &rings->cpus) {
		int fd = open_event(&attr, tid, ring - rings->cpus.at);

		if (fd < 0)
			return fd;
		*xcap_array_add(&ring->fds) = fd;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fds.at[0]))
			return -errno;
	}
	return 0;
}

static void add_record(struct xcap_perf_rings *rings, struct xcap_perf_ring *ring,
		       struct xcap_perf_record record)
{
	if (record.type == PERF_RECORD_LOST)
		ring->lost += record.value;
	record.cpu = ring - rings->cpus.at;
	record.order = rings->records.count;
	*xcap_array_add(&rings->records) = record;
}

static struct xcap_perf_record parse(const union raw_record *raw)
{
	struct xcap_perf_record record = { .type = raw->header.type, .misc = raw->header.misc };
	struct sample_id id;

	memcpy(&id, raw->bytes + raw->header.size - sizeof(id), sizeof(id));
	record.ns = id.ns;
	record.task = (struct xcap_kernel_task){ id.tid, id.pid };
	if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) {
		record.task = (struct xcap_kernel_task){ raw->task.tid, raw->task.pid };
		record.value = raw->task.parent_tid;
	} else if (record.type == PERF_RECORD_COMM) {
		record.task = (struct xcap_kernel_task){ raw->comm.tid, raw->comm.pid };
		memcpy(record.task.name, raw->comm.name, strnlen(raw->comm.name, XCAP_NAME_MAX));
	} else if (record.type == PERF_RECORD_LOST) {
		record.value = raw->lost.count;
	}
	return record;
}

static void read_ring(struct xcap_perf_rings *rings, struct xcap_perf_ring *ring)
{
	const char *data = (const char *)ring->page + XCAP_PAGE_SIZE;
	u64 head = load_acquire(ring->page->data_head);
	union raw_record raw;

	for (u64 tail = ring->page->data_tail; tail < head; tail += raw.header.size) {
		size_t offset = tail & (rings->size - 1);
		size_t part = min(sizeof(raw), rings->size - offset);

		memcpy(raw.bytes, data + offset, part);
		memcpy(raw.bytes + part, data, sizeof(raw) - part);
		if (raw.header.size < sizeof(raw.header) + sizeof(struct sample_id))
			break;
		if (raw.header.size <= sizeof(raw))
			add_record(rings, ring, parse(&raw));
	}
	/* The copies are done before the kernel can see the room. */
	store_release(ring->page->data_tail, head);
}

/* The kernel tells of a loss only in front of the next record, and there may be none. */
static void read_untold_loss(struct xcap_perf_rings *rings, struct xcap_perf_ring *ring)
{
	struct xcap_perf_record record = { .ns = UINT64_MAX, .type = PERF_RECORD_LOST };
	u64 total = 0;

	xcap_array_for_each(fd, &ring->fds) {
		struct {
			u64 value, lost;
		} counts;

		if (read(*fd, &counts, sizeof(counts)) == sizeof(counts))
			total += counts.lost;
	}
	record.value = total - min(total, ring->lost);
	add_record(rings, ring, record);
}

static int by_time(const void *left, const void *right)
{
	const struct xcap_perf_record *a = left, *b = right;

	return compare(a->ns, b->ns) ?: compare(a->order, b->order);
}

void xcap_perf_rings_read(struct xcap_perf_rings *rings, bool last)
{
	rings->records.count = 0;
	xcap_array_for_each(ring, &rings->cpus) {
		read_ring(rings, ring);
		if (last && rings->counts_lost)
			read_untold_loss(rings, ring);
	}
	xcap_array_sort(&rings->records, by_time);
}

void xcap_perf_rings_close(struct xcap_perf_rings *rings)
{
	unmap_all(rings);
	xcap_array_for_each(ring, &rings->cpus) {
		xcap_array_for_each(fd, &ring->fds)
			close(*fd);
		xcap_array_free(&ring->fds);
	}
	xcap_array_free(&rings->cpus);
	xcap_array_free(&rings->records);
}
