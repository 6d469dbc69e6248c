/* SPDX-License-Identifier: MIT */
/* Works out a trace's summary from its slices: as it is written, or if its own is missing. */
#ifndef XCAP_ANALYSIS_SURVEY_H
#define XCAP_ANALYSIS_SURVEY_H

#include "analysis/replay.h"
#include "trace/reader.h"

struct xcap_survey {
	struct xcap_visitor visitor;
	struct xcap_summary summary;
	size_t open_frames;
	bool has_slice;
};

/* Give survey->visitor to the replay, and each slice to both. */
void xcap_survey_init(struct xcap_survey *survey);
void xcap_survey_add(struct xcap_survey *survey, const struct xcap_slice *slice);
/* After the replay has finished. */
void xcap_survey_finish(struct xcap_survey *survey);

/* Replaces the trace's summary by one of what can be read of it. */
void xcap_survey_trace(struct xcap_trace *trace);

#endif
