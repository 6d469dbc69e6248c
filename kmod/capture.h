/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_CAPTURE_H
#define _XCAP_CAPTURE_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/pid.h>
#include <linux/rculist.h>

#include "buffer.h"
#include "members.h"
#include "names.h"

struct xcap_writer;

struct xcap_capture {
	struct list_head node; /* in xcap_running */
	struct xcap_writer __percpu *writers;
	enum xcap_clock clock;
	struct xcap_members members;
	struct xcap_buffer buffer;
	struct pid_namespace *pid_ns;
	u64 id;
	enum xcap_scope scope;
	u32 hooks;
	u32 pid; /* this and the next are for the control page */
	u64 pid_start_time;
	bool running;
	unsigned int listings; /* how many users have it in a slot; under xcap_mutex */
	struct kref ref;
	struct xcap_names names;
};

extern struct mutex xcap_mutex;
extern struct list_head xcap_running;

/* Newest first. */
#define xcap_for_each_running(capture)                        \
	list_for_each_entry_rcu(capture, &xcap_running, node, \
				rcu_read_lock_any_held() || lockdep_is_held(&xcap_mutex))

struct xcap_capture *xcap_capture_create(const struct xcap_start_args *args, struct pid *root,
					 u32 borrowed_mib);
int xcap_capture_start(struct xcap_capture *capture);
void xcap_capture_stop(struct xcap_capture *capture);
void xcap_capture_put(struct xcap_capture *capture);
u32 xcap_capture_task_id(const struct xcap_capture *capture, struct task_struct *task,
			 enum pid_type type);

static inline struct xcap_capture *xcap_capture_get(struct xcap_capture *capture)
{
	if (capture)
		kref_get(&capture->ref);
	return capture;
}

#endif /* _XCAP_CAPTURE_H */
