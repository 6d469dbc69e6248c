// SPDX-License-Identifier: MIT
#include <time.h>

#include "control/park_list.h"
#include "control/sys.h"
#include "probe/modules.h"
#include "probe/park.h"
#include "probe/process.h"
#include "probe/sites.h"
#include "probe/thread.h"

/* Any more are recorded in full. */
#define OBJECTS_MAX 2048
/* Each takes a record, and the smallest chunk must have room to spare. */
#define REQUESTS_PER_CHUNK 64
#define LOCK_NAP_NS (50 * NSEC_PER_USEC)
#define FOR_IDLENESS UINT64_MAX
#define FOR_GOOD (UINT64_MAX - 1)

static struct xcap_sites objects[OBJECTS_MAX];
static u32 objects_used;

/* A child of fork() keeps this, as it keeps the code. */
static struct {
	u64 owner;   /* a capture's id, FOR_IDLENESS, FOR_GOOD, or 0 while all sites are live */
	u32 applied; /* how much of that capture's list */
	int error;   /* why no more of it will be */
} park;

#define for_each_object(sites) \
	for (struct xcap_sites * (sites) = objects; (sites) < objects + objects_used; (sites)++)

static bool try_lock(void)
{
	return compare_swap(xcap_process.unshared->parking, 0, 1);
}

static void nap(void)
{
	xcap_sys(SYS_nanosleep, (&(struct timespec){ .tv_nsec = LOCK_NAP_NS }));
}

static void unlock(void)
{
	store_release(xcap_process.unshared->parking, 0);
}

/*
 * Signals are blocked under the lock, as on the slow path: a handler that calls exit()
 * would wait for it for ever. Returns the mask to restore.
 */
static u64 lock_and_block(void)
{
	for (;;) {
		u64 mask = xcap_thread_block_signals();

		if (try_lock())
			return mask;
		xcap_thread_restore_signals(mask);
		nap();
	}
}

static void unlock_and_unblock(u64 mask)
{
	unlock();
	xcap_thread_restore_signals(mask);
}

static u64 capture_of(const struct xcap_link *link)
{
	return link && link->buffer.header ? link->buffer.id : 0;
}

static bool is_current(const struct xcap_link *link)
{
	return link == load_acquire(xcap_process.unshared->link);
}

static bool is_settled(u64 capture)
{
	u64 owner = load_acquire(park.owner);

	return !owner || (capture ? owner == capture : owner >= FOR_GOOD);
}

/* Returns false if the right to write the code has gone since. */
static bool restore_all(void)
{
	bool all = true;

	for_each_object(sites) {
		bool held_open = sites->parked && park.owner != FOR_IDLENESS;

		all &= !xcap_sites_restore(sites);
		if (held_open)
			xcap_process_map_gate(sites->gate);
	}
	WRITE_ONCE(park.applied, 0);
	WRITE_ONCE(park.error, 0);
	store_release(park.owner, all ? 0 : FOR_GOOD);
	return all;
}

static void settle_locked(const struct xcap_link *link)
{
	if (is_settled(capture_of(link)) || !is_current(link))
		return;
	if (restore_all() || !capture_of(link))
		return;
	/* Calls will be missing, and so the trace must not claim to have them all. */
	xcap_chunk_count_loss(&link->buffer, 0);
	WRITE_ONCE(park.error, -EACCES);
	store_release(park.owner, capture_of(link));
}

bool xcap_park_settle(const struct xcap_link *link)
{
	if (is_settled(capture_of(link)))
		return true;
	if (!try_lock())
		return false;
	settle_locked(link);
	unlock();
	return is_settled(capture_of(link));
}

/* Chooses what the request asks of that object. The list is anybody's to write. */
static bool choose(struct xcap_sites *sites, const struct xcap_park_request *request)
{
	u64 start = sites->bias + request->address, size = request->size;

	if (sites->key != request->module || size == XCAP_PARK_WISH)
		return false;
	if (size == XCAP_PARK_FUNCTION && !xcap_sites_extent(sites, start, &start, &size))
		return false;
	return xcap_sites_choose(sites, start, size);
}

static void park_chosen(struct xcap_sites *sites)
{
	/* Or, once the capture has ended, no probe would get far enough to restore them. */
	if (!sites->parked)
		xcap_process_open_gate(sites->gate);
	xcap_sites_park(sites);
}

static void announce(struct xcap_writer *writer, u32 applied, u64 sp)
{
	xcap_window_put(xcap_writer_window(writer), writer->link->buffer.clock, writer->generation,
			&(struct xcap_entry){ .word = XCAP_RECORD_WORD(XCAP_RECORD_PARKED, applied),
					      .arg = -READ_ONCE(park.error),
					      .sp = sp });
}

/* The record comes first, so that a reader expects no exit that may not come. */
static void apply(struct xcap_writer *writer, const struct xcap_park_request *request, u64 sp)
{
	for_each_object(sites) {
		if (!choose(sites, request))
			continue;
		WRITE_ONCE(park.error, xcap_sites_open(sites));
		if (park.error)
			return;
		announce(writer, park.applied + 1, sp);
		park_chosen(sites);
	}
	WRITE_ONCE(park.applied, park.applied + 1);
}

static void adopt(u64 capture)
{
	for_each_object(sites) {
		if (sites->gate) {
			WRITE_ONCE(park.error, xcap_sites_try(sites));
			break;
		}
	}
	store_release(park.owner, capture);
}

