// SPDX-License-Identifier: GPL-2.0
/* What happens when the buffer runs out: stop, overwrite or drain. Every event is accounted for. */

#include "fixture.h"

/* Comments this long fill 1 MiB with fewer than 6000. */
#define FLOOD 8000

static int start(struct trace *trace, __u32 flags)
{
	int fd = device_open();

	pin_to(0);
	CHECK(!START(fd, .buffer_mib = 1, .flags = flags));
	capture_map(&trace->capture, fd, 0, 0);
	return fd;
}

/* Leaves comments with the values from @first on. */
static void flood(int fd, int first, int count)
{
	char text[XCAP_COMMENT_MAX + 1] = {};

	memset(text, '.', XCAP_COMMENT_MAX);
	for (int i = 0; i < count; i++)
		CHECK(!device_comment(fd, first + i, text));
}

static int comments(const struct trace *trace)
{
	return trace_count(trace, XCAP_RECORD_COMMENT, ANY, ANY, ANY);
}

/* Whether the comments have the values from @first on, with none missing. */
static bool unbroken_from(const struct trace *trace, __u64 first)
{
	for_each_event(event, trace) {
		if (event->kind == XCAP_RECORD_COMMENT && event->value != first++)
			return false;
	}
	return true;
}

/* The collector's part: takes the full chunks and hands them back. */
static void drain(struct trace *trace)
{
	struct capture *capture = &trace->capture;

	for (__u32 i = 0; i < capture->geometry.chunk_count; i++) {
		__u64 state = __atomic_load_n(&capture->chunks[i].state, __ATOMIC_ACQUIRE);

		if (XCAP_STATE_PHASE(state) != XCAP_CHUNK_FULL)
			continue;
		trace_add_chunk(trace, i);
		memset((char *)capture->payload + (size_t)i * capture->geometry.chunk_size, 0,
		       capture->geometry.chunk_size);
		capture->chunks[i].state = XCAP_STATE(XCAP_STATE_USE(state), 0, XCAP_CHUNK_FREE);
		__atomic_fetch_or(&capture->recycled[i / 64], 1ULL << i % 64, __ATOMIC_SEQ_CST);
		__atomic_fetch_add(&capture->header->recycled, 1, __ATOMIC_SEQ_CST);
	}
}

TEST_F(xcap, a_full_buffer_keeps_the_start_and_counts_the_rest)
{
	struct trace *trace = &self->trace;
	int fd = start(trace, 0);
	const struct xcap_header *header = trace->capture.header;
	__u64 lost;

	flood(fd, 0, FLOOD);
	ASSERT_NE(0, header->full_time);
	lost = header->kernel_lost.events;
	flood(fd, FLOOD, 100);
	EXPECT_LE(lost + 100, header->kernel_lost.events);
	trace_stop(trace, fd);

	EXPECT_TRUE(unbroken_from(trace, 0));
	EXPECT_LT(4000, comments(trace));
	EXPECT_LE(FLOOD + 100, comments(trace) + header->kernel_lost.events);
	EXPECT_LT(header->start.ticks, header->full_time);
	EXPECT_LT(header->full_time, header->stop.ticks);
	EXPECT_EQ(0, header->overwritten);
}

/* Captures of one command see the same events, so a large one gives the true count. */
TEST_F(xcap, written_and_lost_or_overwritten_add_up_exactly)
{
	static const __u32 policies[] = { 0, XCAP_START_RING, XCAP_START_DRAIN };
	int fds[ARRAY_SIZE(policies)], whole = device_open();
	struct trace truth;
	pid_t pid;

	ASSERT_EQ(0, START(whole, .buffer_mib = 8, .scope = XCAP_SCOPE_COMMAND));
	for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
		fds[i] = device_open();
		ASSERT_EQ(0, START(fds[i], .buffer_mib = 1, .flags = policies[i],
				   .scope = XCAP_SCOPE_COMMAND));
	}
	/* As a member moves, the captures may disagree on whether it still waits for its old CPU. */
	pin_to(1);
	pid = child_fork();
	if (!pid) {
		ping_pong(24000);
		_exit(0);
	}
	ASSERT_TRUE(child_succeeds(pid));
	sleep_ms(100);
	trace_stop(&truth, whole);
	ASSERT_EQ(0, truth.capture.header->kernel_lost.events);

	for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
		const struct xcap_header *header;

		trace_stop(&self->trace, fds[i]);
		header = self->trace.capture.header;
		EXPECT_GT(truth.count, self->trace.count);
		EXPECT_EQ(truth.count,
			  self->trace.count + header->kernel_lost.events + header->overwritten);
	}
}

TEST_F(xcap, a_ring_keeps_the_end)
{
	struct trace *trace = &self->trace;
	int fd = start(trace, XCAP_START_RING);
	const struct xcap_header *header = trace->capture.header;
	const struct event *oldest;

	flood(fd, 0, 2 * FLOOD);
	trace_stop(trace, fd);

	/* A chunk that was passed over as too young may hold older ones. */
	oldest = trace_find(trace, NULL, XCAP_RECORD_COMMENT, ANY, ANY, ANY);
	while (oldest && oldest->ticks <= header->horizon)
		oldest = trace_find(trace, oldest, XCAP_RECORD_COMMENT, ANY, ANY, ANY);
	ASSERT_NE(NULL, oldest);
	trace->count -= oldest - trace->events;
	trace->events += oldest - trace->events;

	EXPECT_LT(2000, comments(trace));
	EXPECT_TRUE(unbroken_from(trace, 2 * FLOOD - comments(trace)));
	EXPECT_LT(FLOOD, header->overwritten);
	EXPECT_EQ(0, header->kernel_lost.events);
	EXPECT_EQ(0, header->full_time);
}

