// SPDX-License-Identifier: MIT
#include <sys/resource.h>

#include "arch/barrier.h"
#include "runtime/base/sys.h"
#include "runtime/base/text.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/buffer/park_list.h"
#include "runtime/buffer/registry.h"
#include "runtime/buffer/snapshot.h"

#define NAME_MAX_SIZE 24

static void snapshot_name(char *name, u32 number)
{
	xcap_text_put_number(xcap_text_put(name, "snapshot."), number, 10);
}

/* Returns the next snapshot's number, or 0 if the limits allow none now. */
static u32 reserve_number(const struct xcap_buffer *ring)
{
	struct xcap_header *header = ring->header;
	u64 last = READ_ONCE(header->snapshot_ns), now = xcap_buffer_monotonic(ring);

	if (READ_ONCE(header->snapshots) >= XCAP_SNAPSHOTS_MAX ||
	    (last && now - last < XCAP_SNAPSHOT_INTERVAL_NS) ||
	    !compare_swap(header->snapshot_ns, last, now))
		return 0;
	return fetch_add(header->snapshots, 1) + 1;
}

_Static_assert(XCAP_CHUNK_FREE < XCAP_CHUNK_OPEN && XCAP_CHUNK_CLAIMED < XCAP_CHUNK_OPEN &&
		       XCAP_CHUNK_OPEN < XCAP_CHUNK_HELD && XCAP_CHUNK_HELD < XCAP_CHUNK_FULL,
	       "a chunk has no records in the phases before OPEN");

static void copy_records(const struct xcap_buffer *ring, u32 index, char *payload)
{
	u32 size = ring->geometry.chunk_size;

	if (xcap_buffer_write_combined(ring))
		xcap_arch_copy_from_wc(payload + (u64)index * size,
				       xcap_buffer_records(ring, index), size);
	else
		xcap_copy(payload + (u64)index * size, xcap_buffer_records(ring, index), size);
}

/*
 * Copies the newest chunks first, since other threads go on overwriting the oldest. A chunk that is
 * reused during its copy is left out, and counted as overwritten.
 */
static void copy_chunks(const struct xcap_buffer *ring, char *copy)
{
	const struct xcap_geometry *geometry = &ring->geometry;
	struct xcap_header *header = (struct xcap_header *)copy;
	struct xcap_chunk *chunks = (struct xcap_chunk *)(copy + geometry->chunks_offset);

	for (u32 age = 1; age <= geometry->chunk_count; age++) {
		u32 index = (header->head + geometry->chunk_count - age) % geometry->chunk_count;
		struct xcap_chunk *chunk = &chunks[index];
		u32 phase = XCAP_STATE_PHASE(chunk->state);

		if (phase < XCAP_CHUNK_OPEN)
			continue;
		copy_records(ring, index, copy + geometry->ledger_size);
		if (XCAP_STATE_USE(load_acquire(xcap_buffer_chunk(ring, index)->state)) ==
		    XCAP_STATE_USE(chunk->state))
			continue;
		chunk->state = 0;
		header->overwritten += phase == XCAP_CHUNK_OPEN ? 0 : chunk->events;
		header->horizon = max(header->horizon, chunk->end_time);
	}
}

static void copy_table(const struct xcap_buffer *ring, char *copy, u32 number, size_t size)
{
	const char *table = xcap_buffer_table(ring, number, size);

	if (table)
		xcap_copy(copy + ring->geometry.ledger_size + (table - ring->payload), table, size);
}

static void copy_ring(const struct xcap_buffer *ring, struct xcap_header *header)
{
	struct xcap_clock_pair now = xcap_buffer_sample(ring);

	/* The id goes last, so that a copy that was cut short belongs to no capture. */
	xcap_copy(header, ring->header, ring->geometry.ledger_size);
	header->id = 0;
	header->stop = now;
	copy_chunks(ring, (char *)header);
	copy_table(ring, (char *)header, header->parking, XCAP_PARK_LIST_SIZE);
	copy_table(ring, (char *)header, header->filters, XCAP_FILTERS_SIZE);
	store_release(header->id, ring->id);
}

int xcap_snapshot_take(struct xcap_buffer *snapshot, const struct xcap_buffer *ring)
{
	u64 size = xcap_geometry_size(&ring->geometry);

	xcap_copy(snapshot, ring, sizeof(*snapshot));
	snapshot->header = xcap_sys_mmap(NULL, size, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (!snapshot->header)
		return -ENOMEM;
	snapshot->payload = (char *)snapshot->header + ring->geometry.ledger_size;
	snapshot->flags |= XCAP_START_CACHED;
	copy_ring(ring, snapshot->header);
	return 0;
}

static int fill(int fd, const struct xcap_buffer *ring)
{
	u64 size = xcap_geometry_size(&ring->geometry);
	struct rlimit limit = { 0 };
	struct xcap_header *header;
	int err;

	xcap_sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
	err = size > limit.rlim_cur ? -EFBIG : (int)xcap_sys(SYS_fallocate, fd, 0, 0, size);
	if (err)
		return err;
	header =
		xcap_sys_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
	if (!header)
		return -ENOMEM;
	copy_ring(ring, header);
	xcap_sys(SYS_munmap, header, size);
	return 0;
}

static int save_as(const struct xcap_buffer *ring, u32 uid, u32 number)
{
	int dir = xcap_registry_open_dir(uid), fd, err;
	char name[NAME_MAX_SIZE];

	if (dir < 0)
		return dir;
	snapshot_name(name, number);
	xcap_sys(SYS_unlinkat, dir, name, 0);
	fd = xcap_sys_openat(dir, name, O_RDWR | O_CREAT | O_EXCL, 0600);
	err = fd < 0 ? fd : fill(fd, ring);
	if (err)
		xcap_sys(SYS_unlinkat, dir, name, 0);
	xcap_sys_close(fd);
	xcap_sys_close(dir);
	return err;
}

int xcap_snapshot_save(const struct xcap_buffer *ring, u32 uid)
{
	u64 number = reserve_number(ring);
	int err = number ? save_as(ring, uid, number) : 0;

	if (err)
		compare_swap(ring->header->snapshots, number, number - 1);
	return err;
}

int xcap_snapshot_map(struct xcap_buffer *snapshot, u32 uid, u64 id, u32 number)
{
	int dir = xcap_registry_open_dir(uid), fd, err;
	char name[NAME_MAX_SIZE];

	if (dir < 0)
		return dir;
	snapshot_name(name, number);
	fd = xcap_sys_openat(dir, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
	err = fd < 0 ? fd : xcap_buffer_map_file(snapshot, fd);
	if (!err && snapshot->id != id) {
		xcap_buffer_unmap(snapshot);
		err = -ENOENT;
	}
	xcap_sys_close(fd);
	xcap_sys_close(dir);
	return err;
}

void xcap_snapshot_remove_all(u32 uid)
{
	int dir = xcap_registry_open_dir(uid);
	char name[NAME_MAX_SIZE];

	for (u32 number = 1; dir >= 0 && number <= XCAP_SNAPSHOTS_MAX; number++) {
		snapshot_name(name, number);
		xcap_sys(SYS_unlinkat, dir, name, 0);
	}
	xcap_sys_close(dir);
}
