// SPDX-License-Identifier: MIT
#include <linux/falloc.h>
#include <sys/file.h>

#include "runtime/base/clock.h"
#include "runtime/base/procfs.h"
#include "runtime/base/sys.h"
#include "runtime/base/text.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/buffer/file_capture.h"
#include "runtime/buffer/file_memory.h"
#include "runtime/buffer/park_list.h"
#include "runtime/buffer/registry.h"

/* The file has this name until it is whole, so a start that is killed leaves one at most. */
#define UNFINISHED "new"

static int create_file(struct xcap_capture *capture, int dir, const struct xcap_start_args *args)
{
	u32 mib = args->buffer_mib ?: XCAP_DEFAULT_MIB;
	bool drains = args->flags & XCAP_START_DRAIN;
	struct xcap_geometry geometry;
	struct xcap_header *header;
	int err;

	if (mib > XCAP_MAX_MIB)
		return -E2BIG;
	xcap_geometry_init(&geometry, mib);

	xcap_sys(SYS_unlinkat, dir, UNFINISHED, 0);
	capture->fd = xcap_sys_openat(dir, UNFINISHED, O_RDWR | O_CREAT | O_EXCL, 0600);
	if (capture->fd < 0)
		return capture->fd;
	xcap_sys(SYS_fchmod, capture->fd, 0600);
	err = xcap_file_memory_begin(capture->fd, xcap_geometry_size(&geometry));
	if (err)
		return err;

	header = xcap_sys_mmap(NULL, XCAP_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			       capture->fd, 0);
	if (!header)
		return -ENOMEM;
	header->layout = XCAP_LAYOUT;
	header->buffer_mib = mib;
	header->start_flags = args->flags | XCAP_START_CACHED;
	header->clock = xcap_clock_choose();
	header->pid_namespace = xcap_procfs_pid_namespace(0);
	while (!header->id && (!err || err == -EINTR))
		err = (int)min(xcap_sys(SYS_getrandom, &header->id, sizeof(header->id), 0), 0L);
	err = header->id ? 0 : err;
	xcap_sys(SYS_munmap, header, XCAP_PAGE_SIZE);
	err = err ?: xcap_buffer_map_file(&capture->buffer, capture->fd);
	err = err ?: xcap_file_memory_reserve(capture, drains && args->scope == XCAP_SCOPE_COMMAND);
	if (err)
		return err;
	if (!drains)
		xcap_file_memory_prefault(capture);
	if (args->budget_millionths && xcap_park_list_create(&capture->buffer))
		capture->buffer.header->budget_millionths = args->budget_millionths;
	xcap_buffer_start_clock(&capture->buffer);
	return 0;
}

/* Gives the capture a slot in the registry, and links its file there from `from_dir`. */
static int list(struct xcap_registry *registry, int from_dir, u64 id,
		const struct xcap_start_args *args)
{
	struct xcap_control_slot *slot = xcap_registry_free_slot(registry, args->scope);
	struct xcap_process_stat process = { 0 };
	char name[XCAP_REGISTRY_PATH_MAX];
	int err;

	if (args->scope != XCAP_SCOPE_USER)
		xcap_procfs_stat(args->scope == XCAP_SCOPE_PID ? args->pid : 0, &process);
	xcap_registry_remove(registry, slot);
	slot->scope = args->scope;
	slot->flags = args->flags & XCAP_START_DESCENDANTS;
	slot->pid = registry->view ? registry->view->inner_pid : process.pid;
	slot->pid_start_time = process.start_time;
	/* The id comes before the file, so that a sweep can clear what a killed start leaves. */
	store_release(slot->id, id);
	xcap_text_put_number(name, id, 16);
	err = (int)xcap_sys(SYS_linkat, from_dir, UNFINISHED, registry->dir, name, 0);
	/* A probe that sees it running must see the rest, and find the file. */
	store_release(slot->running, !err);
	return err;
}

/* Lets root's processes open the file after they have changed their user, if they know its id. */
static void offer_by_name(const struct xcap_capture *capture, const struct xcap_registry *registry)
{
	int dir = xcap_registry_open_by_name_dir(registry);
	char name[XCAP_REGISTRY_PATH_MAX];

	xcap_text_put_number(name, capture->buffer.id, 16);
	if (dir >= 0 && !xcap_sys(SYS_linkat, registry->dir, UNFINISHED, dir, name, 0))
		xcap_sys(SYS_fchmod, capture->fd, 0666);
	xcap_sys_close(dir);
}

