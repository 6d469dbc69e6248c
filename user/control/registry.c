// SPDX-License-Identifier: MIT
#include <sys/file.h>
#include <sys/resource.h>

#include "control/registry.h"
#include "control/sys.h"
#include "control/text.h"

#define CONTROL_FILE "control"

static struct xcap_registry_host host;

void xcap_registry_visit(const struct xcap_registry_host *visited)
{
	host = *visited;
}

static bool is_host(u32 uid)
{
	return host.inner_pid && uid == host.uid;
}

u32 xcap_registry_user(void)
{
	return host.inner_pid ? host.uid : xcap_sys(SYS_geteuid);
}

u32 xcap_registry_inner_pid(void)
{
	return host.inner_pid;
}

/* A path from host.shm, which an absolute one ignores. */
static char *dir_path(char *path, u32 uid, const char *suffix)
{
	path = xcap_text_put(path, is_host(uid) ? XCAP_REGISTRY_NAME : XCAP_REGISTRY_PREFIX);
	path = xcap_text_put_number(path, is_host(uid) ? host.inner_uid : uid, 10);
	return xcap_text_put(path, suffix);
}

static int open_owned_dir(u32 uid, const char *suffix, int mode)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
	char path[XCAP_REGISTRY_PATH_MAX];
	bool created = false;
	struct stat st;
	int dir;

	dir_path(path, uid, suffix);
	dir = xcap_sys_openat(host.shm, path, flags, 0);
	if (dir == -ENOENT) {
		created = !xcap_sys(SYS_mkdirat, host.shm, path, mode);
		dir = xcap_sys_openat(host.shm, path, flags, 0);
	}
	if (dir < 0)
		return dir == -ENOTDIR || dir == -ELOOP ? -EACCES : dir;
	if (created) {
		/* Whatever the umask, and for root on another user's behalf. */
		xcap_sys(SYS_fchmod, dir, mode);
		if (uid != xcap_sys(SYS_geteuid))
			xcap_sys(SYS_fchown, dir, uid, -1);
	}
	if (xcap_sys_stat(dir, "", &st) || st.st_uid != uid || (st.st_mode & 0777 & ~mode)) {
		xcap_sys_close(dir);
		return -EACCES;
	}
	return dir;
}

int xcap_registry_open_dir(u32 uid)
{
	return open_owned_dir(uid, "", 0700);
}

int xcap_registry_open_by_name_dir(void)
{
	return open_owned_dir(0, XCAP_REGISTRY_BY_NAME, 0711);
}

/* Growing a file past this limit raises SIGXFSZ, which would end the program. */
static bool may_write_control(void)
{
	u64 limit[2] = { 0 };

	xcap_sys(SYS_getrlimit, RLIMIT_FSIZE, limit);
	return limit[0] >= XCAP_REGISTRY_SIZE;
}

