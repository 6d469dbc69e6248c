/* SPDX-License-Identifier: MIT */
/*
 * A call's critical path: for every moment of the call, the one thread that it depended on, and
 * what that thread was doing. critical_path.c says how it is found. A zeroed path is empty.
 */
#ifndef XCAP_SLOW_PATH_H
#define XCAP_SLOW_PATH_H

#include "lib/slow/contexts.h"
#include "lib/slow/labels.h"
#include "lib/symbols/locator.h"

#define XCAP_SEGMENTS_MAX 10000
#define XCAP_SAMPLES_MAX 100000

/* Documentation/reading.md defines these. */
enum xcap_path_kind {
	XCAP_PATH_WORK,
	XCAP_PATH_PAGE_FAULT,
	XCAP_PATH_SYSCALL,
	XCAP_PATH_IO,
	XCAP_PATH_SLEEP,
	XCAP_PATH_EXTERNAL,
	XCAP_PATH_PREEMPTED,
	XCAP_PATH_THROTTLED,
	XCAP_PATH_INTERRUPT,
	XCAP_PATH_GC,
	XCAP_PATH_UNKNOWN,
	XCAP_PATH_KINDS,
};

/* Who did what. */
struct xcap_doing {
	u32 actor;
	u32 detail; /* a text */
	u8 kind;
	bool own;	 /* the actor is the thread that the call itself is on */
	bool unrecorded; /* the time lies before the trace */
};

/* All the time that a thread spent doing one thing in one context. */
struct xcap_path_step {
	struct xcap_doing doing;
	u32 context;
	u32 calls; /* that entered the context */
	u32 link;  /* how the path came to the thread for the longest of those times */
	u64 longest;
	u64 time;
	double faults;
};

/* A crossing from a waiting thread to the one that woke it. Link 0 stands for none. */
struct xcap_path_link {
	u32 outer;   /* how the path came to the waiting thread */
	u32 actor;   /* the waker */
	u32 syscall; /* a text: the call that was waiting */
	u8 object;   /* of that call */
	bool queued; /* no thread was waiting, but a span, which `actor` was to enter next */
};

/* A stretch of the path that lies on one thread. */
struct xcap_path_segment {
	u32 actor;
	u64 begin;
	u64 end;
};

/* Where the CPU's clock found a thread on the path. */
struct xcap_path_sample {
	u32 actor;
	u32 context;
	u32 function; /* which need not have probes */
	u32 address;
};

struct xcap_path {
	u64 time;				 /* the sum of the steps */
	XCAP_ARRAY(struct xcap_path_step) steps; /* in the order in which they first came */
	bool detailed;				 /* it has the three arrays below */
	XCAP_ARRAY(struct xcap_path_link) links;
	XCAP_ARRAY(struct xcap_path_segment) segments; /* in order; the first XCAP_SEGMENTS_MAX */
	bool segments_cut;
	XCAP_ARRAY(struct xcap_path_sample) samples;
	/* If not NULL, it gets what the process's other threads ran meanwhile. The path owns it. */
	struct xcap_path *others;

	/* The rest is private, and is only there while steps are being added. */
	struct xcap_map doings;
	struct xcap_map places;
};

/* What the numbers in paths refer to. */
struct xcap_path_names {
	struct xcap_labels labels;
	struct xcap_contexts contexts;
	struct xcap_locator *locator;
};

/* Returns the number by which xcap_path_step() knows what is being done. */
u32 xcap_path_doing(struct xcap_path *path, const struct xcap_doing *doing);
/* Returns that step, adding an empty one if it is new. */
never_null struct xcap_path_step *xcap_path_step(struct xcap_path *path, u32 number,
						 const struct xcap_doing *doing, u32 context);
void xcap_path_add_segment(struct xcap_path *path, u32 actor, u64 begin, u64 end);
/* Adds the steps of `from`. */
void xcap_path_merge(struct xcap_path *to, const struct xcap_path *from);
/* Adds each step that is too short to matter to its caller's, so that few are left. */
void xcap_path_coarsen(struct xcap_path *path, const struct xcap_contexts *contexts);
/* Frees what only the adding of steps needs. */
void xcap_path_finish(struct xcap_path *path);
/* Returns how much of it lies before the trace begins. */
u64 xcap_path_unrecorded(const struct xcap_path *path);
void xcap_path_free(struct xcap_path *path);

const char *xcap_path_kind_name(enum xcap_path_kind kind);

#endif