static void serve_locked(struct xcap_writer *writer, u64 sp)
{
	const struct xcap_buffer *buffer = &writer->link->buffer;
	struct xcap_park_request request;

	if (!is_current(writer->link))
		return;
	if (!park.owner)
		adopt(buffer->id);
	for (int i = 0; i < REQUESTS_PER_CHUNK && park.owner == buffer->id && !park.error &&
			xcap_park_read(buffer, park.applied, &request);
	     i++)
		apply(writer, &request, sp);
}

void xcap_park_serve(struct xcap_writer *writer, u64 sp)
{
	const struct xcap_buffer *buffer = &writer->link->buffer;
	struct xcap_park_request request;
	bool has_work;

	if (!load_acquire(buffer->header->parking))
		return;
	has_work = !READ_ONCE(park.owner) ||
		   (!READ_ONCE(park.error) &&
		    xcap_park_read(buffer, READ_ONCE(park.applied), &request));
	if (has_work && try_lock()) {
		xcap_budget_pause(&writer->budget);
		serve_locked(writer, sp);
		xcap_budget_resume(&writer->budget, buffer);
		unlock();
	}
	/* In every chunk, for a child of fork() and for a ring that has lost the others. */
	if (load_acquire(park.owner) == buffer->id)
		announce(writer, READ_ONCE(park.applied), sp);
}

/* Lists the function, so that the collector and the capture's other processes learn of it. */
static void propose(const struct xcap_buffer *buffer, u64 address)
{
	for_each_object(sites) {
		struct xcap_park_request request = { sites->key, address - sites->bias,
						     XCAP_PARK_FUNCTION };
		u64 start, size;

		if (address - (u64)sites->code >= sites->code_size ||
		    address - sites->bias > UINT32_MAX)
			continue;
		if (!xcap_sites_extent(sites, address, &start, &size))
			request.size = XCAP_PARK_WISH;
		if (request.size == XCAP_PARK_WISH || xcap_sites_choose(sites, start, size))
			xcap_park_post(buffer, park.applied, request);
	}
}

void xcap_park_review(struct xcap_writer *writer)
{
	const struct xcap_buffer *buffer = &writer->link->buffer;
	const struct xcap_window *window = xcap_writer_window(writer);
	const struct xcap_record *records;
	u32 count;

	if (!window->cursor || !READ_ONCE(buffer->header->budget_millionths))
		return;
	records = xcap_buffer_records(buffer, window->chunk);
	count = (const struct xcap_record *)window->cursor - records;
	if (!xcap_budget_charge(&writer->budget, buffer, count) || !try_lock())
		return;
	if (park.owner == buffer->id && !park.error) {
		xcap_budget_pause(&writer->budget);
		xcap_budget_find_hot(buffer, records, count, propose);
		xcap_budget_resume(&writer->budget, buffer);
	}
	unlock();
}

/* The capture has been told already that this much of its list is parked. */
static void catch_up(struct xcap_sites *sites)
{
	struct xcap_link *link = park.applied ? xcap_link_get() : NULL;
	struct xcap_park_request request;

	if (!link)
		return;
	for (u32 i = 0; capture_of(link) == park.owner && i < park.applied; i++) {
		if (xcap_park_read(&link->buffer, i, &request) && choose(sites, &request) &&
		    !xcap_sites_open(sites))
			park_chosen(sites);
	}
	xcap_link_put(link);
}

void xcap_park_load(void *gate)
{
	struct xcap_sites loaded, *sites = objects;
	u64 mask;

	if (!xcap_sites_init(&loaded, gate))
		return;
	loaded.key = xcap_modules_key(gate);
	mask = lock_and_block();
	while (sites < objects + objects_used && sites->gate && sites->gate != gate)
		sites++;
	if (sites < objects + OBJECTS_MAX && !sites->gate) {
		xcap_copy(sites, &loaded, sizeof(loaded));
		objects_used += sites == objects + objects_used;
		catch_up(sites);
	}
	unlock_and_unblock(mask);
}

/* Blocks no signals: a program that was never recorded must exit with no system call of ours. */
void xcap_park_unload(const void *gate)
{
	while (!try_lock())
		nap();
	for_each_object(sites) {
		if (sites->gate == gate)
			xcap_sites_free(sites);
	}
	unlock();
}

static void park_all(u32 generation)
{
	__atomic_store_n(&park.owner, FOR_IDLENESS, __ATOMIC_SEQ_CST);
	/* A thread may have joined a capture just before. Any later one sees the owner. */
	if (generation != xcap_generation())
		return;
	for_each_object(sites) {
		if (!sites->gate || sites->idle)
			continue;
		sites->idle = true;
		xcap_sites_choose_all(sites);
		if (!xcap_sites_open(sites))
			xcap_sites_park(sites);
	}
}

void xcap_private_park(bool wanted)
{
	static u32 seen;
	struct xcap_link *link;
	u32 generation;
	u64 mask;

	if (READ_ONCE(seen) != xcap_generation())
		xcap_process_retry_device();
	generation = xcap_generation();
	WRITE_ONCE(seen, generation);
	link = xcap_link_get_fresh(generation);
	mask = lock_and_block();
	if (link)
		settle_locked(link);
	if (wanted && park.owner == FOR_IDLENESS)
		restore_all();
	if (link && !capture_of(link) && !wanted && is_settled(0))
		park_all(generation);
	unlock_and_unblock(mask);
	if (link)
		xcap_link_put(link);
}

void xcap_park_wake(void)
{
	if (xcap_process.enabled && load_acquire(park.owner))
		xcap_private_park(true);
}
