/* SPDX-License-Identifier: MIT */
/* Drains a capture, while its command or process runs, to a file or to the flight recorder. */
#ifndef XCAP_XCAPCTL_RECORDING_H
#define XCAP_XCAPCTL_RECORDING_H

#include "capture/flight.h"
#include "capture/source.h"
#include "xcapctl/child.h"
#include "xcapctl/follow.h"
#include "xcapctl/janitor.h"
#include "xcapctl/output.h"

struct recording {
	struct xcap_source source;
	struct child child;
	struct follow follow;
	struct output output;
	struct xcap_debug_dirs debug_dirs;
	struct xcap_flight_options flight_options;
	struct xcap_parking parking;
	struct janitor janitor;

	/* The rest is private. */
	struct xcap_collector collector;
	struct xcap_recorder recorder;
	struct xcap_flight flight;
	u32 last_snapshot;
	bool failed;
};

/* The source is started and the output open. Returns the exit status. */
int recording_run(struct recording *recording);

#endif
