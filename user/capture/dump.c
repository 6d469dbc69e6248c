// SPDX-License-Identifier: MIT
#include "capture/dump.h"
#include "capture/history.h"
#include "control/snapshot.h"

static int write_whole(struct xcap_collector *collector, struct xcap_recorder *recorder, int fd)
{
	bool running = xcap_buffer_running(&collector->capture->buffer);
	struct xcap_outcome outcome;

	xcap_recorder_init(recorder, fd, &collector->setup, &collector->names, NULL);
	collector->sink = &recorder->sink;
	xcap_collector_finish(collector);
	outcome = xcap_collector_outcome(collector);
	if (running && outcome.reason == XCAP_END_STOP)
		outcome.reason = XCAP_END_RUNNING;
	return xcap_recorder_finish(recorder, &outcome);
}

static int write_ring(struct xcap_collector *collector, struct xcap_recorder *recorder, int fd,
		      enum xcap_end_reason reason)
{
	struct xcap_history history;
	struct xcap_outcome outcome;
	int err;

	xcap_history_init(&history, &collector->names, UINT64_MAX);
	collector->sink = &history.sink;
	xcap_collector_finish(collector);
	outcome = xcap_collector_outcome(collector);
	outcome.reason = reason;
	err = xcap_history_write(&history, recorder, fd, &collector->setup, outcome);
	xcap_history_free(&history);
	return err;
}

int xcap_dump_write(struct xcap_dump *dump)
{
	const struct xcap_buffer *original = &dump->capture->buffer;
	bool ring = original->flags & XCAP_START_RING;
	/* A running ring would be overwritten faster than it can be decoded. */
	bool copies = ring && !dump->snapshot && xcap_buffer_running(original);
	struct xcap_capture capture = *dump->capture;
	enum xcap_end_reason reason = XCAP_END_STOP;
	struct xcap_collector collector;
	struct xcap_recorder recorder;
	int err;

	if (dump->snapshot) {
		capture.buffer = *dump->snapshot;
		reason = XCAP_END_TRIGGER;
	} else if (copies) {
		xcap_capture_sync(dump->capture);
		err = xcap_snapshot_take(&capture.buffer, original);
		if (err)
			return err;
		reason = XCAP_END_RUNNING;
	}
	capture.buffer.in_module = original->in_module;

	xcap_collector_init(&collector, &capture, dump->debug_dirs, false);
	collector.setup.flags = original->flags;
	err = ring ? write_ring(&collector, &recorder, dump->fd, reason) :
		     write_whole(&collector, &recorder, dump->fd);
	dump->summary = recorder.survey.summary;
	memset(&recorder.survey.summary, 0, sizeof(recorder.survey.summary));
	xcap_recorder_free(&recorder);
	xcap_collector_free(&collector);
	if (copies)
		xcap_buffer_unmap(&capture.buffer);
	return err;
}
