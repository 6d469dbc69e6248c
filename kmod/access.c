// SPDX-License-Identifier: GPL-2.0
/* Who may start a capture, of whom, and who may use it. */

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/err.h>
#include <linux/moduleparam.h>
#include <linux/sched/task.h>

#include "access.h"
#include "capture.h"
#include "user.h"

static int gid = -1;
module_param(gid, int, 0644);
MODULE_PARM_DESC(gid, "Group that may start captures without CAP_PERFMON (default: -1, none)");

bool xcap_access_may_start(u32 flags)
{
	kgid_t group = make_kgid(&init_user_ns, READ_ONCE(gid));

	if ((flags & XCAP_START_GUEST) && !capable(CAP_SETUID))
		return false;
	return (gid_valid(group) && in_egroup_p(group)) || perfmon_capable();
}

/* Returns a reference to process @nr, if it belongs to @user or to @guest, which may be NULL. */
struct pid *xcap_access_target(pid_t nr, const struct xcap_user *user,
			       const struct xcap_user *guest)
{
	struct task_struct *task;
	struct pid *pid;

	rcu_read_lock();
	pid = find_vpid(nr);
	task = pid_task(pid, PIDTYPE_TGID);
	if (!task)
		pid = ERR_PTR(-ESRCH);
	else if (uid_eq(task_euid(task), user->uid) ||
		 (guest && uid_eq(task_euid(task), guest->uid)))
		get_pid(pid);
	else
		pid = ERR_PTR(-EPERM);
	rcu_read_unlock();
	return pid;
}

/* Whether @process is a member of a running capture. Needs xcap_mutex. */
bool xcap_access_is_taken(struct pid *process)
{
	struct xcap_capture *capture;

	xcap_for_each_running(capture) {
		if (xcap_members_have(&capture->members, pid_nr(process)))
			return true;
	}
	return false;
}

static bool xcap_access_covers_caller(const struct xcap_capture *capture,
				      const struct xcap_user *user)
{
	if (capture->scope == XCAP_SCOPE_USER)
		return capture == READ_ONCE(user->captures[XCAP_USER_SLOT]);
	return xcap_members_have(&capture->members, current->tgid);
}

/* The narrowest running capture that covers the caller, the newest among equals. Needs RCU. */
struct xcap_capture *xcap_access_feed(const struct xcap_user *user)
{
	struct xcap_capture *capture, *best = NULL;

	xcap_for_each_running(capture) {
		if (xcap_access_covers_caller(capture, user) &&
		    (!best || capture->scope > best->scope))
			best = capture;
	}
	return best;
}

/* Capture @id, if it is listed for @user or has the caller for a member. Needs xcap_mutex. */
struct xcap_capture *xcap_access_by_id(const struct xcap_user *user, u64 id)
{
	struct xcap_capture *capture;

	xcap_for_each_running(capture) {
		if (capture->id == id && xcap_access_covers_caller(capture, user))
			return capture;
	}
	return xcap_user_find(user, id);
}
