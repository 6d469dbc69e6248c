// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "runtime/base/clock.h"
#include "runtime/base/sys.h"
#include "runtime/buffer/capture.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/buffer/omission.h"
#include "runtime/buffer/park_list.h"
#include "runtime/probe/modules.h"
#include "runtime/probe/park.h"
#include "runtime/probe/park_state.h"
#include "runtime/probe/patched.h"
#include "runtime/probe/process.h"
#include "runtime/probe/review.h"
#include "runtime/probe/stub_abi.h"

/* Each request that is applied takes a record, and the smallest chunk must have room to spare. */
#define REQUESTS_PER_CHUNK 64

_Static_assert(FOR_IDLENESS > FOR_GOOD, "is_settled() tests for both with one comparison");

static u64 capture_of(const struct xcap_link *link)
{
	return link && link->buffer.header ? link->buffer.id : 0;
}

/* A capture of 0 stands for none. Sites may then stay parked, unless it was for a capture. */
static bool is_settled(u64 capture)
{
	u64 owner = load_acquire(xcap_park.owner);

	return !owner || (capture ? owner == capture : owner >= FOR_GOOD);
}

static bool any_parked(void)
{
	for_each_object(sites) {
		if (xcap_sites_any_parked(sites))
			return true;
	}
	return false;
}

/*
 * Returns 0, or -errno if the process has lost the right to write its code. It also undoes the
 * opening of gates by park_chosen().
 */
static int restore_all(void)
{
	int err = 0;

	for_each_object(sites) {
		err = xcap_sites_restore(sites) ?: err;
		if (sites->holds_gate)
			xcap_process_map_gate(sites->gate);
		sites->holds_gate = false;
	}
	return err;
}

/*
 * A parked site leaves no sign of a call, so a capture that has run while one was parked is
 * told that it may lack calls. That report comes after the sites are back. Whoever starts a
 * capture and waits for them can therefore withdraw every report that is there by then.
 */
static void restore_for(const struct xcap_link *link)
{
	u64 capture = capture_of(link);
	int err;

	WRITE_ONCE(xcap_park.applied, 0);
	WRITE_ONCE(xcap_park.error, 0);
	xcap_review_reset();
	xcap_park.missed |= any_parked();
	/* If xcapctl has restored them all, other threads need not drop events during the rest. */
	if (!xcap_park.missed)
		store_release(xcap_park.owner, 0);
	err = restore_all();
	if (load_acquire(xcap_patched))
		xcap_patched->restore();
	if (capture && xcap_park.missed)
		xcap_omission_report(&link->buffer,
				     err ? XCAP_OMITTED_UNPARK_FAILED : XCAP_OMITTED_PARKED);
	/* Another capture may have begun meanwhile. The owner stays until that one is told too. */
	if (xcap_park.missed && !xcap_link_is_fresh(link, xcap_generation()))
		return;
	xcap_park.missed = false;
	WRITE_ONCE(xcap_park.error, capture ? err : 0);
	store_release(xcap_park.owner, err ? capture ?: FOR_GOOD : 0);
}

static void settle_locked(const struct xcap_link *link)
{
	if (!is_settled(capture_of(link)) && xcap_link_is_current(link))
		restore_for(link);
}

bool xcap_park_settle(const struct xcap_link *link)
{
	u64 capture = capture_of(link);

	if (is_settled(capture))
		return true;
	if (xcap_park_try_lock()) {
		settle_locked(link);
		xcap_park_unlock();
	}
	if (is_settled(capture))
		return true;
	/* The caller drops its event. */
	if (capture)
		xcap_omission_report(&link->buffer, XCAP_OMITTED_PARKED);
	return false;
}

/*
 * Chooses the sites that the request names in that object. Any process in the capture can write to
 * the list, so the request is not trusted.
 */
static bool choose(struct xcap_sites *sites, const struct xcap_park_request *request)
{
	u64 start = sites->bias + request->address, size = request->size;

	if (sites->key != request->module || size >= XCAP_PARK_RESTORE)
		return false;
	if (size == XCAP_PARK_FUNCTION && !xcap_sites_extent(sites, start, &start, &size))
		return false;
	return xcap_sites_choose(sites, start, size);
}

/* Does nothing unless the request is to restore a function of that object. */
static void restore_if_asked(struct xcap_sites *sites, const struct xcap_park_request *request)
{
	u64 start, size;

	if (sites->key == request->module && request->size == XCAP_PARK_RESTORE &&
	    xcap_sites_extent(sites, sites->bias + request->address, &start, &size) &&
	    !xcap_sites_restore_range(sites, start, size))
		xcap_review_note(request);
}

