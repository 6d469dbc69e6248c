/* SPDX-License-Identifier: MIT */
/*
 * The collector reads a capture's buffer, while the capture runs or afterwards. It turns the raw
 * records into slices, each holding all events of one period of time, and passes them to a sink.
 *
 * The modules of this folder, lowest first:
 *
 *   mapping           where a process has loaded a module
 *   exit_status       how a process has ended
 *   imports           finding the callee of a call that is recorded by name
 *   producers         the processes that write to the buffer, and their threads
 *   patch_notes       what they say about their patched and refused functions
 *   notes             reading what they say about themselves and their modules
 *   parking_settings  what is to be parked, and what came of it
 *   parking           applying filters, and naming what the processes park
 *   timescale         converting clock ticks to nanoseconds
 *   step_table        the distinct steps of the slice that is being built
 *   untimed           giving a time to the calls that were only counted
 *   chunk_reader      copying records out of the buffer, one stream for each writer
 *   decoder_state     what the modules up to decoder share
 *   record_columns    splitting records into columns
 *   known_loop        the arithmetic of the two inner loops
 *   known_values      the inner loop of a capture that fetches values
 *   known_calls       the inner loop, for calls whose step is in the slice already
 *   runs              appending a thread's calls and markers to the slice
 *   authors           which thread is writing to a stream
 *   syscall_text      naming a system call and its object
 *   span_events       decoding the records of spans
 *   system_events     decoding the kernel's records, names and remarks
 *   value_events      decoding the calls that come with arguments or results
 *   decoder           turning one stream's records into a slice's events
 *   interleave        the order in which the streams are decoded
 *   samples           adding the samples of the CPU's clock
 *   thread_names      the last names of threads that outlive the capture
 *   collector         this interface, which decides where slices begin and end
 *   recorder          a sink that writes a trace file
 *   history           a sink that keeps the newest slices in memory
 *   status            the state of a user's captures
 *   dump              writing a trace of a capture that `xcapctl start` began
 */
#ifndef XCAP_COLLECT_COLLECTOR_H
#define XCAP_COLLECT_COLLECTOR_H

#include "lib/collect/parking_settings.h"
#include "lib/format/slice.h"
#include "lib/format/summary.h"
#include "lib/symbols/binaries.h"
#include "runtime/buffer/capture.h"

struct xcap_args;
struct xcap_collector;
struct xcap_relay;
struct xcap_sampler;

/* Receives the slices, in order of time. A slice is valid only during the call. */
struct xcap_sink {
	void (*add)(struct xcap_sink *sink, const struct xcap_slice *slice);
	/*
	 * A ring has overwritten events from before `time`, so earlier slices are no longer of use.
	 * May be NULL.
	 */
	void (*forget)(struct xcap_sink *sink, u64 time);
};

/* How a capture went, beyond what its slices say. */
struct xcap_outcome {
	u64 end; /* in nanoseconds from the start */
	enum xcap_end_reason reason;
	u64 overwritten; /* events that a ring overwrote before they were read */
	u64 names_lost;	 /* notes that did not fit in the buffer */
	const struct xcap_omissions *omissions; /* processes whose calls are missing, and why */
};

/* Only the first two are required. Whatever they point to must outlive the collector. */
struct xcap_collector_settings {
	const struct xcap_capture *capture;
	const struct xcap_debug_dirs *debug_dirs;
	/* Give chunks back to the writers once they are read. Only one collector may do that. */
	bool consumes;
	struct xcap_relay *relay; /* the source's, if it has one */
	struct xcap_sampler *sampler;
	/* If its pid is set, modules are opened as this process, whatever the notes say. */
	struct xcap_owner sole_owner;
	struct xcap_parking_settings *parking;
	u64 count_below_ns; /* lets the processes count shorter calls without timing them; or 0 */
	struct xcap_args *args; /* what the capture's table of fetches stands for */
	/* Called with `context`, once for each process that parks anything. */
	void (*has_parked)(void *context, u32 pid);
	/*
	 * Called with `context` for each process that has ended without recording so, once all its
	 * events are passed on. `status` is that of xcap_exit_status().
	 */
	void (*has_vanished)(void *context, u32 pid, int status);
	void *context;
};

never_null struct xcap_collector *
xcap_collector_new(const struct xcap_collector_settings *settings);
/* The modules, functions and sites that the slices refer to. They grow as slices are made. */
const struct xcap_names *xcap_collector_names(const struct xcap_collector *collector);
/* The description of the capture for the trace's header. The caller may amend it. */
struct xcap_setup *xcap_collector_setup(struct xcap_collector *collector);
/* Says where the slices go. It must be called before the first poll, flush or finish. */
void xcap_collector_set_sink(struct xcap_collector *collector, struct xcap_sink *sink);
/* Passes on any slices that are ready. Returns how many nanoseconds the caller may sleep. */
u64 xcap_collector_poll(struct xcap_collector *collector);
/* Passes on all that has been recorded so far, however little. */
void xcap_collector_flush(struct xcap_collector *collector);
/* Passes on the rest. The capture may still be running, for a dump. */
void xcap_collector_finish(struct xcap_collector *collector);
/* Adds to the names what is quick to find of the functions' lines. Finishing does so too. */
void xcap_collector_add_lines(struct xcap_collector *collector);
/* Brings the outcome's omissions up to date. Polling does so too. */
void xcap_collector_read_omissions(struct xcap_collector *collector);
/* The outcome so far. Its reason is XCAP_END_FULL, XCAP_END_RUNNING or XCAP_END_STOP. */
struct xcap_outcome xcap_collector_outcome(const struct xcap_collector *collector);
/* How parking has gone so far. */
struct xcap_parking_result xcap_collector_parking(const struct xcap_collector *collector);
void xcap_collector_free(struct xcap_collector *collector);

#endif
