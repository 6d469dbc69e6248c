// SPDX-License-Identifier: GPL-2.0
/* /dev/xcap: its ioctls and mappings. Documentation/ioctl-abi.md describes them. */

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "access.h"
#include "capture.h"
#include "device.h"
#include "user.h"
#include "writer.h"

#define XCAP_START_FLAGS                                                               \
	(XCAP_START_SOFTIRQ | XCAP_START_CACHED | XCAP_START_RING | XCAP_START_DRAIN | \
	 XCAP_START_GUEST)

struct xcap_file {
	struct xcap_user *user;
	struct xcap_capture *owned; /* of a command or a process; under xcap_mutex */
	struct xcap_capture *selected;
	spinlock_t lock; /* guards selected */
};

/* A start in the making. */
struct xcap_request {
	struct xcap_start_args args;
	struct xcap_user *guest;
	struct pid *root;
};

/* Every argument leads with its size, which is left in @args as the caller gave it. */
static int xcap_copy_args(void *args, size_t known_size, const void __user *from)
{
	u32 size;
	int err;

	if (get_user(size, (const u32 __user *)from))
		return -EFAULT;
	if (size < sizeof(size))
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;

	err = copy_struct_from_user(args, known_size, from, size);
	/* The second fetch may have found another size. */
	*(u32 *)args = size;
	return err;
}

static struct xcap_capture *xcap_file_get_selected(struct xcap_file *file)
{
	struct xcap_capture *capture;

	spin_lock(&file->lock);
	capture = xcap_capture_get(file->selected);
	spin_unlock(&file->lock);
	return capture;
}

/* The capture that a descriptor means when it names none. Needs xcap_mutex. */
static struct xcap_capture *xcap_file_default(struct xcap_file *file)
{
	return file->owned ?: file->user->captures[XCAP_USER_SLOT];
}

/* Needs xcap_mutex. */
static void xcap_file_disown(struct xcap_file *file)
{
	if (!file->owned)
		return;

	xcap_capture_stop(file->owned);
	xcap_users_unlist(file->owned);
	xcap_capture_put(file->owned);
	file->owned = NULL;
}

static bool xcap_start_args_valid(const struct xcap_start_args *args)
{
	if ((args->flags & XCAP_START_RING) && (args->flags & XCAP_START_DRAIN))
		return false;
	return !(args->flags & ~XCAP_START_FLAGS) && args->scope <= XCAP_SCOPE_PID;
}

/* Looks up the guest and the process that the arguments name. */
static int xcap_request_resolve(struct xcap_request *request, struct xcap_user *user)
{
	const struct xcap_start_args *args = &request->args;
	kuid_t uid = user->uid;
	struct pid *root = NULL;

	if (args->flags & XCAP_START_GUEST)
		uid = make_kuid(current_user_ns(), args->guest_uid);
	if (!uid_valid(uid))
		return -EINVAL;
	if (!uid_eq(uid, user->uid)) {
		request->guest = xcap_user_get(uid);
		if (!request->guest)
			return -ENOMEM;
	}

	if (args->scope == XCAP_SCOPE_COMMAND)
		root = get_pid(task_tgid(current));
	else if (args->scope == XCAP_SCOPE_PID)
		root = xcap_access_target(args->pid, user, request->guest);
	if (IS_ERR(root))
		return PTR_ERR(root);
	request->root = root;
	return 0;
}

/* Needs xcap_mutex. */
static bool xcap_request_conflicts(const struct xcap_request *request, struct xcap_file *file)
{
	enum xcap_scope scope = request->args.scope;

	return (file->owned && file->owned->running) || !xcap_user_has_room(file->user, scope) ||
	       (request->guest && !xcap_user_has_room(request->guest, scope)) ||
	       (scope == XCAP_SCOPE_PID && xcap_access_is_taken(request->root));
}

/* Needs xcap_mutex. */
static int xcap_request_commit(const struct xcap_request *request, struct xcap_file *file,
			       struct xcap_capture *capture)
{
	int err;

	if (xcap_request_conflicts(request, file))
		return -EBUSY;
	err = xcap_capture_start(capture);
	if (err)
		return err;

	xcap_user_list(file->user, capture);
	if (request->guest)
		xcap_user_list(request->guest, capture);
	xcap_file_disown(file);
	if (capture->scope != XCAP_SCOPE_USER)
		file->owned = xcap_capture_get(capture);
	return 0;
}

