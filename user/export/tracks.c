// SPDX-License-Identifier: MIT
#include "export/tracks.h"

#define tracks_of(pointer) container_of(pointer, struct xcap_tracks, visitor)

u64 xcap_tracks_add(struct xcap_tracks *tracks, u32 pid, const char *format, ...)
{
	char name[64];
	struct xcap_track_info track = { .id = ++tracks->made, .pid = pid, .name = name };
	va_list args;

	va_start(args, format);
	vsnprintf(name, sizeof(name), format, args);
	va_end(args);
	tracks->format->describe(tracks, &track);
	return track.id;
}

/* One with no task is from another pid namespace, and may share its ids with a third. */
static bool is_told_by_ids(const struct xcap_thread *thread)
{
	return thread->task && thread->identity.pid;
}

/* Returns its track. */
static u64 describe_thread(struct xcap_tracks *tracks, const struct xcap_thread *thread)
{
	const struct xcap_identity *who = &thread->identity;
	struct xcap_track_info track = { xcap_track_of_thread(who->pid, who->tid), who->pid,
					 who->tid, who->name };
	u64 hash = xcap_hash_bytes(who->name, strlen(who->name), 0) | 1;

	if (xcap_map_get(&tracks->described, track.id) != hash)
		tracks->format->describe(tracks, &track);
	xcap_map_set(&tracks->described, track.id, hash);
	return track.id;
}

static void begin_thread(struct xcap_visitor *visitor, struct xcap_thread *thread)
{
	const struct xcap_identity *who = &thread->identity;

	if (!thread->selected)
		return;
	if (is_told_by_ids(thread))
		thread->own->tag = describe_thread(tracks_of(visitor), thread);
	else
		thread->own->tag =
			xcap_tracks_add(tracks_of(visitor), who->pid, "%s %u", who->name, who->tid);
}

static void end_thread(struct xcap_visitor *visitor, struct xcap_thread *thread, bool exited)
{
	struct xcap_tracks *tracks = tracks_of(visitor);

	if (thread->selected && is_told_by_ids(thread))
		xcap_map_set(&tracks->described, describe_thread(tracks, thread), 0);
	if (tracks->format->retire)
		tracks->format->retire(tracks, thread);
}

/* Begins the top frame's slice, after those of its callers that were not yet known to be long. */
static void show(struct xcap_tracks *tracks, struct xcap_thread *thread, struct xcap_stack *stack)
{
	struct xcap_frame *frame = stack->top;

	if (xcap_stack_depth(stack) > XCAP_TRACK_DEPTH_MAX) {
		tracks->export->past_depth = true;
		return;
	}
	if (!stack->tag)
		stack->tag =
			xcap_tracks_add(tracks, thread->identity.pid, "coroutine %llu", stack->id);
	while (frame - 1 != stack->base && !(frame[-1].flags & XCAP_FRAME_SHOWN))
		frame--;
	for (; frame <= stack->top; frame++) {
		if (!(frame->flags & XCAP_FRAME_SELECTED))
			continue;
		frame->flags |= XCAP_FRAME_SHOWN;
		tracks->export->items++;
		tracks->format->begin(tracks, thread, stack, frame);
	}
}

static void enter(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack)
{
	struct xcap_tracks *tracks = tracks_of(visitor);

	if ((stack->top->flags & (XCAP_FRAME_SELECTED | XCAP_FRAME_INHERITED)) ==
		    XCAP_FRAME_SELECTED &&
	    !tracks->export->min_duration)
		show(tracks, thread, stack);
}

/* A ring that overtook its collector begins with stacks that the gap after them ends at once. */
static bool is_stale(const struct xcap_frame *frame, const struct xcap_call *call)
{
	return (frame->flags & XCAP_FRAME_INHERITED) && !call->complete && !call->total;
}

static void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack, const struct xcap_call *call)
{
	struct xcap_tracks *tracks = tracks_of(visitor);
	const struct xcap_frame *frame = stack->top;
	struct xcap_slice_notes notes;

	if ((frame->flags & (XCAP_FRAME_SELECTED | XCAP_FRAME_SHOWN)) == XCAP_FRAME_SELECTED &&
	    call->total >= tracks->export->min_duration && !is_stale(frame, call))
		show(tracks, thread, stack);
	if (!(frame->flags & XCAP_FRAME_SHOWN))
		return;
	notes = (struct xcap_slice_notes){
		.suspended = xcap_stack_away(stack, XCAP_SUSPENDED),
		.entry_unseen = frame->flags & XCAP_FRAME_INHERITED,
		.exit_unseen = !call->complete,
	};
	tracks->format->end(tracks, thread, stack, call->end, &notes);
}

