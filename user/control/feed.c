// SPDX-License-Identifier: MIT
#include "control/chunk.h"
#include "control/clock.h"
#include "control/feed.h"
#include "control/procfs.h"
#include "control/registry.h"
#include "control/sys.h"
#include "control/text.h"

#define ANCESTORS_MAX 1024

struct xcap_token xcap_token_parse(const char *text)
{
	struct xcap_token token = { 0 };

	if (!text)
		return token;
	token.uid = xcap_text_number(&text, 10);
	if (*text++ == ':')
		token.id = xcap_text_number(&text, 16);
	return token;
}

void xcap_token_format(char *text, struct xcap_token token)
{
	text = xcap_text_put_number(text, token.uid, 10);
	xcap_text_put_number(xcap_text_put(text, ":"), token.id, 16);
}

/* A running capture of that scope, and of that process unless it is NULL. */
static u64 find_slot(const struct xcap_control *control, u32 scope,
		     const struct xcap_process_stat *process)
{
	const struct xcap_control_slot *slot;

	if (!control)
		return 0;
	xcap_for_each_slot(slot, control) {
		u64 id = load_acquire(slot->id);

		if (id && slot->running && slot->scope == scope &&
		    (!process ||
		     (slot->pid == process->pid &&
		      (!process->start_time || slot->pid_start_time == process->start_time))))
			return id;
	}
	return 0;
}

static u64 find_by_pid(const struct xcap_control *control)
{
	struct xcap_process_stat self = { 0 };

	if (!find_slot(control, XCAP_SCOPE_PID, NULL))
		return 0;
	/* A container may have another pid namespace's /proc, or none. */
	xcap_procfs_stat(0, &self);
	self.pid = xcap_sys(SYS_getpid);
	return find_slot(control, XCAP_SCOPE_PID, &self);
}

/* For a descendant that has lost its token. A collector is a subreaper, so the line holds. */
static u64 find_by_ancestry(const struct xcap_control *control)
{
	struct xcap_process_stat process;
	u64 id = 0;

	if (!find_slot(control, XCAP_SCOPE_COMMAND, NULL) || xcap_procfs_stat(0, &process))
		return 0;
	for (int i = 0; !id && i < ANCESTORS_MAX && process.parent; i++) {
		if (xcap_procfs_stat(process.parent, &process))
			break;
		id = find_slot(control, XCAP_SCOPE_COMMAND, &process);
	}
	return id;
}

static bool try_file(struct xcap_feed *feed, u32 uid, u64 id, u32 scope)
{
	int fd = id ? xcap_registry_open_capture(uid, id) : -ENOENT;
	u64 stopped = 1;

	if (fd < 0)
		return false;
	xcap_sys(SYS_pread64, fd, &stopped, sizeof(stopped),
		 offsetof(struct xcap_header, stop.ticks));
	if (stopped) {
		xcap_sys_close(fd);
		return false;
	}
	xcap_sys_close(feed->fd);
	feed->fd = fd;
	feed->id = id;
	feed->scope = scope;
	feed->in_module = false;
	return true;
}

bool xcap_feed_find(struct xcap_feed *feed, const struct xcap_control *control, u32 uid,
		    struct xcap_token token)
{
	feed->fd = xcap_device_select(&feed->selected, XCAP_SELECT_FEED);
	feed->in_module = feed->fd >= 0;
	feed->id = feed->selected.id;
	feed->scope = feed->selected.scope;

	if (feed->in_module && feed->scope == XCAP_SCOPE_PID)
		return true;
	/* A collector in the module takes the token away, so one that is there is the nearer. */
	if (try_file(feed, uid, find_by_pid(control), XCAP_SCOPE_PID) ||
	    try_file(feed, token.uid, token.id, XCAP_SCOPE_COMMAND))
		return true;
	if (feed->in_module && feed->scope == XCAP_SCOPE_COMMAND)
		return true;
	return try_file(feed, uid, find_by_ancestry(control), XCAP_SCOPE_COMMAND) ||
	       feed->in_module ||
	       try_file(feed, uid, find_slot(control, XCAP_SCOPE_USER, NULL), XCAP_SCOPE_USER);
}

int xcap_feed_map(const struct xcap_feed *feed, struct xcap_buffer *buffer)
{
	return feed->in_module ? xcap_buffer_map_device(buffer, feed->fd, &feed->selected) :
				 xcap_buffer_map_file(buffer, feed->fd);
}

static int comment_in_module(int fd, const struct xcap_remark *remark)
{
	struct xcap_comment_args args;

	xcap_zero(&args, sizeof(args));
	args.size = sizeof(args);
	args.value = remark->value;
	xcap_copy(args.text, remark->text, sizeof(args.text));
	return (int)xcap_sys(SYS_ioctl, fd, XCAP_IOC_COMMENT, &args);
}

static int comment_in_file(int fd, const struct xcap_remark *remark, size_t size)
{
	struct xcap_claimant claimant = { 0 };
	struct xcap_buffer buffer;
	int err = xcap_buffer_map_file(&buffer, fd), index;
	u64 now;

	if (err)
		return err;
	claimant.writer = xcap_buffer_new_serial(&buffer);
	now = xcap_clock_ticks(buffer.clock);
	index = xcap_chunk_claim(&buffer, &claimant, now);
	if (index < 0) {
		xcap_chunk_count_loss(&buffer, claimant.writer);
	} else {
		struct xcap_record *records = xcap_buffer_records(&buffer, index);
		struct xcap_record head = { now, xcap_sys(SYS_gettid),
					    XCAP_RECORD_WORD(XCAP_RECORD_COMMENT, size) };

		xcap_record_store(records, now, now >> 32, XCAP_RECORD_WORD(XCAP_RECORD_BASE, 0));
		xcap_record_store_text(records + 1, &head, remark, size);
		xcap_chunk_seal(&buffer, index, 2 + xcap_text_slots(size), 1, XCAP_CHUNK_FULL);
	}
	xcap_buffer_unmap(&buffer);
	return index < 0 ? -ENOSPC : 0;
}

int xcap_feed_comment(struct xcap_token token, u64 value, const char *text, bool *recorded)
{
	struct xcap_registry registry;
	struct xcap_remark remark;
	size_t size = xcap_remark_init(&remark, value, text);
	struct xcap_feed feed;
	int err;

	/* Without a registry there may still be a token or the module. */
	xcap_registry_lock(&registry, xcap_sys(SYS_geteuid));
	*recorded = xcap_feed_find(&feed, registry.control, registry.uid, token);
	xcap_registry_unlock(&registry);
	if (!*recorded)
		return 0;
	err = feed.in_module ? comment_in_module(feed.fd, &remark) :
			       comment_in_file(feed.fd, &remark, size);
	xcap_sys_close(feed.fd);
	return err;
}