static int start_locked(struct xcap_capture *capture, const struct xcap_start_args *args,
			struct xcap_registry *own, struct xcap_registry *guest)
{
	int err;

	if (!xcap_registry_free_slot(own, args->scope) ||
	    (guest && !xcap_registry_free_slot(guest, args->scope)))
		return -EBUSY;
	err = create_file(capture, own->dir, args);
	if (err)
		return err;
	if (args->scope != XCAP_SCOPE_USER)
		xcap_sys(SYS_flock, capture->fd, LOCK_EX);

	err = list(own, own->dir, capture->buffer.id, args);
	if (!err && !own->uid &&
	    (args->scope == XCAP_SCOPE_COMMAND || (args->flags & XCAP_START_DESCENDANTS) ||
	     (own->view && own->view->changed_user)))
		offer_by_name(capture, own);
	if (!err && guest) {
		err = (int)xcap_sys(SYS_fchown, capture->fd, guest->uid, -1);
		err = err ?: list(guest, own->dir, capture->buffer.id, args);
	}
	return err;
}

int xcap_file_capture_start(struct xcap_capture *capture, const struct xcap_start_args *args)
{
	bool has_guest = args->flags & XCAP_START_GUEST;
	struct xcap_registry own, guest;
	int err = xcap_registry_lock_in(&own, capture->view, xcap_registry_owner(capture->view));

	if (err)
		return err;
	err = has_guest ? xcap_registry_lock(&guest, args->guest_uid) : 0;
	if (!err) {
		err = start_locked(capture, args, &own, has_guest ? &guest : NULL);
		if (has_guest)
			xcap_registry_unlock_changed(&guest);
	}
	xcap_sys(SYS_unlinkat, own.dir, UNFINISHED, 0);
	xcap_registry_unlock_changed(&own);
	return err;
}

int xcap_file_capture_open_user(struct xcap_capture *capture)
{
	struct xcap_registry registry;
	int err = xcap_registry_lock(&registry, xcap_sys(SYS_geteuid));
	u64 id;

	/* Only creating the registry fails in these ways, and without one there is no capture. */
	if (err)
		return err == -ENOSPC || err == -EFBIG || err == -EROFS ? -ENOENT : err;
	id = xcap_registry_user_slot(&registry)->id;
	capture->fd = id ? xcap_registry_open_capture(registry.uid, id) : -ENOENT;
	xcap_registry_unlock(&registry);
	return capture->fd < 0 ? capture->fd : xcap_buffer_map_file(&capture->buffer, capture->fd);
}

static void unlist_for(const struct xcap_capture *capture, u32 uid, bool remove)
{
	struct xcap_control_slot *slot;
	struct xcap_registry registry;

	if (xcap_registry_lock_in(&registry, capture->view, uid))
		return;
	slot = xcap_registry_find(&registry, capture->buffer.id);
	if (slot && remove)
		xcap_registry_remove(&registry, slot);
	else if (slot)
		slot->running = 0;
	xcap_registry_unlock_changed(&registry);
}

static void unlist(const struct xcap_capture *capture, bool remove)
{
	u32 uid = xcap_registry_owner(capture->view);
	struct stat st;

	unlist_for(capture, uid, remove);
	/* The file belongs to the guest, if there is one. */
	if (!xcap_sys_stat(capture->fd, "", &st) && st.st_uid != uid)
		unlist_for(capture, st.st_uid, remove);
}

void xcap_file_capture_stop(struct xcap_capture *capture)
{
	struct xcap_header *header = capture->buffer.header;
	struct xcap_clock_pair now = xcap_buffer_sample(&capture->buffer);

	if (compare_swap(header->stop.monotonic_ns, 0, now.monotonic_ns))
		store_release(header->stop.ticks, now.ticks);
	unlist(capture, false);
}

void xcap_file_capture_remove(struct xcap_capture *capture)
{
	const struct xcap_geometry *geometry = &capture->buffer.geometry;

	xcap_file_capture_stop(capture);
	unlist(capture, true);
	/* A program that makes no further call keeps its mapping. Take the memory back now. */
	xcap_sys(SYS_fallocate, capture->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		 geometry->ledger_size, geometry->payload_size);
}