TEST_F(xcap, a_ring_spares_busy_chunks_and_does_not_count_taken_events)
{
	struct capture *capture = &self->trace.capture;
	int fd = device_open();

	/* A command with no members yet, so that the ledger is ours to set up. */
	ASSERT_EQ(0, START(fd, .buffer_mib = 1, .flags = XCAP_START_RING,
			   .scope = XCAP_SCOPE_COMMAND));
	capture_map(capture, fd, 0, 0);
	capture->header->head = 10 * capture->geometry.chunk_count;
	capture->chunks[0].state = XCAP_STATE(1, 0, XCAP_CHUNK_OPEN);
	capture->chunks[1].state = XCAP_STATE(1, 0, XCAP_CHUNK_HELD);
	capture->chunks[2].state = XCAP_STATE(1, 0, XCAP_CHUNK_FULL);
	capture->chunks[2].sealed_head = capture->header->head;
	for (int i = 3; i < 32; i++) {
		capture->chunks[i] = (struct xcap_chunk){
			.state = XCAP_STATE(1, i == 3 ? 60 : 100, XCAP_CHUNK_FULL),
			.events = 100,
			.end_time = 1000 + i,
		};
	}
	child_kill(child_idle(0));
	ASSERT_EQ(0, device_stop(fd));

	for (int i = 0; i < 3; i++)
		EXPECT_EQ(1, XCAP_STATE_USE(capture->chunks[i].state));
	EXPECT_EQ(XCAP_STATE(2, 0, XCAP_CHUNK_FULL), capture->chunks[3].state);
	EXPECT_EQ(40, capture->header->overwritten);
	EXPECT_EQ(1003, capture->header->horizon);
}

TEST_F(xcap, a_drain_that_keeps_up_loses_nothing)
{
	struct trace *trace = &self->trace;
	int fd = start(trace, XCAP_START_DRAIN | XCAP_START_CACHED);

	for (int i = 0; i < FLOOD; i += 1000) {
		flood(fd, i, 1000);
		drain(trace);
	}
	ASSERT_EQ(0, device_stop(fd));
	trace_finish(trace);

	EXPECT_EQ(FLOOD, comments(trace));
	EXPECT_TRUE(unbroken_from(trace, 0));
	EXPECT_EQ(0, trace->capture.header->kernel_lost.events);
	/* Recycled chunks come first. */
	EXPECT_GT(trace->capture.geometry.chunk_count / 2, trace->capture.header->head);
}

TEST_F(xcap, a_drain_that_falls_behind_finds_a_gap)
{
	struct trace *trace = &self->trace;
	int fd = start(trace, XCAP_START_DRAIN);

	flood(fd, 0, FLOOD);
	drain(trace);
	for (int cpu = 0; cpu < 2; cpu++) {
		pin_to(cpu);
		flood(fd, FLOOD + cpu, 1);
	}
	ASSERT_EQ(0, device_stop(fd));
	trace_finish(trace);

	EXPECT_GT(FLOOD, comments(trace));
	EXPECT_LE(FLOOD + 2, comments(trace) + trace->gaps);
	EXPECT_EQ(trace->capture.header->kernel_lost.events, trace->gaps);
	EXPECT_EQ(0, trace->capture.header->full_time);
}

/* Records one tasklet, with the notes' cursors set as given. */
static const struct event *tasklet_with_notes_at(struct trace *trace, __u64 tail, __u64 head)
{
	int fd = device_open();
	pid_t pid;

	CHECK(!START(fd, .buffer_mib = 1, .flags = XCAP_START_SOFTIRQ,
		     .scope = XCAP_SCOPE_COMMAND));
	capture_map(&trace->capture, fd, 0, 0);
	trace->capture.header->notes_tail = tail;
	trace->capture.header->notes_head = head;
	pid = child_fork();
	if (!pid) {
		pin_to(1);
		_exit(!!file_write(HELPER_DIR "tasklet", "1"));
	}
	CHECK(child_succeeds(pid));
	trace_stop(trace, fd);
	return trace_find(trace, NULL, XCAP_RECORD_TASKLET_BEGIN, pid, ANY, ANY);
}

TEST_F(xcap, notes_wrap_around_and_never_overwrite)
{
	struct trace *trace = &self->trace;
	const struct xcap_note *note;
	struct xcap_geometry geometry;
	const struct event *event;
	const char *notes;
	__u64 last;

	helper_load("xcap_test");
	xcap_geometry_init(&geometry, 1);

	event = tasklet_with_notes_at(trace, 0, geometry.notes_size);
	ASSERT_NE(NULL, event);
	EXPECT_EQ(0, event->low);
	EXPECT_LT(0, trace->capture.header->notes_lost);
	EXPECT_EQ(geometry.notes_size, trace->capture.header->notes_head);

	last = geometry.notes_size - sizeof(*note);
	event = tasklet_with_notes_at(trace, last, last);
	ASSERT_NE(NULL, event);
	notes = (const char *)trace->capture.header + geometry.notes_offset;
	note = (const void *)(notes + last);
	EXPECT_NE(0, event->low);
	EXPECT_EQ(~last, note->tag);
	EXPECT_EQ(XCAP_NOTE_NAME, note->type);
	/* An interrupt handler's note may have come first. */
	EXPECT_NE(0, *(const __u32 *)notes);
	EXPECT_NE(NULL, memmem(notes, XCAP_PAGE_SIZE, "xcap_test_tasklet", 17));
}

TEST_HARNESS_MAIN
