// SPDX-License-Identifier: MIT
/*
 * Threads that see a new generation each work out a link, and one swap decides
 * whose counts. Links are never freed, only reused, so taking a reference is safe
 * on a stale pointer. When a link is replaced its capture's memory gives way to
 * anonymous pages, for probes still writing; the addresses are given back at a
 * later join, once no writer refers to them.
 */
#include "control/note.h"
#include "control/note_sweep.h"
#include "control/procfs.h"
#include "control/sys.h"
#include "probe/link.h"
#include "probe/modules.h"
#include "probe/process.h"

/* Each thread that sleeps through later captures keeps one. */
#define LINKS_MAX 1024
#define LINK_BUSY (1U << 31)

static struct xcap_link links[LINKS_MAX];
static u32 links_used;
static u32 last_serial;
/* The current link again, where fork() does not wipe it. */
static struct xcap_link *inheritance;

struct xcap_link *xcap_link_get(void)
{
	struct xcap_link *link;

	while ((link = __atomic_load_n(&xcap_process.unshared->link, __ATOMIC_SEQ_CST))) {
		u32 references = READ_ONCE(link->references);

		if (!references || (references & LINK_BUSY) ||
		    !compare_swap(link->references, references, references + 1))
			continue;
		if (link == load_acquire(xcap_process.unshared->link))
			break;
		xcap_link_put(link);
	}
	return link;
}

void xcap_link_put(struct xcap_link *link)
{
	fetch_add(link->references, -1);
}

static struct xcap_link *allocate(void)
{
	struct xcap_link *found = NULL;

	for (u32 i = 0; i < LINKS_MAX && (!found || i < READ_ONCE(links_used)); i++) {
		if (i == READ_ONCE(links_used))
			compare_swap(links_used, i, i + 1);
		if (!compare_swap(links[i].references, 0, LINK_BUSY))
			continue;
		xcap_buffer_unmap(&links[i].buffer);
		if (found)
			store_release(links[i].references, 0);
		else
			found = &links[i];
	}
	return found;
}

static bool is_running(const struct xcap_link *link)
{
	return link && link->buffer.header && xcap_buffer_running(&link->buffer);
}

bool xcap_link_is_fresh(const struct xcap_link *link, u32 generation)
{
	return link == READ_ONCE(xcap_process.unshared->link) &&
	       READ_ONCE(link->generation) == generation &&
	       (!link->buffer.header || is_running(link));
}

static void introduce(struct xcap_link *link)
{
	struct xcap_note_process note = { .note.type = XCAP_NOTE_PROCESS };

	link->serial = fetch_add(last_serial, 1) + 1;
	link->process = xcap_buffer_new_serial(&link->buffer);
	note.process = link->process;
	note.pid = xcap_sys(SYS_getpid);
	note.pid_namespace = xcap_procfs_pid_namespace(0);
	note.image = xcap_process.main_stack_top;
	note.uid = xcap_sys(SYS_geteuid);
	note.gid = xcap_sys(SYS_getegid);
	link->foreign = note.pid_namespace != link->buffer.header->pid_namespace;
	if (link->scope == XCAP_SCOPE_USER && (link->buffer.flags & XCAP_START_RING))
		xcap_note_sweep(&link->buffer, note.pid_namespace);
	xcap_note_write(&link->buffer, &note.note, sizeof(note), "", false);
	xcap_modules_publish(link);
}

/*
 * Maps the capture that the process should move to, if any. Returns false if it
 * should stay in `old`, which it does even if it could no longer open it.
 */
static noinline bool choose(struct xcap_link *link, const struct xcap_link *old)
{
	const struct xcap_control *control =
		xcap_process.has_registry ? &xcap_control_pages[0].control : NULL;
	struct xcap_feed feed;
	bool found = xcap_feed_find(&feed, control, xcap_process.uid, xcap_process.token);
	bool stay = is_running(old) && (!found || feed.scope <= old->scope);

	if (found && !stay && !xcap_feed_map(&feed, &link->buffer))
		link->scope = feed.scope;
	xcap_sys_close(feed.fd);
	return !stay;
}

/* A child goes on with its parent's mapping, as it may have lost the right to open another. */
static const struct xcap_link *heritable(void)
{
	const struct xcap_link *parent = READ_ONCE(inheritance);

	return parent && parent->scope != XCAP_SCOPE_PID ? parent : NULL;
}

static void install(struct xcap_link *link, struct xcap_link *old, bool inherited)
{
	struct xcap_link *replaced = old ?: READ_ONCE(inheritance);
	u32 modules = xcap_modules_version();

	if (link->buffer.header)
		introduce(link);
	/* One for being current, and one until this function is done with it. */
	store_release(link->references, 2);
	if (!compare_swap(xcap_process.unshared->link, old, link)) {
		if (inherited)
			xcap_zero(&link->buffer, sizeof(link->buffer));
		else if (link->buffer.header)
			xcap_buffer_detach(&link->buffer);
		fetch_add(link->references, -2);
		return;
	}
	WRITE_ONCE(inheritance, link);
	if (replaced && replaced->buffer.header && !inherited)
		xcap_buffer_detach(&replaced->buffer);
	if (old)
		xcap_link_put(old);
	/* A module that came meanwhile was published to the old link. */
	if (link->buffer.header && modules != xcap_modules_version())
		xcap_modules_publish(link);
	xcap_link_put(link);
}

static bool renew(struct xcap_link *old, u32 generation)
{
	const struct xcap_link *before = old ?: heritable();
	struct xcap_link *link = allocate();
	bool moves;

	if (!link)
		return false;
	link->generation = generation;
	link->disowned_names = false;
	moves = choose(link, before);
	if (old && (!moves || (!old->buffer.header && !link->buffer.header))) {
		WRITE_ONCE(old->generation, generation);
		store_release(link->references, 0);
		return true;
	}
	if (!moves) {
		xcap_copy(&link->buffer, &before->buffer, sizeof(link->buffer));
		link->scope = before->scope;
	}
	install(link, old, !moves);
	return true;
}

struct xcap_link *xcap_link_get_fresh(u32 generation)
{
	struct xcap_link *link = xcap_link_get();
	bool renewed;

	if (link && xcap_link_is_fresh(link, generation))
		return link;
	renewed = renew(link, generation);
	if (link)
		xcap_link_put(link);
	return renewed ? xcap_link_get() : NULL;
}
