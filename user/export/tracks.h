/* SPDX-License-Identifier: MIT */
/*
 * Chooses what a timeline shows, and on which track; a format then only spells it.
 * The slices of a track are strictly nested, and begin and end in order of time.
 */
#ifndef XCAP_EXPORT_TRACKS_H
#define XCAP_EXPORT_TRACKS_H

#include "export/export.h"

/* Perfetto, which opens both formats, takes no deeper slices. */
#define XCAP_TRACK_DEPTH_MAX 255
/* A slice has been begun for it. */
#define XCAP_FRAME_SHOWN XCAP_FRAME_VISITOR
/* Above every id that Linux gives, for threads and processes that a format makes up. */
#define XCAP_TID_SPARE (1U << 22)

struct xcap_track_info {
	u64 id;	 /* never 0. A stack keeps its track's in its tag. */
	u32 pid; /* 0 if it belongs to the machine */
	u32 tid; /* 0 unless it is that thread's own */
	const char *name;
};

/* What a slice's length alone would misrepresent. */
struct xcap_slice_notes {
	u64 suspended;
	bool entry_unseen;
	bool exit_unseen;
};

struct xcap_tracks;

struct xcap_tracks_format {
	/* Before the track is used, and again if its name changes. */
	void (*describe)(struct xcap_tracks *tracks, const struct xcap_track_info *track);
	void (*begin)(struct xcap_tracks *tracks, struct xcap_thread *thread,
		      const struct xcap_stack *stack, const struct xcap_frame *frame);
	void (*end)(struct xcap_tracks *tracks, struct xcap_thread *thread,
		    const struct xcap_stack *stack, u64 time, const struct xcap_slice_notes *notes);
	void (*interrupt)(struct xcap_tracks *tracks, u64 track,
			  const struct xcap_interrupt *interrupt, u64 end);
	void (*comment)(struct xcap_tracks *tracks, u64 track,
			const struct xcap_system_event *event, const char *text);
	/* These may be NULL. A thread's frames are closed right after it is retired. */
	void (*retire)(struct xcap_tracks *tracks, struct xcap_thread *thread);
	void (*schedule)(struct xcap_tracks *tracks, const struct xcap_system_event *event);
	void (*wait)(struct xcap_tracks *tracks, struct xcap_thread *thread,
		     const struct xcap_wait *wait);
};

struct xcap_tracks {
	struct xcap_visitor visitor;
	const struct xcap_tracks_format *format;
	struct xcap_export *export;
	const struct xcap_names *names;
	u64 made;
	u64 comment_track;
	struct xcap_map interrupt_tracks;
	struct xcap_map described; /* a hash of each living thread's name, by its track */
};

void xcap_tracks_init(struct xcap_tracks *tracks, const struct xcap_tracks_format *format,
		      struct xcap_export *export);
void xcap_tracks_run(struct xcap_tracks *tracks);
/* Describes a track that is no thread's own, and returns its id. */
printf_like(3, 4) u64 xcap_tracks_add(struct xcap_tracks *tracks, u32 pid, const char *format, ...);

/* The id of a thread's own track holds its ids; all the others count up from 1. */
static inline u64 xcap_track_of_thread(u32 pid, u32 tid)
{
	return (u64)pid << 32 | tid;
}

static inline bool xcap_track_is_thread(u64 track)
{
	return track >> 32;
}

#endif
