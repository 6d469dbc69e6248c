/* SPDX-License-Identifier: MIT */
/* What the commands that start and save captures share. */
#ifndef XCAP_XCAPCTL_CAPTURING_H
#define XCAP_XCAPCTL_CAPTURING_H

#include "capture/source.h"
#include "trace/summary.h"
#include "xcapctl/cli.h"

struct capture_options {
	struct xcap_start_args args;
	const struct xcap_source_type *source; /* NULL for the first that works */
	bool wants_wc;
};

#define CAPTURE_OPTIONS                                               \
	{ "no-softirq", no_argument, NULL, OPTION_NO_SOFTIRQ },       \
		{ "cache", required_argument, NULL, OPTION_CACHE },   \
		{ "source", required_argument, NULL, OPTION_SOURCE }, \
	{                                                             \
		"ring", no_argument, NULL, OPTION_RING                \
	}

/* Takes any of those. */
void capture_take_option(struct capture_options *options, int option);
/* 0 stays 0, for the default. */
u32 capture_parse_size(const char *text);
/* Checks that the options go together, and settles the source if they do so. */
int capture_check_options(struct capture_options *options);

/* Once a capture has started: waits until that process's agent, if any, has restored its sites. */
void capture_rouse_agent(u32 pid);
/* The same for all of a user's agents. */
void capture_rouse_agents(u32 uid);

/* Opens the `start` capture, or says why not. */
int capture_open(struct xcap_capture *capture);
/* Says what a user should know of a trace that has just been written. */
void capture_warn(const struct xcap_summary *summary, bool drained);

#endif
