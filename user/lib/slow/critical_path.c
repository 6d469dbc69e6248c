// SPDX-License-Identifier: MIT
/*
 * While a thread is on a CPU or waiting for one, the path stays on it. While it is blocked, the
 * path lies on the thread that ends up waking it, and the same rule applies to that thread in turn:
 *
 *     request   ==:----------------------------->===
 *     worker      :==:----------------------->===^
 *     flusher        :........ sleeps ......==^
 *
 *     =  runs      -  is blocked until ^ wakes it      :  the path crosses to the waker
 *
 * Where the waker is at the moment of waking, in an unlock or a reply, counts only for the time
 * that it spends there. A wait that no recorded thread ends is a step in itself. Each moment of the
 * call falls to exactly one thread, so the steps add up to the call's duration.
 *
 * The journal knows who ended each wait, so the walk can go forward in time. It keeps a stack of
 * levels: the call's own thread, the thread that this is waiting for, and so on.
 */
#include "lib/slow/classify.h"
#include "lib/slow/critical_path.h"
#include "lib/slow/other_threads.h"

/* Clocks that disagree could make two threads seem to wait for each other. */
#define LEVELS_MAX 1024

struct level {
	struct xcap_lane *lane;
	u64 end;		    /* of the wait that the path has crossed to this thread for */
	struct xcap_path_link link; /* that crossing, with the thread's own actor */
	u32 link_number;	    /* in the path, or 0 until a step needs it */
};

struct blocked_fault {
	const struct xcap_lane *lane;
	u64 begin;
	u64 blocked;
};

struct walker {
	const struct xcap_path_finder *finder;
	struct xcap_path *path;
	XCAP_ARRAY(struct level) levels;
	u64 now;
	struct blocked_fault fault; /* the last major one */
};

/* A stretch of time in which one thread does one thing, though in any number of functions. */
struct stretch {
	u64 end;
	struct xcap_doing doing;
	struct xcap_doing faulting; /* what it does for `fault_share` of the time */
	double fault_share;
	double faults_per_ns;
};

/* Adds the crossings that led to the current thread to the path, and returns the last. */
static u32 keep_links(struct walker *walker)
{
	struct level *levels = walker->levels.at;
	size_t first = walker->levels.count;

	xcap_array_extend(&walker->path->links, 1);
	while (first > 1 && !levels[first - 1].link_number)
		first--;
	for (size_t i = first; i < walker->levels.count; i++) {
		levels[i].link.outer = levels[i - 1].link_number;
		levels[i].link_number = walker->path->links.count;
		*xcap_array_add(&walker->path->links) = levels[i].link;
	}
	return xcap_array_last(&walker->levels)->link_number;
}

static struct xcap_path_step *add_time(struct walker *walker, const struct xcap_doing *doing,
				       u32 context, u64 time)
{
	struct xcap_path *path = walker->path;
	struct xcap_path_step *step =
		xcap_path_step(path, xcap_path_doing(path, doing), doing, context);

	step->time += time;
	path->time += time;
	if (path->detailed && time > step->longest) {
		step->longest = time;
		step->link = keep_links(walker);
	}
	return step;
}

static bool is_pause(const struct walker *walker, u32 context)
{
	return walker->finder->stacks->contexts->all.at[context].pause;
}

static void add_in_context(struct walker *walker, const struct stretch *stretch, u32 context,
			   u64 time, u32 calls)
{
	u64 in_faults = min((u64)((double)time * stretch->fault_share), time);
	struct xcap_doing doing = stretch->doing;

	if (is_pause(walker, context)) {
		doing.kind = XCAP_PATH_GC;
		doing.detail = 0;
		in_faults = 0;
	}
	if (time > in_faults || calls)
		add_time(walker, &doing, context, time - in_faults)->calls += calls;
	if (time && stretch->faults_per_ns && doing.kind != XCAP_PATH_GC)
		add_time(walker, &stretch->faulting, context, in_faults)->faults +=
			(double)time * stretch->faults_per_ns;
}

static void add_samples(struct walker *walker, const struct xcap_lane *lane,
			const struct stretch *stretch)
{
	xcap_track_for_each(sample, &lane->tracks[XCAP_TRACK_SAMPLES], walker->now, stretch->end) {
		const struct xcap_interval *in;

		if (walker->path->samples.count >= XCAP_SAMPLES_MAX)
			return;
		in = xcap_track_at(&lane->tracks[XCAP_TRACK_STACK], sample->begin, &(u64){ 0 });
		*xcap_array_add(&walker->path->samples) =
			(struct xcap_path_sample){ stretch->doing.actor, in ? in->what : 0,
						   sample->what, sample->count };
	}
}

/* Divides the stretch among the functions that the thread was in. */
static void add_stretch(struct walker *walker, const struct stretch *stretch)
{
	struct xcap_lane *lane = xcap_array_last(&walker->levels)->lane;
	u64 begin = walker->now, covered = 0;

	xcap_stack_log_complete(walker->finder->stacks, lane, stretch->end);
	xcap_track_for_each(in, &lane->tracks[XCAP_TRACK_STACK], begin, stretch->end) {
		u64 time = xcap_interval_overlap(in, begin, stretch->end);

		add_in_context(walker, stretch, in->what, time, in->begin >= begin ? in->count : 0);
		covered += time;
	}
	add_in_context(walker, stretch, 0, stretch->end - begin - covered, 0);
	if (walker->path->detailed) {
		xcap_path_add_segment(walker->path, stretch->doing.actor, begin, stretch->end);
		add_samples(walker, lane, stretch);
	}
	walker->now = stretch->end;
}

/*
 * Returns for how long a major fault was blocked. It may block more than once, as for a lock before
 * it waits for the disk, and each of those waits asks for the same sum.
 */
