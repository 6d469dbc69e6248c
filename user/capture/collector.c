// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <time.h>

#include "capture/collector.h"
#include "control/chunk.h"
#include "control/clock.h"
#include "control/procfs.h"

/* Small enough to stay in the cache from the decoder to the compressor. */
#define SLICE_EVENTS 65536
#define SLICES_PER_BUFFER 8
/* The most that a collector's SIGKILL can lose, and that a trigger waits. */
#define FLUSH_NS (50 * NSEC_PER_MSEC)
#define LIVENESS_NS (10 * NSEC_PER_MSEC)
/* A probe's record follows its reading of the clock by far less than this. */
#define SLACK_TICKS 100000
/* Threads run on for a moment after their process has said that it ends. */
#define EXIT_GRACE_TICKS 50000000
#define GARBAGE_TICKS (1ULL << 33)
/* One thread fills a MiB in about 700 us. */
#define SLEEP_NS_PER_MIB (50 * NSEC_PER_USEC)
#define SLEEP_NS_MAX (2 * NSEC_PER_MSEC)

#define COST_CALLS 128
#define COST_ROUNDS 16

/* What a call's two probes do: read the clock and store a record. The best of several tries. */
static u64 measure_probe_cost(enum xcap_clock clock)
{
	struct xcap_record records[2 * COST_CALLS];
	u64 best = UINT64_MAX;

	for (int round = 0; round < COST_ROUNDS; round++) {
		u64 begin = xcap_clock_monotonic();

		for (size_t i = 0; i < ARRAY_SIZE(records); i++)
			xcap_record_store(&records[i], xcap_clock_ticks(clock), i, i);
		best = min(best, xcap_clock_monotonic() - begin);
	}
	return DIV_ROUND_UP(best, COST_CALLS);
}

static void describe(struct xcap_collector *collector)
{
	const struct xcap_buffer *buffer = &collector->capture->buffer;
	struct xcap_setup *setup = &collector->setup;
	struct timespec today;

	clock_gettime(CLOCK_REALTIME, &today);
	snprintf(setup->source, sizeof(setup->source), "%s", buffer->in_module ? "kmod" : "none");
	setup->flags = buffer->flags;
	setup->sees = READ_ONCE(buffer->header->sees);
	setup->clock = buffer->clock;
	setup->buffer_mib = buffer->geometry.payload_size >> 20;
	setup->start_monotonic_ns = collector->start.monotonic_ns;
	setup->start_realtime_ns = today.tv_sec * NSEC_PER_SEC + today.tv_nsec -
				   (xcap_clock_monotonic() - collector->start.monotonic_ns);
	setup->probe_cost_ns = measure_probe_cost(buffer->clock);
}

void xcap_collector_init(struct xcap_collector *collector, const struct xcap_capture *capture,
			 const struct xcap_debug_dirs *debug_dirs, bool consumes)
{
	struct xcap_peers *peers = &collector->decoder.peers;

	*collector = (struct xcap_collector){ .capture = capture,
					      .start = capture->buffer.header->start };
	xcap_names_init(&collector->names);
	xcap_intake_init(&collector->intake, capture, consumes);
	peers->binaries.names = &collector->names;
	peers->binaries.debug_dirs = debug_dirs;
	peers->own_namespace = xcap_procfs_pid_namespace(0);
	collector->watermark = collector->start.ticks;
	collector->decoder.scale.ticks = collector->start.ticks;
	collector->flushed_ns = collector->start.monotonic_ns;
	describe(collector);
}

void xcap_collector_use_relay(struct xcap_collector *collector, struct xcap_relay *relay)
{
	if (!relay)
		return;
	collector->relay = relay;
	collector->decoder.aliases = &relay->aliases;
	snprintf(collector->setup.source, sizeof(collector->setup.source), "%s", relay->source);
}

/* From the last slice's end to the newest sample, so that time has no steps and does not drift. */
static void aim_timescale(struct xcap_collector *collector)
{
	struct xcap_timescale *scale = &collector->decoder.scale;
	u64 target = collector->now.monotonic_ns - collector->start.monotonic_ns;

	scale->ns = xcap_timescale_ns(scale, collector->watermark);
	scale->ticks = collector->watermark;
	if (collector->now.ticks > scale->ticks && target > scale->ns)
		scale->slope =
			(s64)min(((unsigned __int128)(target - scale->ns) << XCAP_SLOPE_SHIFT) /
					 (collector->now.ticks - scale->ticks),
				 (unsigned __int128)INT64_MAX);
	collector->decoder.latest_ticks = collector->now.ticks + GARBAGE_TICKS;
}

