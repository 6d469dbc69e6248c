/* SPDX-License-Identifier: MIT */
/*
 * A user's captures that the module has no part in: a private folder in
 * /dev/shm with a control page, and a file for each capture, named by its id.
 */
#ifndef XCAP_CONTROL_REGISTRY_H
#define XCAP_CONTROL_REGISTRY_H

#include <linux/xcap.h>

#include "util/base.h"

#define XCAP_REGISTRY_NAME "xcap-"
#define XCAP_REGISTRY_PREFIX "/dev/shm/" XCAP_REGISTRY_NAME
/* Beside root's: anyone can open a file here, but only by a name that its recorder passed on. */
#define XCAP_REGISTRY_BY_NAME "-by-name"
#define XCAP_REGISTRY_PATH_MAX 64

/*
 * The control file has two pages. A program that found no module when it loaded
 * watches the second in place of the module's, so that it can be told to look again.
 */
#define XCAP_REGISTRY_STAND_IN XCAP_PAGE_SIZE
#define XCAP_REGISTRY_SIZE (2L * XCAP_PAGE_SIZE)

struct xcap_registry {
	int dir;
	int control_fd;
	struct xcap_control *control;
	u32 uid;
	bool as_host; /* files are made with its ids until it is unlocked */
};

/* The process of an XCAP_SCOPE_PID capture, which may have namespaces of its own. */
struct xcap_registry_host {
	int shm; /* its /dev/shm */
	u32 uid;
	u32 gid;
	u32 inner_uid; /* its ids as it sees them */
	u32 inner_pid;
};

/* For a tool: from now on, the registry of that uid is the one that this process sees. */
void xcap_registry_visit(const struct xcap_registry_host *host);
/* Whose registry lists the captures that the caller starts. */
u32 xcap_registry_user(void);
/* The pid by which the visited process knows itself, or 0. */
u32 xcap_registry_inner_pid(void);

/* Both create what is missing, and return a descriptor or -errno: EACCES if it is not private. */
int xcap_registry_open_dir(u32 uid);
int xcap_registry_open_by_name_dir(void);
int xcap_registry_open_control(int dir, u32 uid);

/* Opens a capture's file, also one of root's that the caller was merely told of. */
int xcap_registry_open_capture(u32 uid, u64 id);

/* Locks the registry against other changes, and clears what dead collectors have left. */
int xcap_registry_lock(struct xcap_registry *registry, u32 uid);
/* Unlocks it, and makes every program of that user look at both control pages again. */
void xcap_registry_unlock_changed(struct xcap_registry *registry);
void xcap_registry_unlock(struct xcap_registry *registry);

void xcap_registry_note_module(struct xcap_registry *registry, bool loaded);

struct xcap_control_slot *xcap_registry_find(struct xcap_registry *registry, u64 id);
struct xcap_control_slot *xcap_registry_user_slot(struct xcap_registry *registry);
/* A slot that a capture of this scope may take, or NULL. It is in use once its id is set. */
struct xcap_control_slot *xcap_registry_free_slot(struct xcap_registry *registry, u32 scope);
/* Frees the slot and removes its files. */
void xcap_registry_remove(struct xcap_registry *registry, struct xcap_control_slot *slot);

#define xcap_for_each_slot(slot, control) \
	for ((slot) = (control)->slots; (slot) < (control)->slots + XCAP_CONTROL_SLOTS; (slot)++)

#endif
