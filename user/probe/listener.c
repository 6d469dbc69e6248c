// SPDX-License-Identifier: MIT
/*
 * The probes never test for a listener. Three things keep them from the slow path,
 * and all are undone while there is one: a shut gate, the quiet generation, and a
 * window's limit. Whoever sets one of those looks for a listener afterwards.
 */
#include <link.h>

#include "control/sys.h"
#include "control/text.h"
#include "probe/listener.h"
#include "probe/modules.h"
#include "probe/process.h"
#include "probe/thread.h"

xcap_call_listener *xcap_calls_listener;
xcap_comment_listener *xcap_comments_listener;
u32 xcap_quiet_generation = UINT32_MAX;

static void end_quiet(void)
{
	WRITE_ONCE(xcap_quiet_generation, xcap_generation() - 1);
}

static void begin_quiet(u32 generation)
{
	__atomic_store_n(&xcap_quiet_generation, generation, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&xcap_calls_listener, __ATOMIC_SEQ_CST))
		end_quiet();
}

static bool is_entry(u64 word)
{
	return XCAP_RECORD_KIND(word) % 2 == XCAP_RECORD_ENTER;
}

/* A plug-in's time lies outside the call that it is told of. */
void xcap_listener_take_call(u64 word, u64 sp)
{
	xcap_call_listener *listener = load_acquire(xcap_calls_listener);
	u32 idle;

	if (listener && is_entry(word))
		listener(word, sp);
	xcap_thread_emit_call(word, sp);
	if (listener && !is_entry(word))
		listener(word, sp);
	if (listener || !load_acquire(xcap_process.enabled))
		return;
	idle = READ_ONCE(xcap_idle_generation);
	if (idle == xcap_generation())
		begin_quiet(idle);
}

static int map_gate_of(struct dl_phdr_info *info, size_t size, void *unused)
{
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const char *at = (char *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
		const char *end = at + info->dlpi_phdr[i].p_memsz;

		for (; info->dlpi_phdr[i].p_type == PT_NOTE && at + 24 <= end; at += 4) {
			const u32 *note = (const u32 *)at;
			char *gate = (char *)at + 20 + (s32)note[5];
			u32 *page;

			if (note[0] != 5 || note[2] != 1 || !xcap_text_equal(at + 12, "xcap"))
				continue;
			page = xcap_calls_listener ? xcap_sys_alloc(XCAP_PAGE_SIZE) : NULL;
			if (!page) {
				xcap_process_map_gate(gate);
				continue;
			}
			*page = 1;
			xcap_sys(SYS_mremap, page, XCAP_PAGE_SIZE, XCAP_PAGE_SIZE,
				 MREMAP_MAYMOVE | MREMAP_FIXED, gate);
		}
	}
	return 0;
}

void xcap_private_listen_to_calls(xcap_call_listener *listener)
{
	__atomic_store_n(&xcap_calls_listener, listener, __ATOMIC_SEQ_CST);
	if (listener) {
		end_quiet();
		for (struct xcap_writer *writer = load_acquire(xcap_process.unshared->writers);
		     writer; writer = writer->next) {
			for (int i = 0; i < WRITER_WINDOWS; i++)
				WRITE_ONCE(writer->windows[i].limit, 0);
		}
	}
	dl_iterate_phdr(map_gate_of, NULL);
}

void xcap_private_listen_to_comments(xcap_comment_listener *listener)
{
	store_release(xcap_comments_listener, listener);
}

u64 xcap_private_capture(void)
{
	static u32 seen;
	struct xcap_link *link;
	u64 id;

	if (seen != xcap_generation()) {
		xcap_process_retry_device();
		seen = xcap_generation();
	}
	link = xcap_link_get_fresh(xcap_generation());
	if (!link)
		return 0;
	id = link->buffer.header && xcap_buffer_running(&link->buffer) ? link->buffer.id : 0;
	xcap_link_put(link);
	return id;
}