static void gather(struct xcap_collector *collector, struct xcap_clock_pair now)
{
	struct xcap_peers *peers = &collector->decoder.peers;
	bool live = collector->intake.consumes;
	struct xcap_peer *peer;

	collector->now = now;
	aim_timescale(collector);
	peers->now = live ? now.ticks : 0;
	if (live && now.monotonic_ns - collector->checked_ns > LIVENESS_NS) {
		collector->checked_ns = now.monotonic_ns;
		xcap_peers_check(peers);
	}
	if (collector->relay)
		xcap_relay_pump(collector->relay, collector->intake.final);
	xcap_capture_sync(collector->capture);
	/* In this order: a process writes its notes before its chunks, and both before it dies. */
	xcap_notes_read(&collector->decoder.notes, &collector->capture->buffer, live, peers);
	xcap_intake_scan(&collector->intake);
	xcap_map_for_each(peer, &peers->by_serial) {
		if (peer->dead && !peer->death_handled && live)
			xcap_intake_mark_dead(&collector->intake, peer->serial);
		peer->death_handled = peer->dead;
	}
}

static void retire_peers(struct xcap_collector *collector, u64 limit, bool last)
{
	struct xcap_peers *peers = &collector->decoder.peers;
	XCAP_ARRAY(struct xcap_peer *) gone = { 0 };
	struct xcap_peer *peer;

	xcap_map_for_each(peer, &peers->by_serial) {
		bool all_read = peer->death_handled && peer->ended && peer->ended <= limit &&
				!xcap_intake_has_process(&collector->intake, peer->serial);

		if (all_read || (peer->ended &&
				 (last || (!peer->dead && peer->ended + EXIT_GRACE_TICKS < limit))))
			xcap_decoder_end_process(&collector->decoder, peer);
		if (all_read)
			*xcap_array_add(&gone) = peer;
		xcap_peer_prune(peer, collector->watermark);
	}
	xcap_array_for_each(place, &gone)
		xcap_peers_remove(peers, *place);
	xcap_array_free(&gone);
}

static u64 take_increase(u64 *known, u64 total)
{
	u64 increase = total - min(total, *known);

	*known += increase;
	return increase;
}

static void add_losses(struct xcap_collector *collector, u64 past_end)
{
	const struct xcap_header *header = collector->capture->buffer.header;
	u64 lost = collector->intake.late + collector->decoder.garbled + past_end;

	for (int i = 0; i < XCAP_LOSS_STRIPES; i++)
		lost += READ_ONCE(header->lost[i].events);
	collector->decoder.slice.lost = take_increase(&collector->lost, lost);
	collector->decoder.slice.kernel_lost =
		take_increase(&collector->kernel_lost, READ_ONCE(header->kernel_lost.events));
}

/* Builds a slice of what came before `limit`. Returns false if there was too much for one. */
static bool decode(struct xcap_collector *collector, u64 limit)
{
	struct xcap_decoder *decoder = &collector->decoder;

	xcap_decoder_begin_slice(decoder);
	xcap_array_for_each(stream, &collector->intake.streams) {
		while (xcap_decoder_take(decoder, *stream, limit) &&
		       xcap_intake_refill(&collector->intake, *stream, limit))
			;
	}
	xcap_intake_prune(&collector->intake);
	return !xcap_decoder_full(decoder);
}

static void pass_on(struct xcap_collector *collector, u64 limit, u64 past_end)
{
	struct xcap_slice *slice = &collector->decoder.slice;
	const struct xcap_timescale *scale = &collector->decoder.scale;

	slice->begin = xcap_timescale_ns(scale, collector->watermark);
	slice->end = max(slice->begin, xcap_timescale_ns(scale, limit));
	add_losses(collector, past_end);
	xcap_slice_sort_system(slice);
	if (slice->runs.count || slice->system.count || slice->lost || slice->kernel_lost)
		collector->sink->add(collector->sink, slice);
}

static void cut(struct xcap_collector *collector, u64 limit, bool last)
{
	bool whole;

	limit = max(limit, collector->watermark);
	do {
		whole = decode(collector, limit);
		if (whole)
			retire_peers(collector, limit, last);
		pass_on(collector, limit, 0);
	} while (!whole);
	collector->watermark = limit;
}