static void park_chosen(struct xcap_sites *sites)
{
	/*
	 * Hold the gate open. Otherwise the probes would return at once after the capture has
	 * ended, and none would reach the code that restores the sites.
	 */
	if (!sites->holds_gate) {
		sites->holds_gate = true;
		xcap_process_open_gate(sites->gate);
		xcap_sys(SYS_mprotect, sites->gate, XCAP_GATE_PAGE, PROT_READ);
	}
	xcap_sites_park(sites);
}

/* Records how many requests have been applied. Returns false if the chunk is full. */
static bool announce(struct xcap_window *window, u32 applied, u64 sp)
{
	struct xcap_entry entry = { .word = XCAP_RECORD_WORD(XCAP_RECORD_PARKED, applied),
				    .arg = -READ_ONCE(xcap_park.error),
				    .sp = sp };

	return xcap_window_put(window, window->generation, &entry);
}

/*
 * The record is written before the sites are parked, so that a reader always knows which exits may
 * be missing.
 */
static bool apply(struct xcap_window *window, const struct xcap_park_request *request, u64 sp)
{
	if (request->size == XCAP_PARK_RESTORE && !announce(window, xcap_park.applied + 1, sp))
		return false;
	for_each_object(sites) {
		restore_if_asked(sites, request);
		if (!choose(sites, request))
			continue;
		WRITE_ONCE(xcap_park.error, xcap_sites_open(sites));
		if (xcap_park.error)
			return false;
		if (!announce(window, xcap_park.applied + 1, sp)) {
			xcap_sites_cancel(sites);
			return false;
		}
		park_chosen(sites);
		xcap_review_note(request);
	}
	if (load_acquire(xcap_patched)) {
		if (!announce(window, xcap_park.applied + 1, sp))
			return false;
		if (xcap_patched->apply(request))
			xcap_review_note(request);
	}
	WRITE_ONCE(xcap_park.applied, xcap_park.applied + 1);
	return true;
}

/* Makes the capture the owner, and finds out now whether the code can be written at all. */
static void adopt(const struct xcap_link *link)
{
	struct xcap_sites *first = object_from(xcap_park.objects);

	if (first)
		WRITE_ONCE(xcap_park.error, xcap_sites_try(first));
	WRITE_ONCE(xcap_park.generation, READ_ONCE(link->generation));
	store_release(xcap_park.owner, capture_of(link));
}

static void serve_locked(struct xcap_window *window, const struct xcap_buffer *buffer, u64 sp)
{
	const struct xcap_link *link = container_of(buffer, struct xcap_link, buffer);
	struct xcap_park_request request;

	if (!xcap_link_is_current(link))
		return;
	if (!xcap_park.owner)
		adopt(link);
	for (int i = 0; i < REQUESTS_PER_CHUNK && xcap_park.owner == buffer->id && !xcap_park.error;
	     i++) {
		if (!xcap_park_read(buffer, xcap_park.applied, &request) ||
		    !apply(window, &request, sp))
			break;
	}
}

void xcap_park_serve(struct xcap_window *window, struct xcap_budget *budget, u64 sp)
{
	const struct xcap_buffer *buffer = READ_ONCE(window->buffer);
	struct xcap_park_request request;
	bool has_work;
	u64 mask;

	budget->last_object = load_acquire(xcap_park.last_serial);
	if (!buffer || !xcap_park_list_exists(buffer))
		return;
	has_work = !READ_ONCE(xcap_park.owner) ||
		   (!READ_ONCE(xcap_park.error) &&
		    xcap_park_read(buffer, READ_ONCE(xcap_park.applied), &request));
	if (has_work && xcap_park_try_lock_and_block(&mask)) {
		xcap_budget_pause(budget);
		serve_locked(window, buffer, sp);
		xcap_budget_resume(budget, buffer);
		xcap_park_unlock_and_unblock(mask);
	}
	/*
	 * Every chunk repeats this, for a child of fork() and for a ring that loses older chunks.
	 */
	if (load_acquire(xcap_park.owner) == buffer->id)
		announce(window, READ_ONCE(xcap_park.applied), sp);
}

/* Applies to a new object the requests that the capture has been told are applied. */
static void catch_up(struct xcap_sites *sites, const struct xcap_link *link)
{
	struct xcap_park_request request;

	for (u32 i = 0; capture_of(link) == xcap_park.owner && i < xcap_park.applied; i++) {
		if (!xcap_park_read(&link->buffer, i, &request))
			break;
		restore_if_asked(sites, &request);
		if (!choose(sites, &request) || xcap_sites_open(sites))
			continue;
		park_chosen(sites);
		xcap_review_note(&request);
	}
}

/* Another thread of the parent may have had pages open, and the child has no such thread. */
static void after_fork_in_child(void)
{
	for_each_object(sites)
		xcap_code_pages_close(&sites->pages);
}

