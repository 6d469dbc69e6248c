// SPDX-License-Identifier: MIT
#include "runtime/base/sys.h"
#include "runtime/base/text.h"
#include "runtime/buffer/capture.h"
#include "runtime/buffer/clock_log.h"
#include "runtime/buffer/file_capture.h"
#include "runtime/buffer/file_memory.h"
#include "runtime/buffer/idle_file.h"
#include "runtime/buffer/omission.h"
#include "runtime/buffer/registry.h"
#include "runtime/buffer/snapshot.h"

#define NO_CAPTURE ((struct xcap_capture){ .fd = -1 })

/*
 * A program that started before the module was loaded watches only the registry. This makes it try
 * the device. A stopped `start` capture in the registry is removed, as the new one replaces it.
 */
static void announce_module_capture(const struct xcap_capture *capture, u32 uid)
{
	u32 scope = capture->scope;
	struct xcap_registry registry;

	if (scope == XCAP_SCOPE_COMMAND || xcap_registry_lock_in(&registry, capture->view, uid))
		return;
	if (scope == XCAP_SCOPE_USER && xcap_registry_free_slot(&registry, scope))
		xcap_registry_remove(&registry, xcap_registry_user_slot(&registry));
	xcap_registry_note_module(&registry, true);
	xcap_registry_unlock_changed(&registry);
}

static int map_selected(struct xcap_capture *capture)
{
	struct xcap_select_args selected = { .size = sizeof(selected) };
	int err = (int)xcap_sys(SYS_ioctl, capture->fd, XCAP_IOC_SELECT, &selected);

	return err ?: xcap_buffer_map_device(&capture->buffer, capture->fd, &selected);
}

static int open_device(struct xcap_capture *capture)
{
	capture->fd = xcap_sys_open(XCAP_DEVICE, O_RDWR);
	if (capture->fd == -ENOENT || capture->fd == -ENXIO)
		return -ENODEV;
	return min(capture->fd, 0);
}

static int start_in_module(struct xcap_capture *capture, const struct xcap_start_args *args)
{
	int err = open_device(capture);

	err = err ?: (int)xcap_sys(SYS_ioctl, capture->fd, XCAP_IOC_START, args);
	if (err)
		return err;
	announce_module_capture(capture, xcap_sys(SYS_geteuid));
	if (args->flags & XCAP_START_GUEST)
		announce_module_capture(capture, args->guest_uid);
	return map_selected(capture);
}

static bool user_capture_runs(void)
{
	struct xcap_capture capture;
	bool running;

	if (xcap_capture_open_user(&capture))
		return false;
	running = xcap_buffer_running(&capture.buffer);
	xcap_capture_close(&capture);
	return running;
}

/* Removes what was left for the user's last capture. */
static void forget_last_capture(u32 uid)
{
	struct xcap_registry registry;

	xcap_snapshot_remove_all(uid);
	if (!xcap_registry_lock(&registry, uid))
		xcap_idle_files_collect(&registry, NULL);
	xcap_registry_unlock(&registry);
}

int xcap_capture_start_in(struct xcap_capture *capture, const struct xcap_registry_view *view,
			  const struct xcap_start_args *args, bool in_module)
{
	int err;

	*capture = NO_CAPTURE;
	if (args->scope == XCAP_SCOPE_USER && user_capture_runs())
		return -EBUSY;
	capture->scope = args->scope;
	capture->view = view;
	err = in_module ? start_in_module(capture, args) : xcap_file_capture_start(capture, args);
	if (err) {
		xcap_capture_close(capture);
	} else if (args->scope == XCAP_SCOPE_USER) {
		forget_last_capture(xcap_sys(SYS_geteuid));
		if (args->flags & XCAP_START_GUEST)
			forget_last_capture(args->guest_uid);
	}
	return err;
}

int xcap_capture_start(struct xcap_capture *capture, const struct xcap_start_args *args,
		       bool in_module)
{
	return xcap_capture_start_in(capture, NULL, args, in_module);
}

void xcap_capture_reserve(struct xcap_capture *capture)
{
	if (capture->buffer.in_module || capture->scope != XCAP_SCOPE_COMMAND)
		return;
	xcap_file_memory_reserve(capture, false);
	xcap_file_memory_prefault(capture);
}

