/* SPDX-License-Identifier: MIT */
/* The sources of kernel events, behind one interface. */
#ifndef XCAP_CAPTURE_SOURCE_H
#define XCAP_CAPTURE_SOURCE_H

#include "capture/relay.h"
#include "control/capture.h"
#include "util/error.h"

#define XCAP_TAKEN_MESSAGE \
	"process %u belongs to another capture already; end the `xcapctl record` that has it"

struct xcap_source;

struct xcap_source_type {
	const char *name;
	/* Whether it would work for this user. If not, the error says what would make it. */
	int (*check)(struct xcap_error *error);
	/* Starts source->capture. A source->relay that it sets is closed for it, if it fails too. */
	int (*start)(struct xcap_source *source, const struct xcap_start_args *args,
		     struct xcap_error *error);
};

struct xcap_source {
	const struct xcap_source_type *type;
	struct xcap_capture capture;
	struct xcap_relay *relay; /* NULL unless the events need a collector to fetch them */
};

/* The best first, and NULL last. */
extern const struct xcap_source_type *const xcap_source_types[];
extern const struct xcap_source_type xcap_source_kmod, xcap_source_bpf, xcap_source_perf,
	xcap_source_none;

const struct xcap_source_type *xcap_source_find(const char *name);
/* -ENODEV if the variable XCAP_SOURCES is set and does not list it. The next two ask this first. */
int xcap_source_allowed(const struct xcap_source_type *type, struct xcap_error *error);
int xcap_source_check(const struct xcap_source_type *type, struct xcap_error *error);
int xcap_source_start(struct xcap_source *source, const struct xcap_source_type *type,
		      const struct xcap_start_args *args, struct xcap_error *error);
void xcap_source_close(struct xcap_source *source);

/* Puts an error of the file's registry, or of a layout that is not ours, into words. */
int xcap_registry_error(int err, struct xcap_error *error);

#endif
