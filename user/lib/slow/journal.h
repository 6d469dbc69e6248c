/* SPDX-License-Identifier: MIT */
/*
 * What each thread has done lately. Only at the end of a wait does it turn out which thread ended
 * it, and by then the replay has moved past what that thread did meanwhile. So it is kept here, as
 * tracks of intervals, until no path can need it any more.
 *
 * Only what overlaps a window is kept. The windows are the times of the calls being followed.
 */
#ifndef XCAP_SLOW_JOURNAL_H
#define XCAP_SLOW_JOURNAL_H

#include "lib/analysis/frames.h"

enum xcap_track_kind {
	XCAP_TRACK_STACK,    /* what: a context; count: the calls that entered it */
	XCAP_TRACK_WAIT,     /* what: a text; see `wait` */
	XCAP_TRACK_SYSCALL,  /* what: a text; see `object` */
	XCAP_TRACK_FAULTS,   /* what: a text, the mapping; count: the faults; see `faults` */
	XCAP_TRACK_THROTTLE, /* what: a text, the cgroup */
	XCAP_TRACK_SAMPLES,  /* with no length. what: a function; count: the address in its file */
	XCAP_TRACKS,
};

/* What ended a blocked thread's wait. */
enum xcap_waker_kind {
	XCAP_WAKER_UNSEEN,
	XCAP_WAKER_RECORDED, /* the thread `count`, of a recorded process */
	XCAP_WAKER_STRANGER, /* any other thread */
	XCAP_WAKER_TIMER,
	XCAP_WAKER_DISK,
	XCAP_WAKER_NETWORK,
	XCAP_WAKER_DEVICE,
	XCAP_WAKER_INTERRUPT, /* one that the trace does not name */
};

struct xcap_interval {
	u64 begin;
	u64 end;
	u32 what;
	u32 count;
	union {
		/* The text names who had the CPU, the waker, or the handler that interrupted. */
		struct {
			u8 state;  /* enum xcap_state */
			u8 waker;  /* enum xcap_waker_kind */
			u8 reason; /* enum xcap_wait_reason */
		} wait;
		u8 object; /* enum xcap_syscall_object */
		struct {
			float share; /* of the interval that they took */
			bool major;
		} faults;
	};
};

/* Its intervals are in order of time, and do not overlap. */
struct xcap_track {
	XCAP_ARRAY(struct xcap_interval) intervals;
};

/* One thread's journal. */
struct xcap_lane {
	struct xcap_who who;
	struct xcap_thread *thread; /* while its calls are being replayed */
	bool scheduled;		    /* the kernel's events tell when it runs */
	u32 users;		    /* the calls on it whose paths are unfinished */
	struct xcap_track tracks[XCAP_TRACKS];

	u64 stack_since; /* see stack_log.h */
	/* What the kernel's events have said of its current wait; see kernel_log.c. */
	struct {
		u8 reason;
		u8 source; /* enum xcap_wake_source */
		u32 handler;
		u64 first_wakeup; /* its time plus one */
	} pending;
};

struct xcap_window {
	u64 begin;
	u64 end;
};

struct xcap_journal {
	XCAP_ARRAY(struct xcap_window) windows;
	struct xcap_map lanes;
	size_t intervals;  /* in all tracks */
	u64 dropped_until; /* before this time, intervals are missing that a path may need */
};

/* Add all windows, and merge them, before anything else. */
void xcap_journal_add_window(struct xcap_journal *journal, u64 begin, u64 end);
void xcap_journal_merge_windows(struct xcap_journal *journal);
/* Returns the first window that ends after `time`, or NULL. */
const struct xcap_window *xcap_journal_window(const struct xcap_journal *journal, u64 time);
bool xcap_journal_wants(const struct xcap_journal *journal, u64 begin, u64 end);

/* The key is the tid, or for a thread that has no task, XCAP_LANE_OF_THREAD() of its id. */
never_null struct xcap_lane *xcap_journal_lane(struct xcap_journal *journal, u64 key);
#define XCAP_LANE_OF_THREAD(id) ((id) | 1ULL << 63)

/* Appends the interval, without any part that lies before the end of the track's last. */
void xcap_journal_add(struct xcap_journal *journal, struct xcap_track *track,
		      struct xcap_interval interval);
/* Forgets the intervals that end before `time`, and the lanes that are then unused. */
void xcap_journal_forget(struct xcap_journal *journal, u64 time);
void xcap_journal_free(struct xcap_journal *journal);

/* Returns the first interval that ends after `time`, or begins at it; or NULL. */
const struct xcap_interval *xcap_track_first(const struct xcap_track *track, u64 time);

/* Goes through the intervals that have a part in the time from `from` to `to`. */
#define xcap_track_for_each(interval, track, from, to)                               \
	for (const struct xcap_interval *(interval) = xcap_track_first(track, from); \
	     (interval) && (interval) <= xcap_array_last(&(track)->intervals) &&     \
	     (interval)->begin < (to);                                               \
	     (interval)++)

/* How long that part is. */
static inline u64 xcap_interval_overlap(const struct xcap_interval *interval, u64 from, u64 to)
{
	return min(interval->end, to) - max(interval->begin, from);
}

/*
 * Returns the interval that holds `time`, or NULL. Lowers *until to the time at which that answer
 * changes, if it is later than that.
 */
const struct xcap_interval *xcap_track_at(const struct xcap_track *track, u64 time, u64 *until);

#endif