int xcap_registry_open_control(int dir, u32 uid)
{
	int fd = xcap_sys_openat(dir, CONTROL_FILE, O_RDWR | O_CREAT | O_EXCL, 0600);
	struct stat st;
	int err;

	if (fd >= 0) {
		xcap_sys(SYS_fchmod, fd, 0600);
		xcap_sys(SYS_fchown, fd, uid, -1);
	} else if (fd == -EEXIST) {
		fd = xcap_sys_openat(dir, CONTROL_FILE, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
	}
	if (fd < 0)
		return fd;

	err = xcap_sys_stat(fd, "", &st);
	if (!err && (!S_ISREG(st.st_mode) || st.st_uid != uid))
		err = -EACCES;
	/* Without its pages in place, touching the mapping of a full /dev/shm gives SIGBUS. */
	if (!err && st.st_size < XCAP_REGISTRY_SIZE)
		err = may_write_control() ?
			      (int)xcap_sys(SYS_fallocate, fd, 0, 0, XCAP_REGISTRY_SIZE) :
			      -EFBIG;
	if (err) {
		xcap_sys_close(fd);
		return err;
	}
	return fd;
}

static int open_capture_in(u32 uid, const char *suffix, u64 id)
{
	char path[XCAP_REGISTRY_PATH_MAX];

	xcap_text_put_number(xcap_text_put(dir_path(path, uid, suffix), "/"), id, 16);
	return xcap_sys_openat(host.shm, path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
}

int xcap_registry_open_capture(u32 uid, u64 id)
{
	int fd = open_capture_in(uid, "", id);

	return fd == -EACCES && !uid ? open_capture_in(uid, XCAP_REGISTRY_BY_NAME, id) : fd;
}

/* A collector holds a lock on its file, which the kernel drops however the collector ends. */
static bool sweep_slot(struct xcap_registry *registry, struct xcap_control_slot *slot)
{
	int fd = open_capture_in(registry->uid, "", slot->id);
	u64 stopped = 0;
	bool stale = fd == -ENOENT;

	if (fd >= 0) {
		stale = slot->scope != XCAP_SCOPE_USER &&
			!xcap_sys(SYS_flock, fd, LOCK_EX | LOCK_NB);
		/* Under sudo two users list it, and the other may have stopped it. */
		xcap_sys(SYS_pread64, fd, &stopped, sizeof(stopped),
			 offsetof(struct xcap_header, stop.ticks));
	}
	if (stale && fd >= 0 && !stopped) {
		stopped = 1;
		xcap_sys(SYS_pwrite64, fd, &stopped, sizeof(stopped),
			 offsetof(struct xcap_header, stop.ticks));
	}
	xcap_sys_close(fd);

	if (stale)
		xcap_registry_remove(registry, slot);
	else if (stopped && slot->running)
		slot->running = 0;
	else
		return false;
	return true;
}

static void publish(struct xcap_control *control)
{
	const struct xcap_control_slot *slot;
	u32 running = 0;

	xcap_for_each_slot(slot, control)
		running += slot->id && slot->running;
	WRITE_ONCE(control->running, running);
	/* A probe that sees the new generation must see the slots that go with it. */
	fetch_add(control->generation, 1);
}

static int map_locked(struct xcap_registry *registry)
{
	long err;

	registry->dir = xcap_registry_open_dir(registry->uid);
	if (registry->dir < 0)
		return registry->dir;
	registry->control_fd = xcap_registry_open_control(registry->dir, registry->uid);
	if (registry->control_fd < 0)
		return registry->control_fd;
	do {
		err = xcap_sys(SYS_flock, registry->control_fd, LOCK_EX);
	} while (err == -EINTR);
	if (err)
		return (int)err;
	registry->control = xcap_sys_mmap(NULL, XCAP_REGISTRY_SIZE, PROT_READ | PROT_WRITE,
					  MAP_SHARED, registry->control_fd, 0);
	if (!registry->control)
		return -ENOMEM;
	if (!registry->control->layout)
		registry->control->layout = XCAP_LAYOUT;
	return registry->control->layout == XCAP_LAYOUT ? 0 : -EPROTO;
}

void xcap_registry_note_module(struct xcap_registry *registry, bool loaded)
{
	struct xcap_control *stand_in =
		(void *)((char *)registry->control + XCAP_REGISTRY_STAND_IN);

	WRITE_ONCE(stand_in->running, loaded);
}

static void use_file_ids(u32 uid, u32 gid)
{
	xcap_sys(SYS_setfsgid, gid);
	xcap_sys(SYS_setfsuid, uid);
}

int xcap_registry_lock(struct xcap_registry *registry, u32 uid)
{
	struct xcap_control_slot *slot;
	bool changed = false;
	int err;

	*registry = (struct xcap_registry){ .dir = -1, .control_fd = -1, .uid = uid };
	/* A user namespace's file system takes no file from an id that it does not know. */
	registry->as_host = is_host(uid) && uid != xcap_sys(SYS_geteuid);
	if (registry->as_host)
		use_file_ids(host.uid, host.gid);
	err = map_locked(registry);
	if (err) {
		xcap_registry_unlock(registry);
		return err;
	}
	xcap_for_each_slot(slot, registry->control)
		changed |= slot->id && sweep_slot(registry, slot);
	if (changed)
		publish(registry->control);
	if (xcap_sys(SYS_access, XCAP_DEVICE, 0) == -ENOENT)
		xcap_registry_note_module(registry, false);
	return 0;
}

void xcap_registry_unlock(struct xcap_registry *registry)
{
	if (registry->control)
		xcap_sys(SYS_munmap, registry->control, XCAP_REGISTRY_SIZE);
	/* Closing would not do if another thread has forked meanwhile. */
	if (registry->control_fd >= 0)
		xcap_sys(SYS_flock, registry->control_fd, LOCK_UN);
	xcap_sys_close(registry->control_fd);
	xcap_sys_close(registry->dir);
	if (registry->as_host)
		use_file_ids(xcap_sys(SYS_geteuid), xcap_sys(SYS_getegid));
	*registry = (struct xcap_registry){ .dir = -1, .control_fd = -1 };
}

void xcap_registry_unlock_changed(struct xcap_registry *registry)
{
	if (registry->control)
		publish(registry->control);
	xcap_registry_unlock(registry);
}

struct xcap_control_slot *xcap_registry_find(struct xcap_registry *registry, u64 id)
{
	struct xcap_control_slot *slot;

	xcap_for_each_slot(slot, registry->control) {
		if (slot->id == id)
			return slot;
	}
	return NULL;
}

/* The first slot is kept for it, so that no number of collectors can keep `start` out. */
struct xcap_control_slot *xcap_registry_user_slot(struct xcap_registry *registry)
{
	return &registry->control->slots[0];
}

struct xcap_control_slot *xcap_registry_free_slot(struct xcap_registry *registry, u32 scope)
{
	struct xcap_control_slot *user = xcap_registry_user_slot(registry), *slot;

	if (scope == XCAP_SCOPE_USER)
		return user->id && user->running ? NULL : user;
	xcap_for_each_slot(slot, registry->control) {
		if (slot != user && !slot->id)
			return slot;
	}
	return NULL;
}

void xcap_registry_remove(struct xcap_registry *registry, struct xcap_control_slot *slot)
{
	char name[XCAP_REGISTRY_PATH_MAX];

	if (!slot->id)
		return;
	xcap_text_put_number(name, slot->id, 16);
	xcap_sys(SYS_unlinkat, registry->dir, name, 0);
	if (!registry->uid && slot->scope == XCAP_SCOPE_COMMAND) {
		int dir = xcap_registry_open_by_name_dir();

		xcap_sys(SYS_unlinkat, dir, name, 0);
		xcap_sys_close(dir);
	}
	WRITE_ONCE(slot->running, 0);
	WRITE_ONCE(slot->id, 0);
}
