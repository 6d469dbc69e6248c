/* SPDX-License-Identifier: MIT */
/* A sink that writes a trace file, with its checkpoints and its summary. */
#ifndef XCAP_CAPTURE_RECORDER_H
#define XCAP_CAPTURE_RECORDER_H

#include "analysis/survey.h"
#include "capture/collector.h"
#include "trace/writer.h"

struct xcap_recorder {
	struct xcap_sink sink;
	struct xcap_trace_writer writer;
	struct xcap_survey survey; /* its summary is whole once the recorder has finished */
	struct xcap_replay *replay;
	struct xcap_bytes state;
	u64 next_checkpoint;
};

/* `before` has seen what the trace leaves out at its start. It may be NULL. */
void xcap_recorder_init(struct xcap_recorder *recorder, int fd, const struct xcap_setup *setup,
			const struct xcap_names *names, const struct xcap_replay *before);
/* Returns 0 or -errno. */
int xcap_recorder_finish(struct xcap_recorder *recorder, const struct xcap_outcome *outcome);
void xcap_recorder_free(struct xcap_recorder *recorder);

static inline int xcap_recorder_error(const struct xcap_recorder *recorder)
{
	return recorder->writer.blocks.err;
}

#endif