/* In the initial time namespace, as two captures may have been started in different ones. */
static u64 start_ns(const struct xcap_buffer *buffer)
{
	return buffer->header->start.monotonic_ns -
	       xcap_buffer_clock_log(buffer)->monotonic_offset_ns;
}

/* Whether `a` is the capture to open rather than `b`: the one that runs, or else the newer. */
static bool supersedes(const struct xcap_buffer *a, const struct xcap_buffer *b)
{
	if (xcap_buffer_running(a) != xcap_buffer_running(b))
		return xcap_buffer_running(a);
	return start_ns(a) > start_ns(b);
}

int xcap_capture_open_user(struct xcap_capture *capture)
{
	struct xcap_capture in_module = NO_CAPTURE, in_file = NO_CAPTURE;
	int module_err = open_device(&in_module) ?: map_selected(&in_module);
	int file_err = xcap_file_capture_open_user(&in_file);
	bool take_module =
		!module_err && (file_err || supersedes(&in_module.buffer, &in_file.buffer));

	*capture = take_module ? in_module : in_file;
	xcap_capture_close(take_module ? &in_file : &in_module);
	if (take_module || !file_err)
		return 0;
	xcap_capture_close(capture);
	return module_err == -EPROTO ? module_err : file_err;
}

int xcap_capture_stop(struct xcap_capture *capture)
{
	if (capture->buffer.in_module)
		return (int)xcap_sys(SYS_ioctl, capture->fd, XCAP_IOC_STOP, 0);
	xcap_file_capture_stop(capture);
	return 0;
}

void xcap_capture_close(struct xcap_capture *capture)
{
	if (capture->buffer.header && !capture->buffer.in_module &&
	    capture->scope != XCAP_SCOPE_USER)
		xcap_file_capture_remove(capture);
	xcap_buffer_unmap(&capture->buffer);
	xcap_sys_close(capture->fd);
	*capture = NO_CAPTURE;
}

void xcap_capture_sync(const struct xcap_capture *capture)
{
	if (xcap_buffer_write_combined(&capture->buffer))
		xcap_sys(SYS_ioctl, capture->fd, XCAP_IOC_SYNC, 0);
}

void xcap_capture_fetch_omissions(const struct xcap_capture *capture, u32 uid)
{
	struct xcap_registry registry;
	struct xcap_omission omission;

	if (xcap_registry_lock_in(&registry, capture->view, uid))
		return;
	for (u32 i = 0; i < XCAP_OMISSIONS_MAX; i++) {
		if (xcap_omission_read(xcap_omission_table(registry.control), i, capture->buffer.id,
				       &omission))
			xcap_omission_add(xcap_omission_table(capture->buffer.header), &omission);
	}
	if (capture->scope == XCAP_SCOPE_USER)
		xcap_idle_files_collect(&registry, &capture->buffer);
	xcap_registry_unlock(&registry);
}

void xcap_capture_announce_idle(struct xcap_idle_file *file, u32 uid)
{
	struct xcap_registry registry;
	struct xcap_capture capture;
	bool has_capture = !xcap_capture_open_user(&capture);

	/* Otherwise the files would pile up while nobody records. */
	if (!xcap_registry_lock(&registry, uid))
		xcap_idle_files_collect(&registry, has_capture ? &capture.buffer : NULL);
	xcap_idle_file_create(file, &registry);
	xcap_registry_unlock(&registry);
	xcap_capture_close(&capture);
}

void xcap_capture_cover_sudo_user(struct xcap_start_args *args, const char *sudo_uid)
{
	u64 uid;

	if (!sudo_uid || xcap_sys(SYS_geteuid))
		return;
	uid = xcap_text_number(&sudo_uid, 10);
	if (!uid || uid >= UINT32_MAX || *sudo_uid)
		return;
	args->flags |= XCAP_START_GUEST;
	args->guest_uid = uid;
}

void xcap_capture_announce_change(const struct xcap_capture *capture)
{
	struct xcap_registry registry;

	if (!xcap_registry_lock_in(&registry, capture->view, xcap_registry_owner(capture->view)))
		xcap_registry_unlock_changed(&registry);
}