static bool in_window(const struct xcap_tracks *tracks, u64 time)
{
	const struct xcap_filter *filter = &tracks->export->walk.filter;

	return time >= filter->from && time < filter->to;
}

static bool shows_span(const struct xcap_tracks *tracks, u64 begin, u64 end)
{
	return in_window(tracks, begin) && end >= begin + tracks->export->min_duration;
}

/* `pid` is 0 if the event does not say. */
static bool selects(const struct xcap_tracks *tracks, u32 tid, u32 pid)
{
	const struct xcap_walk *walk = &tracks->export->walk;
	const struct xcap_task *task = xcap_replay_task(walk->replay, tid);

	if (!pid)
		pid = task && task->who.pid ? task->who.pid : tid;
	return (!walk->filter.tid || walk->filter.tid == tid) &&
	       (!walk->filter.pid || walk->filter.pid == pid);
}

static void wait(struct xcap_visitor *visitor, struct xcap_thread *thread,
		 const struct xcap_wait *wait)
{
	struct xcap_tracks *tracks = tracks_of(visitor);

	if (!tracks->format->wait || !thread->selected ||
	    !shows_span(tracks, wait->begin, wait->end))
		return;
	tracks->export->items++;
	tracks->format->wait(tracks, thread, wait);
}

/* No kind nests in itself, so a track for each CPU and kind needs no reordering. */
static void interrupt(struct xcap_visitor *visitor, const struct xcap_task *task,
		      const struct xcap_interrupt *interrupt, u64 end)
{
	struct xcap_tracks *tracks = tracks_of(visitor);
	u32 kind = interrupt->handler.kind;
	u64 key = (u64)task->cpu * XCAP_HANDLER_KINDS + kind;
	u64 track = xcap_map_get(&tracks->interrupt_tracks, key);

	if (!shows_span(tracks, interrupt->begin, end) ||
	    !selects(tracks, task->who.tid, task->who.pid))
		return;
	if (!track) {
		track = xcap_tracks_add(tracks, 0, "CPU %u %s", task->cpu,
					xcap_handler_kind_name(kind));
		xcap_map_set(&tracks->interrupt_tracks, key, track);
	}
	tracks->export->items++;
	tracks->format->interrupt(tracks, track, interrupt, end);
}

static void take_system(struct xcap_visitor *visitor, const struct xcap_slice *slice,
			const struct xcap_system_event *event)
{
	struct xcap_tracks *tracks = tracks_of(visitor);
	const struct xcap_tracks_format *format = tracks->format;

	if (!in_window(tracks, event->time))
		return;
	if (event->kind <= XCAP_SYSTEM_WAKEUP) {
		if (format->schedule &&
		    (selects(tracks, event->tid, 0) || selects(tracks, event->other, 0)))
			format->schedule(tracks, event);
	} else if ((event->kind == XCAP_SYSTEM_COMMENT || event->kind == XCAP_SYSTEM_TRIGGER) &&
		   selects(tracks, event->tid, event->other)) {
		if (!tracks->comment_track)
			tracks->comment_track = xcap_tracks_add(tracks, 0, "comments");
		tracks->export->items++;
		format->comment(tracks, tracks->comment_track, event,
				xcap_system_text(slice, event));
	}
}

void xcap_tracks_init(struct xcap_tracks *tracks, const struct xcap_tracks_format *format,
		      struct xcap_export *export)
{
	*tracks = (struct xcap_tracks){
		.visitor = { .enter = enter,
			     .leave = leave,
			     .wait = wait,
			     .interrupt = interrupt,
			     .system = take_system,
			     .begin_thread = begin_thread,
			     .end_thread = end_thread },
		.format = format,
		.export = export,
		.names = &export->walk.trace->names,
	};
}

void xcap_tracks_run(struct xcap_tracks *tracks)
{
	tracks->export->walk.visitor = &tracks->visitor;
	xcap_walk_run(&tracks->export->walk);
	xcap_map_free(&tracks->interrupt_tracks);
	xcap_map_free(&tracks->described);
}
