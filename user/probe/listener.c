// SPDX-License-Identifier: MIT
/*
 * The probes never test for a listener. Three things keep them from the slow path,
 * and all are undone while there is one: a shut gate, the quiet generation, and a
 * window's limit. Whoever sets one of those looks for a listener afterwards.
 */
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

void xcap_private_listen_to_calls(xcap_call_listener *listener)
{
	__atomic_store_n(&xcap_calls_listener, listener, __ATOMIC_SEQ_CST);
	if (!listener)
		return;
	end_quiet();
	for (struct xcap_writer *writer = load_acquire(xcap_process.unshared->writers); writer;
	     writer = writer->next) {
		for (int i = 0; i < WRITER_WINDOWS; i++)
			WRITE_ONCE(writer->windows[i].limit, 0);
	}
	xcap_modules_map_gates();
}

/* Sites that are parked for a capture need an open gate to be restored after it. */
bool xcap_private_shut_gates(void)
{
	struct xcap_link *link = xcap_link_get();
	bool in_capture = link && link->buffer.header;

	if (link)
		xcap_link_put(link);
	if (!in_capture)
		xcap_modules_map_gates();
	return !in_capture;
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