static u64 blocked_during(struct walker *walker, const struct xcap_lane *lane,
			  const struct xcap_interval *fault)
{
	if (walker->fault.lane == lane && walker->fault.begin == fault->begin)
		return walker->fault.blocked;
	walker->fault = (struct blocked_fault){ lane, fault->begin };
	xcap_track_for_each(wait, &lane->tracks[XCAP_TRACK_WAIT], fault->begin, fault->end) {
		if (wait->wait.state == XCAP_BLOCKED)
			walker->fault.blocked +=
				xcap_interval_overlap(wait, fault->begin, fault->end);
	}
	return walker->fault.blocked;
}

/* The trace tells how much of a run of faults was spent in them, but not at which moments. */
static void spread_faults(struct walker *walker, struct stretch *stretch,
			  const struct xcap_lane *lane, const struct xcap_moment *moment)
{
	const struct xcap_interval *faults = moment->faults, *wait = moment->wait;

	if (!faults)
		return;
	stretch->faulting = stretch->doing;
	if (faults->faults.major && wait && wait->wait.state == XCAP_BLOCKED) {
		stretch->fault_share = 1;
		stretch->faults_per_ns = 1 / (double)blocked_during(walker, lane, faults);
		return;
	}
	/* An interrupt takes time from the faults, but does not make them fewer. */
	stretch->faulting.kind = XCAP_PATH_PAGE_FAULT;
	stretch->faulting.detail = faults->what;
	stretch->fault_share = wait ? 0 : faults->faults.share;
	stretch->faults_per_ns = faults->count / (double)(faults->end - faults->begin);
}

static void push_level(struct walker *walker, struct xcap_lane *lane, u64 end,
		       const struct xcap_interval *syscall)
{
	*xcap_array_add(&walker->levels) = (struct level){
		.lane = lane,
		.end = end,
		.link.actor = xcap_label_actor(walker->finder->labels, &lane->who),
		.link.syscall = syscall ? syscall->what : 0,
		.link.object = syscall ? syscall->object : XCAP_OBJECT_NONE,
	};
}

/*
 * Crosses to the waker, unless the thread has been stopped by its runtime. A runtime may stop a
 * thread that is already blocked, so this lowers *until to the time at which that could change.
 */
static bool cross(struct walker *walker, const struct xcap_moment *moment, u64 *until)
{
	struct xcap_stack_log *stacks = walker->finder->stacks;
	struct xcap_lane *lane = xcap_array_last(&walker->levels)->lane, *waker;
	const struct xcap_interval *in;

	if (!xcap_moment_waits_for_thread(moment) || walker->levels.count == LEVELS_MAX)
		return false;
	waker = xcap_map_find(&stacks->journal->lanes, moment->wait->count);
	xcap_stack_log_complete(stacks, lane, *until);
	in = xcap_track_at(&lane->tracks[XCAP_TRACK_STACK], walker->now, until);
	if (!waker || (in && is_pause(walker, in->what)))
		return false;
	push_level(walker, waker, *until, moment->syscall);
	return true;
}

static void advance(struct walker *walker)
{
	const struct xcap_path_finder *finder = walker->finder;
	const struct level *level = xcap_array_last(&walker->levels);
	u64 dropped_until = finder->stacks->journal->dropped_until;
	struct stretch stretch = {
		.end = level->end,
		.doing = { .actor = level->link.actor, .own = walker->levels.count == 1 },
	};
	struct xcap_moment moment;

	if (walker->now < finder->begins) {
		stretch.end = min(stretch.end, finder->begins);
		stretch.doing.kind = XCAP_PATH_UNKNOWN;
		stretch.doing.detail =
			xcap_label_text(finder->labels, "before the snapshot begins");
		stretch.doing.unrecorded = true;
		add_stretch(walker, &stretch);
		return;
	}
	if (walker->now < dropped_until) {
		stretch.end = min(stretch.end, dropped_until);
		stretch.doing.kind = XCAP_PATH_UNKNOWN;
		stretch.doing.detail =
			xcap_label_text(finder->labels,
					"a wait during which too much happened to follow it");
		add_stretch(walker, &stretch);
		return;
	}
	xcap_moment_find(&moment, level->lane, walker->now, &stretch.end);
	if (cross(walker, &moment, &stretch.end))
		return;
	xcap_moment_classify(&moment, level->lane->scheduled ? finder->sees : 0, finder->labels,
			     &stretch.doing);
	spread_faults(walker, &stretch, level->lane, &moment);
	add_stretch(walker, &stretch);
}

static void walk(struct walker *walker)
{
	while (walker->levels.count) {
		if (walker->now < xcap_array_last(&walker->levels)->end)
			advance(walker);
		else
			walker->levels.count--;
	}
	xcap_array_free(&walker->levels);
}

void xcap_find_path(const struct xcap_path_finder *finder, struct xcap_path *path,
		    struct xcap_lane *lane, u64 begin, u64 end)
{
	struct walker walker = { .finder = finder, .path = path, .now = begin };

	push_level(&walker, lane, end, NULL);
	walk(&walker);
	if (path->others && begin < end)
		xcap_add_other_threads(path->others, finder->stacks, finder->labels, lane, begin,
				       end);
}

void xcap_find_queued_path(const struct xcap_path_finder *finder, struct xcap_path *path,
			   struct xcap_lane *lane, u64 begin, u64 end)
{
	struct walker walker = { .finder = finder, .path = path, .now = begin };

	/* The span has no thread of its own meanwhile, so the first level is empty. */
	xcap_array_add(&walker.levels);
	push_level(&walker, lane, end, NULL);
	xcap_array_last(&walker.levels)->link.queued = true;
	walk(&walker);
}
