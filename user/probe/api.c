// SPDX-License-Identifier: MIT
/* The calls of <xcap/xcap.h> that control a capture. */
#include <unistd.h>
#include <xcap/heap.h>
#include <xcap/xcap.h>

#include "control/capture.h"
#include "control/snapshot.h"
#include "control/sys.h"
#include "probe/listener.h"
#include "probe/park.h"
#include "probe/process.h"
#include "probe/thread.h"

#define KNOWN_OPTIONS (XCAP_OPT_NO_SOFTIRQ | XCAP_OPT_CACHED | XCAP_OPT_RING | XCAP_OPT_NO_MODULE)

/* A caller may have been built against a shorter or a longer struct. */
static int copy_options(struct xcap_start_opts *to, const struct xcap_start_opts *from)
{
	if (!from)
		return 0;
	if (from->size < sizeof(from->size))
		return -EINVAL;
	for (size_t i = sizeof(*to); i < from->size; i++) {
		if (((const char *)from)[i])
			return -E2BIG;
	}
	xcap_copy(to, from, min(from->size, sizeof(*to)));
	return to->flags & ~KNOWN_OPTIONS ? -EINVAL : 0;
}

int xcap_start(const struct xcap_start_opts *opts)
{
	struct xcap_start_args args = { .size = sizeof(args) };
	struct xcap_start_opts options = { 0 };
	struct xcap_capture capture;
	int err = copy_options(&options, opts);

	if (err)
		return err;
	if (!xcap_process.enabled)
		return -EPERM;
	args.buffer_mib = options.buffer_mib;
	args.flags = (options.flags & XCAP_OPT_NO_SOFTIRQ ? 0 : XCAP_START_SOFTIRQ) |
		     (options.flags & XCAP_OPT_CACHED ? XCAP_START_CACHED : 0) |
		     (options.flags & XCAP_OPT_RING ? XCAP_START_RING : 0);
	xcap_capture_cover_sudo_user(&args, xcap_process_getenv(environ, "SUDO_UID"));

	err = options.flags & XCAP_OPT_NO_MODULE ? -ENODEV :
						   xcap_capture_start(&capture, &args, true);
	if (err == -ENODEV)
		err = xcap_capture_start(&capture, &args, false);
	if (err)
		return err;
	xcap_capture_close(&capture);
	xcap_park_wake();
	return 0;
}

int xcap_stop(void)
{
	struct xcap_capture capture;
	int err = xcap_process.enabled ? xcap_capture_open_user(&capture) : -EPERM;

	if (err)
		return err == -ENOENT ? -EINVAL : err;
	err = xcap_capture_stop(&capture);
	xcap_capture_close(&capture);
	return err;
}

static bool emit_remark(u32 kind, u64 value, const char *text)
{
	struct xcap_remark remark;
	u32 size = xcap_remark_init(&remark, value, text);

	/* The collector knows the thread from the records before. */
	return xcap_thread_emit(&(struct xcap_entry){ XCAP_RECORD_WORD(kind, size), xcap_thread.tid,
						      size, xcap_stack_pointer(), &remark });
}

int xcap_comment(uint64_t value, const char *text)
{
	xcap_comment_listener *listener = load_acquire(xcap_comments_listener);

	emit_remark(XCAP_RECORD_COMMENT, value, text);
	if (listener)
		listener(value, text);
	return 0;
}

void xcap_private_counter(const char *name, s64 value)
{
	emit_remark(XCAP_RECORD_COUNTER, value, name);
}

int xcap_trigger(const char *reason)
{
	struct xcap_link *link;
	int err = 0;

	if (!emit_remark(XCAP_RECORD_TRIGGER, 0, reason))
		return 0;
	link = xcap_link_get();
	if (!link)
		return 0;
	/* Any other scope has a collector, which has just been told. */
	if (link->buffer.header && link->scope == XCAP_SCOPE_USER &&
	    (link->buffer.flags & XCAP_START_RING))
		err = xcap_snapshot_save(&link->buffer, xcap_process.uid);
	xcap_link_put(link);
	return err;
}

XCAP_API xcap_heap_report_ xcap_heap_report;

/* What <xcap/heap.h> calls, until the agent puts its hook in this one's place. */
void xcap_heap_report(int operation, const void *address, size_t size, const char *type)
{
}
