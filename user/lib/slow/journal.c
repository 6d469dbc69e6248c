// SPDX-License-Identifier: MIT
#include "lib/slow/journal.h"

void xcap_journal_add_window(struct xcap_journal *journal, u64 begin, u64 end)
{
	*xcap_array_add(&journal->windows) = (struct xcap_window){ begin, end };
}

static int by_begin(const void *left, const void *right)
{
	const struct xcap_window *a = left, *b = right;

	return compare(a->begin, b->begin);
}

void xcap_journal_merge_windows(struct xcap_journal *journal)
{
	struct xcap_window *windows = journal->windows.at;
	size_t kept = 0;

	xcap_array_sort(&journal->windows, by_begin);
	xcap_array_for_each(window, &journal->windows) {
		if (kept && window->begin <= windows[kept - 1].end)
			windows[kept - 1].end = max(windows[kept - 1].end, window->end);
		else
			windows[kept++] = *window;
	}
	journal->windows.count = kept;
}

const struct xcap_window *xcap_journal_window(const struct xcap_journal *journal, u64 time)
{
	size_t low = xcap_bisect(i, journal->windows.count, journal->windows.at[i].end > time);

	return low < journal->windows.count ? &journal->windows.at[low] : NULL;
}

bool xcap_journal_wants(const struct xcap_journal *journal, u64 begin, u64 end)
{
	const struct xcap_window *window = xcap_journal_window(journal, begin);

	return window && window->begin < end;
}

struct xcap_lane *xcap_journal_lane(struct xcap_journal *journal, u64 key)
{
	struct xcap_lane *lane = xcap_map_find(&journal->lanes, key);

	if (!lane) {
		lane = xcap_new(struct xcap_lane);
		xcap_map_put(&journal->lanes, key, lane);
	}
	return lane;
}

void xcap_journal_add(struct xcap_journal *journal, struct xcap_track *track,
		      struct xcap_interval interval)
{
	if (track->intervals.count)
		interval.begin = max(interval.begin, xcap_array_last(&track->intervals)->end);
	if (interval.begin > interval.end)
		return;
	*xcap_array_add(&track->intervals) = interval;
	journal->intervals++;
}

static size_t search(const struct xcap_track *track, u64 time)
{
	const struct xcap_interval *all = track->intervals.at;

	return xcap_bisect(i, track->intervals.count, all[i].end > time || all[i].begin == time);
}

const struct xcap_interval *xcap_track_first(const struct xcap_track *track, u64 time)
{
	size_t i = search(track, time);

	return i < track->intervals.count ? &track->intervals.at[i] : NULL;
}

const struct xcap_interval *xcap_track_at(const struct xcap_track *track, u64 time, u64 *until)
{
	xcap_track_for_each(interval, track, time, UINT64_MAX) {
		if (interval->end == time)
			continue;
		*until = min(*until, interval->begin > time ? interval->begin : interval->end);
		return interval->begin > time ? NULL : interval;
	}
	return NULL;
}

/* Returns whether anything is left. */
static bool trim_lane(struct xcap_journal *journal, struct xcap_lane *lane, u64 time)
{
	bool left = false;

	for (struct xcap_track *track = lane->tracks; track < lane->tracks + XCAP_TRACKS; track++) {
		size_t old = search(track, time);

		xcap_array_remove(&track->intervals, 0, old);
		journal->intervals -= old;
		if (track->intervals.count)
			left = true;
		else
			xcap_array_free(&track->intervals);
	}
	return left;
}

static bool is_needed(const struct xcap_lane *lane)
{
	return lane->thread || lane->users || lane->pending.reason || lane->pending.source ||
	       lane->pending.first_wakeup;
}

void xcap_journal_forget(struct xcap_journal *journal, u64 time)
{
	XCAP_ARRAY(u64) unused = { 0 };

	for (size_t i = 0; journal->lanes.entries && i <= journal->lanes.mask; i++) {
		u64 key = journal->lanes.entries[i].key;
		struct xcap_lane *lane = (void *)(uintptr_t)journal->lanes.entries[i].value;

		if (lane && !trim_lane(journal, lane, time) && !is_needed(lane))
			*xcap_array_add(&unused) = key;
	}
	xcap_array_for_each(key, &unused) {
		free(xcap_map_find(&journal->lanes, *key));
		xcap_map_put(&journal->lanes, *key, NULL);
	}
	xcap_array_free(&unused);
}

void xcap_journal_free(struct xcap_journal *journal)
{
	struct xcap_lane *lane;

	xcap_map_for_each(lane, &journal->lanes)
		trim_lane(journal, lane, UINT64_MAX);
	xcap_map_free_values(&journal->lanes);
	xcap_array_free(&journal->windows);
}
