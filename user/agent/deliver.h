/* SPDX-License-Identifier: MIT */
/* Calling the plug-ins that listen to an event. self.c says why that is safe without a lock. */
#ifndef XCAP_AGENT_DELIVER_H
#define XCAP_AGENT_DELIVER_H

#include <errno.h>

#include "agent/self.h"
#include "agent/slot.h"

/* The slots that a function event may reach while a callback is interrupted. */
extern u32 xcap_reentrant_slots;

/* Returns which of `slots` may be told, for a thread that seems to be in a callback. */
u32 xcap_deliver_nested(enum xcap_event event, u32 slots, uintptr_t frame);
/* For all but the frequent events. It also holds off the thread's cancellation. */
void xcap_deliver(enum xcap_event event, const void *details, u32 slots);

static always_inline bool xcap_is_heard(enum xcap_event event)
{
	return READ_ONCE(xcap_listeners[event]) && !xcap_self.muted;
}

static always_inline void xcap_deliver_inline(enum xcap_event event, const void *details, u32 slots)
{
	struct xcap_self *self = &xcap_self;
	struct xcap_mark *mark = self->mark ?: xcap_marks_claim();
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0), outer_frame;
	int saved_errno = errno;
	u32 outer;

	slots &= READ_ONCE(xcap_listeners[event]);
	if (unlikely(!mark))
		return;
	if (unlikely(self->depth))
		slots = xcap_deliver_nested(event, slots, frame);
	outer = READ_ONCE(mark->inside);
	outer_frame = self->frame;
	self->frame = frame;
	barrier();
	self->depth++;
	for (; slots; slots &= slots - 1) {
		struct xcap_slot *slot = &xcap_slots[__builtin_ctz(slots)];

		store_release(mark->inside, outer | (slots & -slots));
		if (unlikely(xcap_marks_need_fence))
			__atomic_fetch_or(&mark->inside, 0, __ATOMIC_SEQ_CST);
		barrier();
		if (xcap_slot_hears(slot) >> event & 1)
			slot->callbacks[event](slot->state, details);
	}
	store_release(mark->inside, outer);
	self->depth--;
	barrier();
	self->frame = outer_frame;
	errno = saved_errno;
}

#endif