/* A large buffer takes a while to allocate, so that is done unlocked, between two checks. */
static int xcap_request_run(const struct xcap_request *request, struct xcap_file *file)
{
	struct xcap_capture *capture;
	int err;

	mutex_lock(&xcap_mutex);
	err = xcap_request_conflicts(request, file) ? -EBUSY : 0;
	mutex_unlock(&xcap_mutex);
	if (err)
		return err;

	capture = xcap_capture_create(&request->args, request->root);
	if (IS_ERR(capture))
		return PTR_ERR(capture);

	mutex_lock(&xcap_mutex);
	err = xcap_request_commit(request, file, capture);
	mutex_unlock(&xcap_mutex);
	xcap_capture_put(capture);
	return err;
}

static int xcap_ioctl_start(struct xcap_file *file, const void __user *argp)
{
	struct xcap_request request = {};
	int err;

	err = xcap_copy_args(&request.args, sizeof(request.args), argp);
	if (err)
		return err;
	if (!xcap_start_args_valid(&request.args))
		return -EINVAL;
	if (!xcap_access_may_start(request.args.flags))
		return -EPERM;

	err = xcap_request_resolve(&request, file->user);
	if (!err)
		err = xcap_request_run(&request, file);
	put_pid(request.root);
	xcap_user_put(request.guest);
	return err;
}

static int xcap_ioctl_stop(struct xcap_file *file)
{
	struct xcap_capture *capture;

	mutex_lock(&xcap_mutex);
	capture = xcap_file_default(file);
	if (capture)
		xcap_capture_stop(capture);
	mutex_unlock(&xcap_mutex);
	return capture ? 0 : -EINVAL;
}

static int xcap_ioctl_comment(struct xcap_file *file, const void __user *argp)
{
	struct xcap_comment_args args;
	struct xcap_capture *capture;
	int err;

	err = xcap_copy_args(&args, sizeof(args), argp);
	if (err)
		return err;
	if (args.flags)
		return -EINVAL;

	local_irq_disable();
	capture = xcap_access_feed(file->user);
	if (capture)
		xcap_write_comment(capture, &args);
	local_irq_enable();
	return 0;
}

static struct xcap_capture *xcap_select_get(struct xcap_file *file,
					    const struct xcap_select_args *args)
{
	struct xcap_capture *capture;

	/* The id is then a hint from the environment, and we know better. */
	if (args->flags & XCAP_SELECT_FEED) {
		rcu_read_lock();
		capture = xcap_capture_get(xcap_access_feed(file->user));
		rcu_read_unlock();
		return capture;
	}

	mutex_lock(&xcap_mutex);
	capture = args->id ? xcap_access_by_id(file->user, args->id) : xcap_file_default(file);
	xcap_capture_get(capture);
	mutex_unlock(&xcap_mutex);
	return capture;
}

static void xcap_select_describe(struct xcap_select_args *args, const struct xcap_capture *capture)
{
	args->id = capture->id;
	args->layout = XCAP_LAYOUT;
	args->start_flags = capture->buffer.flags;
	args->buffer_mib = capture->buffer.mib;
	args->scope = capture->scope;
	args->running = READ_ONCE(capture->running);
	args->pid = xcap_capture_task_id(capture, current, PIDTYPE_TGID);
	args->tid = xcap_capture_task_id(capture, current, PIDTYPE_PID);
	args->reserved = 0;
}

static int xcap_ioctl_select(struct xcap_file *file, void __user *argp)
{
	struct xcap_select_args args;
	struct xcap_capture *capture;
	int err;

	err = xcap_copy_args(&args, sizeof(args), argp);
	if (err)
		return err;
	if (args.flags & ~XCAP_SELECT_FEED)
		return -EINVAL;

	capture = xcap_select_get(file, &args);
	if (!capture)
		return -ENOENT;

	xcap_select_describe(&args, capture);
	if (copy_to_user(argp, &args, min_t(size_t, args.size, sizeof(args)))) {
		err = -EFAULT;
	} else {
		spin_lock(&file->lock);
		swap(file->selected, capture);
		spin_unlock(&file->lock);
	}
	xcap_capture_put(capture);
	return err;
}

