/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTESTS_KMOD_TRACE_H
#define SELFTESTS_KMOD_TRACE_H

#include "device.h"

#define ANY (-1LL)

struct event {
	int64_t ns; /* CLOCK_MONOTONIC, once the trace is finished */
	__u64 ticks;
	__u32 kind;
	__u32 cpu;
	__u32 tid;
	__u32 low; /* the two halves of the data: mostly a thread or an id, and a detail */
	__u32 high;
	__u32 pid; /* this and the names are as the chunk had given them */
	char name[XCAP_NAME_MAX + 1];
	char other_name[XCAP_NAME_MAX + 1];
	__u64 value;
	char text[XCAP_COMMENT_MAX + 1];
};

struct trace {
	struct capture capture;
	struct event *events; /* in the order of time, once the trace is finished */
	size_t count;
	size_t room;
	__u64 gaps;	    /* the sum of all GAP records */
	size_t later_bases; /* those that do not begin a chunk */
};

#define for_each_event(it, trace)                                                                 \
	for (const struct event *(it) = (trace)->events; (it) < (trace)->events + (trace)->count; \
	     (it)++)

/* Adds a full chunk's events, and CHECKs that it keeps to the protocol. */
void trace_add_chunk(struct trace *trace, __u32 index);
/* Adds all full chunks of a stopped capture, and CHECKs that no other is in use. */
void trace_finish(struct trace *trace);
/* Stops, maps and reads the capture that @fd means by default. */
void trace_stop(struct trace *trace, int fd);

/* The first event after @after, which may be NULL, that fits. Any field may be ANY. */
const struct event *trace_find(const struct trace *trace, const struct event *after, __u32 kind,
			       int64_t tid, int64_t low, int64_t high);
int trace_count(const struct trace *trace, __u32 kind, int64_t tid, int64_t low, int64_t high);
const struct event *trace_comment(const struct trace *trace, const char *text);
/* The id of the one note that holds @name, or 0. */
__u32 trace_name_id(const struct trace *trace, const char *name);

#endif