static void add_object(struct xcap_sites *sites, struct xcap_sites *loaded,
		       const struct xcap_link *link)
{
	u8 *gate = loaded->gate;

	/* The gate comes last, so that the child of a fork() never finds half an entry. */
	loaded->gate = NULL;
	loaded->serial = xcap_park.last_serial + 1;
	xcap_copy(sites, loaded, sizeof(*sites));
	store_release(sites->gate, gate);
	xcap_park.objects_used += sites == xcap_park.objects + xcap_park.objects_used;
	store_release(xcap_park.last_serial, sites->serial);
	xcap_budget_forget((u64)sites->code, sites->code_size);
	catch_up(sites, link);
}

void xcap_park_load(void *gate, const struct xcap_link *link)
{
	struct xcap_sites loaded, *sites = xcap_park.objects;
	u64 mask;

	if (!xcap_sites_init(&loaded, gate))
		return;
	/* The loader runs one constructor at a time. */
	if (!xcap_park.last_serial) {
		pthread_atfork(NULL, NULL, after_fork_in_child);
		xcap_code_sync_prepare();
	}
	loaded.key = xcap_modules_key(gate);
	mask = xcap_park_lock_and_block();
	while (sites < xcap_park.objects + xcap_park.objects_used && sites->gate &&
	       sites->gate != gate)
		sites++;
	if (sites < xcap_park.objects + PARK_OBJECTS_MAX && !sites->gate)
		add_object(sites, &loaded, link);
	xcap_park_unlock_and_unblock(mask);
}

/*
 * This blocks no signals, so that a program that was never recorded exits without any system call
 * of ours.
 */
void xcap_park_unload(const void *gate)
{
	xcap_park_lock();
	for_each_object(sites) {
		if (sites->gate == gate)
			xcap_sites_free(sites);
	}
	xcap_park_unlock();
}

static void park_all(u32 generation)
{
	if (xcap_park.owner != FOR_IDLENESS)
		WRITE_ONCE(xcap_park.idle_since, xcap_clock_monotonic());
	__atomic_store_n(&xcap_park.owner, FOR_IDLENESS, __ATOMIC_SEQ_CST);
	/* A thread may have joined a capture just before. Any later one sees the owner. */
	if (generation != xcap_generation())
		return;
	for_each_object(sites) {
		if (sites->idle)
			continue;
		sites->idle = true;
		xcap_idle_file_set(&xcap_process.unshared->idle_file, xcap_park.idle_since);
		xcap_sites_choose_all(sites);
		if (!xcap_sites_open(sites))
			xcap_sites_park(sites);
	}
}

static bool has_idle_sites(void)
{
	u64 mask = xcap_park_lock_and_block();
	bool found = xcap_park.owner == FOR_IDLENESS && any_parked();

	xcap_park_unlock_and_unblock(mask);
	return found;
}

/*
 * A capture can start and stop between two of the agent's checks. The process then never joins it,
 * but the capture must still be told that it lacks this process's calls.
 */
static void report_to_unseen_capture(void)
{
	struct xcap_capture capture;

	if (!has_idle_sites() || xcap_capture_open_user(&capture))
		return;
	if (!xcap_buffer_running(&capture.buffer) &&
	    xcap_buffer_monotonic(&capture.buffer) - capture.buffer.header->start.monotonic_ns <
		    xcap_clock_monotonic() - READ_ONCE(xcap_park.idle_since))
		xcap_omission_report(&capture.buffer, XCAP_OMITTED_PARKED);
	xcap_capture_close(&capture);
}

void xcap_park_update(const struct xcap_link *link, u32 generation, bool wanted)
{
	struct xcap_idle_file *file = &xcap_process.unshared->idle_file;
	u64 mask;

	if (READ_ONCE(xcap_park.generation) != generation && !capture_of(link))
		report_to_unseen_capture();
	mask = xcap_park_lock_and_block();
	settle_locked(link);
	if (wanted && xcap_park.owner == FOR_IDLENESS)
		restore_for(link);
	if (!capture_of(link) && !wanted && is_settled(0))
		park_all(generation);
	if (is_settled(capture_of(link)))
		WRITE_ONCE(xcap_park.generation, generation);
	xcap_idle_file_set(file, xcap_park.owner == FOR_IDLENESS && any_parked() ?
					 xcap_park.idle_since :
					 0);
	xcap_park_unlock_and_unblock(mask);
}

bool xcap_park_in_use(void)
{
	return load_acquire(xcap_park.owner);
}

bool xcap_park_is_up_to_date(u32 generation)
{
	return READ_ONCE(xcap_park.generation) == generation;
}