static int xcap_ioctl_sync(struct xcap_file *file)
{
	struct xcap_capture *capture = xcap_file_get_selected(file);

	if (!capture)
		return -ENOENT;

	xcap_buffer_sync(&capture->buffer);
	xcap_capture_put(capture);
	return 0;
}

static long xcap_ioctl(struct file *filp, unsigned int cmd, unsigned long arg)
{
	struct xcap_file *file = filp->private_data;
	void __user *argp = (void __user *)arg;

	if (_IOC_TYPE(cmd) != XCAP_IOC_TYPE)
		return -ENOTTY;

	/* The number alone, since the size in a command changes whenever its struct grows. */
	switch (_IOC_NR(cmd)) {
	case _IOC_NR(XCAP_IOC_START):
		return xcap_ioctl_start(file, argp);
	case _IOC_NR(XCAP_IOC_STOP):
		return xcap_ioctl_stop(file);
	case _IOC_NR(XCAP_IOC_COMMENT):
		return xcap_ioctl_comment(file, argp);
	case _IOC_NR(XCAP_IOC_SELECT):
		return xcap_ioctl_select(file, argp);
	case _IOC_NR(XCAP_IOC_SYNC):
		return xcap_ioctl_sync(file);
	default:
		return -ENOTTY;
	}
}

static void xcap_vma_open(struct vm_area_struct *vma)
{
	xcap_capture_get(vma->vm_private_data);
}

static void xcap_vma_close(struct vm_area_struct *vma)
{
	xcap_capture_put(vma->vm_private_data);
}

static const struct vm_operations_struct xcap_vm_ops = {
	.open = xcap_vma_open,
	.close = xcap_vma_close,
};

static int xcap_mmap_buffer(struct xcap_file *file, struct vm_area_struct *vma, bool payload)
{
	struct xcap_capture *capture = xcap_file_get_selected(file);
	int err;

	if (!capture)
		return -ENOENT;

	err = xcap_area_mmap(payload ? &capture->buffer.payload : &capture->buffer.ledger, vma);
	if (err) {
		xcap_capture_put(capture);
		return err;
	}
	vma->vm_private_data = capture;
	vma->vm_ops = &xcap_vm_ops;
	return 0;
}

static int xcap_mmap(struct file *filp, struct vm_area_struct *vma)
{
	struct xcap_file *file = filp->private_data;

	/* Not VM_SHARED, which MAP_SHARED leaves clear on a read-only descriptor. */
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	switch (vma->vm_pgoff) {
	case XCAP_MMAP_CONTROL >> PAGE_SHIFT:
		return xcap_user_mmap(file->user, vma);
	case XCAP_MMAP_LEDGER >> PAGE_SHIFT:
		return xcap_mmap_buffer(file, vma, false);
	case XCAP_MMAP_PAYLOAD >> PAGE_SHIFT:
		return xcap_mmap_buffer(file, vma, true);
	default:
		return -EINVAL;
	}
}

static int xcap_open(struct inode *inode, struct file *filp)
{
	struct xcap_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return -ENOMEM;
	file->user = xcap_user_get(current_euid());
	if (!file->user) {
		kfree(file);
		return -ENOMEM;
	}

	spin_lock_init(&file->lock);
	filp->private_data = file;
	return nonseekable_open(inode, filp);
}

static int xcap_release(struct inode *inode, struct file *filp)
{
	struct xcap_file *file = filp->private_data;

	/* Most descriptors own nothing, and their programs should not wait for the mutex. */
	if (file->owned) {
		mutex_lock(&xcap_mutex);
		xcap_file_disown(file);
		mutex_unlock(&xcap_mutex);
	}
	xcap_capture_put(file->selected);
	xcap_user_put(file->user);
	kfree(file);
	return 0;
}

static const struct file_operations xcap_fops = {
	.owner = THIS_MODULE,
	.open = xcap_open,
	.release = xcap_release,
	.unlocked_ioctl = xcap_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = xcap_mmap,
};

static struct miscdevice xcap_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &xcap_fops,
	/* Every profiled program maps its control page. Rights are checked at the start. */
	.mode = 0666,
};

int __init xcap_device_init(void)
{
	return misc_register(&xcap_device);
}

void xcap_device_exit(void)
{
	misc_deregister(&xcap_device);
}