static void skip_overwritten(struct xcap_collector *collector, u64 limit)
{
	u64 horizon = READ_ONCE(collector->capture->buffer.header->horizon);

	if (horizon <= collector->horizon || !collector->sink->forget)
		return;
	collector->horizon = min(horizon, limit);
	if (collector->horizon > collector->watermark)
		cut(collector, collector->horizon, false);
	collector->sink->forget(collector->sink,
				xcap_timescale_ns(&collector->decoder.scale, collector->horizon));
}

/* Returns whether there was enough for a slice. */
static bool cut_whole_slices(struct xcap_collector *collector, u64 limit)
{
	const struct xcap_buffer *buffer = &collector->capture->buffer;
	size_t per_slice = min(SLICE_EVENTS / xcap_buffer_chunk_slots(buffer),
			       buffer->geometry.chunk_count / SLICES_PER_BUFFER);
	__auto_type starts = &collector->intake.start_times;
	bool any = false;

	skip_overwritten(collector, limit);
	for (size_t i = per_slice; i < starts->count && starts->at[i] < limit; i += per_slice) {
		if (starts->at[i] <= collector->watermark)
			continue;
		cut(collector, starts->at[i], false);
		collector->flushed_ns = collector->now.monotonic_ns;
		any = true;
	}
	return any;
}

static bool collect(struct xcap_collector *collector, u64 patience_ns)
{
	bool busy;
	u64 limit;

	gather(collector, xcap_clock_sample(collector->capture->buffer.clock));
	limit = collector->now.ticks - SLACK_TICKS;
	busy = cut_whole_slices(collector, limit);
	if (collector->now.monotonic_ns - collector->flushed_ns >= patience_ns) {
		cut(collector, limit, false);
		collector->flushed_ns = collector->now.monotonic_ns;
	}
	return busy;
}

u64 xcap_collector_poll(struct xcap_collector *collector)
{
	return collect(collector, FLUSH_NS) ?
		       0 :
		       min(collector->setup.buffer_mib * SLEEP_NS_PER_MIB, SLEEP_NS_MAX);
}

void xcap_collector_flush(struct xcap_collector *collector)
{
	collect(collector, 0);
}

static u64 full_time(const struct xcap_collector *collector)
{
	const struct xcap_buffer *buffer = &collector->capture->buffer;

	return xcap_buffer_stops_when_full(buffer) ? READ_ONCE(buffer->header->full_time) : 0;
}

/* Threads that still had room went on when the buffer was full. Their events count as lost. */
static void discard_rest(struct xcap_collector *collector)
{
	struct xcap_slice *slice = &collector->decoder.slice;
	u64 events = 0;
	bool whole;

	do {
		whole = decode(collector, collector->now.ticks);
		events += xcap_tallies_sum(slice->tallies);
	} while (!whole);
	xcap_decoder_begin_slice(&collector->decoder);
	pass_on(collector, collector->watermark, events);
}

void xcap_collector_finish(struct xcap_collector *collector)
{
	const struct xcap_buffer *buffer = &collector->capture->buffer;
	bool running = xcap_buffer_running(buffer);
	u64 end;

	collector->intake.final = true;
	gather(collector, running ? xcap_clock_sample(buffer->clock) : buffer->header->stop);
	end = min(full_time(collector) ?: UINT64_MAX, collector->now.ticks);
	cut_whole_slices(collector, end);
	cut(collector, end, true);
	if (end != collector->now.ticks)
		discard_rest(collector);
}

struct xcap_outcome xcap_collector_outcome(const struct xcap_collector *collector)
{
	const struct xcap_buffer *buffer = &collector->capture->buffer;
	enum xcap_end_reason reason =
		xcap_buffer_running(buffer) ? XCAP_END_RUNNING : XCAP_END_STOP;

	return (struct xcap_outcome){
		.end = xcap_timescale_ns(&collector->decoder.scale, collector->watermark),
		.reason = full_time(collector) ? XCAP_END_FULL : reason,
		.overwritten = READ_ONCE(buffer->header->overwritten),
		.names_lost = READ_ONCE(buffer->header->notes_lost),
	};
}

void xcap_collector_free(struct xcap_collector *collector)
{
	xcap_intake_free(&collector->intake);
	xcap_decoder_free(&collector->decoder);
	xcap_names_free(&collector->names);
}
