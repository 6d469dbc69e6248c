// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "control/clock.h"
#include "control/registry.h"
#include "control/sys.h"
#include "util/json.h"
#include "xcapctl/capturing.h"
#include "xcapctl/table.h"

static const char help[] =
	"Usage: xcapctl status [--json]\n"
	"\n"
	"Shows the `start` capture, your running recordings, and which sources of kernel\n"
	"events would work; for one that would not, why, and what would enable it.\n"
	"\n"
	"Example:\n"
	"  xcapctl status\n";

static const struct option long_options[] = { { "json", no_argument, NULL, OPTION_JSON },
					      { NULL } };

struct capture_status {
	const char *state;
	const char *source;
	const char *cache;
	u64 size, used, duration, lost, snapshots;
	bool ring, dumped;
};

struct recordings {
	XCAP_ARRAY(u32) pids; /* of the collectors */
};

static bool read_capture(struct capture_status *status)
{
	const struct xcap_header *header;
	const struct xcap_buffer *buffer;
	struct xcap_capture capture;
	bool running;

	if (xcap_capture_open_user(&capture))
		return false;
	buffer = &capture.buffer;
	header = buffer->header;
	running = xcap_buffer_running(buffer);
	*status = (struct capture_status){
		.state = header->full_time ? "full" : "running",
		.source = buffer->in_module ? "kmod" : "none",
		.cache = xcap_buffer_write_combined(buffer) ? "wc" : "wb",
		.size = buffer->geometry.payload_size,
		.used = min(header->head, (u64)buffer->geometry.chunk_count) *
			buffer->geometry.chunk_size,
		.duration = (running ? xcap_clock_monotonic() : header->stop.monotonic_ns) -
			    header->start.monotonic_ns,
		.lost = header->kernel_lost.events,
		.snapshots = header->snapshots,
		.ring = buffer->flags & XCAP_START_RING,
		.dumped = header->dumped,
	};
	if (!running)
		status->state = "stopped";
	for (int i = 0; i < XCAP_LOSS_STRIPES; i++)
		status->lost += header->lost[i].events;
	xcap_capture_close(&capture);
	return true;
}

static void add_recordings(struct recordings *recordings, const struct xcap_control *control)
{
	const struct xcap_control_slot *slot;

	if (!control || control->layout != XCAP_LAYOUT)
		return;
	xcap_for_each_slot(slot, control) {
		if (slot->id && slot->running && slot->scope == XCAP_SCOPE_COMMAND)
			*xcap_array_add(&recordings->pids) = slot->pid;
	}
}

static void read_recordings(struct recordings *recordings)
{
	int fd = xcap_sys_open(XCAP_DEVICE, O_RDONLY);
	void *page =
		fd < 0 ? NULL : xcap_sys_mmap(NULL, XCAP_PAGE_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	struct xcap_registry registry;

	add_recordings(recordings, page);
	if (page)
		munmap(page, XCAP_PAGE_SIZE);
	xcap_sys_close(fd);
	xcap_registry_lock(&registry, geteuid());
	add_recordings(recordings, registry.control);
	xcap_registry_unlock(&registry);
}

static void print_text(const struct capture_status *capture, const struct recordings *recordings)
{
	struct xcap_error why;

	if (!capture) {
		puts("capture    none; `xcapctl start` begins one");
	} else {
		printf("capture    %s, %s, source %s, %s\n", capture->state,
		       duration_text(capture->duration), capture->source,
		       capture->dumped ? "dumped" : "not dumped");
		printf("buffer     %s of %s used, cache %s%s, %s events lost\n",
		       size_text(capture->used), size_text(capture->size), capture->cache,
		       capture->ring ? ", a ring" : "", count_text(capture->lost));
		if (capture->snapshots)
			printf("snapshots  %llu\n", capture->snapshots);
	}
	xcap_array_for_each(pid, &recordings->pids)
		printf("recording  a command, by pid %u\n", *pid);
	puts("sources");
	for (const struct xcap_source_type *const *type = xcap_source_types; *type; type++) {
		if (xcap_source_check(*type, &why))
			print_item((*type)->name, "no: %s", why.text);
		else
			print_item((*type)->name, "yes");
	}
}

static void print_capture_json(struct xcap_json *json, const struct capture_status *capture)
{
	xcap_json_open(json, "capture", '{');
	xcap_json_string(json, "source", capture->source);
	xcap_json_string(json, "cache", capture->cache);
	xcap_json_bool(json, "ring", capture->ring);
	xcap_json_number(json, "buffer_bytes", capture->size);
	xcap_json_number(json, "used_bytes", capture->used);
	xcap_json_number(json, "duration_ns", capture->duration);
	xcap_json_number(json, "lost_events", capture->lost);
	xcap_json_number(json, "snapshots", capture->snapshots);
	xcap_json_bool(json, "dumped", capture->dumped);
	xcap_json_close(json, '}');
}

static void print_json(const struct capture_status *capture, const struct recordings *recordings)
{
	struct xcap_error why;
	struct xcap_json json;

	xcap_json_begin(&json, stdout);
	xcap_json_string(&json, "state", capture ? capture->state : "idle");
	if (capture)
		print_capture_json(&json, capture);
	else
		xcap_json_string(&json, "capture", NULL);
	xcap_json_open(&json, "recordings", '[');
	xcap_array_for_each(pid, &recordings->pids) {
		xcap_json_open(&json, NULL, '{');
		xcap_json_number(&json, "collector_pid", *pid);
		xcap_json_close(&json, '}');
	}
	xcap_json_close(&json, ']');
	xcap_json_open(&json, "sources", '[');
	for (const struct xcap_source_type *const *type = xcap_source_types; *type; type++) {
		bool works = !xcap_source_check(*type, &why);

		xcap_json_open(&json, NULL, '{');
		xcap_json_string(&json, "name", (*type)->name);
		xcap_json_bool(&json, "available", works);
		xcap_json_string(&json, "reason", works ? NULL : why.text);
		xcap_json_close(&json, '}');
	}
	xcap_json_close(&json, ']');
	xcap_json_close(&json, '}');
}

static int run(int argc, char **argv)
{
	struct recordings recordings = { 0 };
	struct capture_status capture;
	bool json = false;

	while (cli_next_option(argc, argv) != -1)
		json = true;
	cli_limit_operands(argc, argv, 0);
	read_recordings(&recordings);
	(json ? print_json : print_text)(read_capture(&capture) ? &capture : NULL, &recordings);
	xcap_array_free(&recordings.pids);
	return EXIT_SUCCESS;
}

const struct command command_status = {
	"status", "show the captures, and which sources work", help, long_options, NULL, run,
};
