// SPDX-License-Identifier: MIT
#include "control/capture.h"
#include "control/file_capture.h"
#include "control/registry.h"
#include "control/snapshot.h"
#include "control/sys.h"
#include "control/text.h"

#define NO_CAPTURE ((struct xcap_capture){ .fd = -1 })

/* Programs older than insmod watch only the file's control page. This makes them try the device. */
static void announce_module_capture(u32 uid, u32 scope)
{
	struct xcap_registry registry;

	if (scope == XCAP_SCOPE_COMMAND || xcap_registry_lock(&registry, uid))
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
	announce_module_capture(xcap_sys(SYS_geteuid), args->scope);
	if (args->flags & XCAP_START_GUEST)
		announce_module_capture(args->guest_uid, args->scope);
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

int xcap_capture_start(struct xcap_capture *capture, const struct xcap_start_args *args,
		       bool in_module)
{
	int err;

	*capture = NO_CAPTURE;
	if (args->scope == XCAP_SCOPE_USER && user_capture_runs())
		return -EBUSY;
	capture->scope = args->scope;
	err = in_module ? start_in_module(capture, args) : xcap_file_capture_start(capture, args);
	if (err) {
		xcap_capture_close(capture);
	} else if (args->scope == XCAP_SCOPE_USER) {
		xcap_snapshot_remove_all(xcap_sys(SYS_geteuid));
		if (args->flags & XCAP_START_GUEST)
			xcap_snapshot_remove_all(args->guest_uid);
	}
	return err;
}

void xcap_capture_reserve(const struct xcap_capture *capture)
{
	const struct xcap_geometry *geometry = &capture->buffer.geometry;

	if (capture->buffer.in_module || capture->scope != XCAP_SCOPE_COMMAND)
		return;
	xcap_sys(SYS_fallocate, capture->fd, 0, 0, geometry->ledger_size + geometry->payload_size);
	xcap_file_capture_prefault(capture);
}

static bool supersedes(const struct xcap_buffer *a, const struct xcap_buffer *b)
{
	if (xcap_buffer_running(a) != xcap_buffer_running(b))
		return xcap_buffer_running(a);
	return a->header->start.monotonic_ns > b->header->start.monotonic_ns;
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
