// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "capture/aliases.h"
#include "capture/live_code.h"
#include "capture/source.h"
#include "capture/target.h"
#include "client/client.h"
#include "control/procfs.h"
#include "control/registry.h"

#define ANCESTORS_MAX 1024
/* A shell's child that is younger may have yet to become the program. */
#define NEWBORN_NS (300 * NSEC_PER_MSEC)
#define NEWBORN_POLL_US 5000

static long read_proc(u32 pid, const char *file, char *text, size_t size)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, file);
	return xcap_procfs_read(path, text, size);
}

/* The number in that column of the line, counting from 0. */
static u32 status_number(const char *status, const char *label, int column)
{
	const char *at = strstr(status, label);
	u32 number = UINT32_MAX;
	char *end;

	if (at)
		at += strlen(label);
	for (; at && column >= 0; column--) {
		number = strtoul(at, &end, 10);
		at = end;
	}
	return number;
}

static int identify(struct xcap_target *target, u32 pid, struct xcap_error *error)
{
	struct xcap_process_stat process;
	char status[4096];
	u32 leader;

	if (xcap_procfs_stat(pid, &process) ||
	    read_proc(pid, "status", status, sizeof(status)) <= 0)
		return xcap_fail(error, -ESRCH, "there is no process %u", pid);
	if (process.zombie)
		return xcap_fail(error, -ESRCH, "process %u has exited", pid);
	leader = status_number(status, "\nTgid:", 0);
	if (leader != pid)
		return xcap_fail(error, -ESRCH, "%u is a thread of process %u; give that pid", pid,
				 leader);
	target->start_time = process.start_time;
	target->owner = (struct xcap_owner){ pid, status_number(status, "\nUid:", 1),
					     status_number(status, "\nGid:", 1) };
	if (geteuid() && geteuid() != target->owner.uid)
		return xcap_fail(error, -EPERM,
				 "not permitted to record process %u; be its user, or use sudo",
				 pid);
	return 0;
}

static bool is_newborn(const struct xcap_target *target)
{
	struct timespec up;

	clock_gettime(CLOCK_BOOTTIME, &up);
	return up.tv_sec * NSEC_PER_SEC + up.tv_nsec <
	       target->start_time * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK)) + NEWBORN_NS;
}

static int check_probes(const struct xcap_target *target, struct xcap_error *error)
{
	u32 pid = target->owner.pid;
	struct xcap_live_code code;
	bool may_have;

	/* One that hides its memory gets the benefit of the doubt. */
	if (xcap_live_code_read(&code, pid))
		return 0;
	/* A program can call the probes with no stub. But the agent also brings libxcap. */
	may_have = code.probed.count ||
		   (code.has_libxcap && (code.incomplete || !xcap_client_has_agent((int)pid)));
	xcap_live_code_free(&code);
	if (!may_have)
		return xcap_fail(error, -ENOEXEC,
				 "process %u has no probes; build its program with xcap-cc", pid);
	if (!code.watches)
		return xcap_fail(
			error, -ENOEXEC,
			"the probes of process %u are off; run it without XCAP_DISABLE, not setuid, and with a /dev/shm",
			pid);
	return 0;
}

/* The number that the process itself has for its user. */
static u32 inner_uid(const struct xcap_owner *owner)
{
	char map[4096], own_map[4096], *at = map;

	read_proc(owner->pid, "uid_map", map, sizeof(map));
	xcap_procfs_read("/proc/self/uid_map", own_map, sizeof(own_map));
	if (!strcmp(map, own_map))
		return owner->uid;
	for (;;) {
		u64 inner = strtoull(at, &at, 10), outer = strtoull(at, &at, 10);
		u64 count = strtoull(at, &at, 10);

		if (!count)
			return owner->uid;
		if (owner->uid - outer < count)
			return inner + (owner->uid - outer);
	}
}

/* Follows no link, which would lead out of the container. */
static int open_folder(int parent, const char *name)
{
	return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void visit(struct xcap_target *target)
{
	const struct xcap_owner *owner = &target->owner;
	char *path = xcap_format("/proc/%u/root/dev", owner->pid);
	int dev = open_folder(AT_FDCWD, path), shm = open_folder(dev, "shm");

	target->sees_device = dev < 0 || !faccessat(dev, strrchr(XCAP_DEVICE, '/') + 1, F_OK, 0);
	if (shm < 0)
		shm = open("/dev/shm", O_PATH | O_DIRECTORY | O_CLOEXEC);
	xcap_registry_visit(&(struct xcap_registry_host){
		.shm = shm,
		.uid = owner->uid,
		.gid = owner->gid,
		.inner_uid = inner_uid(owner),
		.inner_pid = xcap_innermost_id(owner->pid) ?: owner->pid,
	});
	if (dev >= 0)
		close(dev);
	free(path);
}

/* Whether the page lists a capture of that process, or of a command that it descends from. */
static bool is_listed(const struct xcap_control *control, u32 pid)
{
	struct xcap_process_stat process = { .parent = pid };
	const struct xcap_control_slot *slot;

	for (int i = 0; i < ANCESTORS_MAX && process.parent; i++) {
		if (xcap_procfs_stat(process.parent, &process))
			break;
		xcap_for_each_slot(slot, control) {
			if (slot->id && slot->running &&
			    slot->scope == (i ? XCAP_SCOPE_COMMAND : XCAP_SCOPE_PID) &&
			    slot->pid_start_time == process.start_time &&
			    (slot->pid == process.pid ||
			     slot->pid == xcap_innermost_id(process.pid)))
				return true;
		}
	}
	return false;
}

static bool is_in_module(u32 pid)
{
	int fd = open(XCAP_DEVICE, O_RDONLY | O_CLOEXEC);
	struct xcap_control *control;
	bool listed;

	if (fd < 0)
		return false;
	control = mmap(NULL, XCAP_PAGE_SIZE, PROT_READ, MAP_SHARED, fd, XCAP_MMAP_CONTROL);
	close(fd);
	if (control == MAP_FAILED)
		return false;
	listed = control->layout == XCAP_LAYOUT && is_listed(control, pid);
	munmap(control, XCAP_PAGE_SIZE);
	return listed;
}

static bool is_in_registry(u32 uid, u32 pid)
{
	struct xcap_registry registry;
	bool listed = !xcap_registry_lock(&registry, uid) && is_listed(registry.control, pid);

	xcap_registry_unlock(&registry);
	return listed;
}

int xcap_target_open(struct xcap_target *target, u32 pid, struct xcap_error *error)
{
	int err;

	for (;;) {
		err = identify(target, pid, error) ?: check_probes(target, error);
		if (err != -ENOEXEC || !is_newborn(target))
			break;
		usleep(NEWBORN_POLL_US);
	}
	if (err)
		return err;
	/* Ours first, which the visit may hide. */
	err = is_in_module(pid) || is_in_registry(geteuid(), pid);
	visit(target);
	if (err || is_in_registry(target->owner.uid, pid))
		return xcap_fail(error, -EBUSY, XCAP_TAKEN_MESSAGE, pid);
	xcap_live_code_unpark(pid);
	return 0;
}

bool xcap_target_lives(const struct xcap_target *target)
{
	struct xcap_process_stat process;

	return !xcap_procfs_stat(target->owner.pid, &process) && !process.zombie &&
	       process.start_time == target->start_time;
}
