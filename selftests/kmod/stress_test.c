// SPDX-License-Identifier: GPL-2.0
/*
 * Abuse. Besides what the tests assert, the kernel must neither warn nor crash, which scripts/vm
 * checks.
 */

#include <pthread.h>

#include "fixture.h"

#define CPU1_ONLINE "/sys/devices/system/cpu/cpu1/online"
#define RACERS 4

static __u64 next_random(__u64 *state)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	*state ^= *state << 17;
	return *state;
}

/* Pure noise seldom gets past the first check, so half the words are plausible. */
static void scribble(void *memory, size_t size, __u64 *seed)
{
	volatile __u64 *words = memory;

	for (size_t i = 0; i < size / sizeof(*words); i++) {
		__u64 noise = next_random(seed);
		__u64 plausible[] = { 0, ~0ULL, XCAP_CHUNK_FULL, noise >> 52 & ~15 };

		words[i] = noise & 1 ? noise : plausible[noise >> 1 & 3];
	}
}

static bool still_records(int fd)
{
	struct trace trace;

	CHECK(!START(fd, .buffer_mib = 4));
	CHECK(!device_comment(fd, 0, "alive"));
	trace_stop(&trace, fd);
	capture_unmap(&trace.capture);
	return trace_comment(&trace, "alive");
}

static pid_t fire_hooks(void)
{
	pid_t pid = child_fork();
	int fd;

	if (pid)
		return pid;

	fd = device_open();
	pin_to(1);
	for (;;) {
		ping_pong(20);
		for (int i = 0; i < 200; i++)
			CHECK(!device_comment(fd, i, "long enough to use up the chunks quickly"));
		CHECK(!file_write(HELPER_DIR "tasklet", "1"));
		CHECK(!file_write(HELPER_DIR "irq", "1"));
	}
}

TEST_F(xcap, scribbling_harms_only_the_scribblers_capture)
{
	static const __u32 policies[] = { 0, XCAP_START_RING, XCAP_START_DRAIN };
	__u64 seed = now_ns() | 1;
	int fd = device_open();
	pid_t load;

	TH_LOG("seed %llu", seed);
	helper_load("xcap_test");
	load = fire_hooks();
	pin_to(0);
	for (size_t i = 0; i < 3 * ARRAY_SIZE(policies); i++) {
		struct capture capture;
		int64_t end;

		ASSERT_EQ(0,
			  START(fd, .buffer_mib = 1,
				.flags = XCAP_START_SOFTIRQ | policies[i % ARRAY_SIZE(policies)]));
		capture_map(&capture, fd, 0, 0);
		end = now_ns() + 150 * MS;
		do {
			scribble(capture.header, capture.geometry.ledger_size, &seed);
			scribble(capture.payload, capture.geometry.payload_size, &seed);
			for (int round = 0; round < 100; round++)
				scribble(capture.header, capture.geometry.notes_offset, &seed);
		} while (now_ns() < end);

		EXPECT_EQ(capture.info.id, device_selects(fd, XCAP_SELECT_FEED, 0));
		ASSERT_EQ(0, device_stop(fd));
		capture_unmap(&capture);
	}
	EXPECT_EQ(0, waitpid(load, NULL, WNOHANG));
	child_kill(load);
	EXPECT_TRUE(still_records(fd));
}

struct racer {
	pthread_t thread;
	__u64 seed;
	int shared_fd;
	int starts;
	int maps;
};

static void race_to_map(struct racer *racer, int fd, __u32 flags)
{
	char *payload;

	if (!device_selects(fd, flags, 0))
		return;
	payload = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, XCAP_MMAP_PAYLOAD);
	CHECK(payload != MAP_FAILED);
	CHECK(!device_ioctl(fd, XCAP_IOC_SYNC, NULL));
	payload[MIB - 1] = 1;
	CHECK(!munmap(payload, MIB));
	racer->maps++;
}

static int race_to_start(int fd, enum xcap_scope scope, __u64 dice)
{
	return START(fd, .buffer_mib = 1, .scope = scope,
		     .pid = scope == XCAP_SCOPE_PID ? getpid() : 0,
		     .flags = dice & (XCAP_START_CACHED | XCAP_START_GUEST),
		     .guest_uid = dice & XCAP_START_GUEST ? ALICE : 0);
}

static void *race(void *argument)
{
	struct racer *racer = argument;
	int64_t end = now_ns() + 2000 * MS;
	int own_fd = device_open();

	/* However slow the guest is, each has its turn at both. */
	while (now_ns() < end || !racer->starts || !racer->maps) {
		__u64 dice = next_random(&racer->seed);
		int err, fd = dice & 1 ? own_fd : racer->shared_fd;

		switch ((dice >> 8) % 5) {
		case 0:
			err = race_to_start(fd, (dice >> 16) % 3, dice);
			CHECK(!err || err == -EBUSY);
			racer->starts += !err;
			break;
		case 1:
			err = device_stop(fd);
			CHECK(!err || err == -EINVAL);
			break;
		case 2:
			race_to_map(racer, fd, dice & 2 ? XCAP_SELECT_FEED : 0);
			break;
		case 3:
			CHECK(!device_comment(fd, dice, "race"));
			break;
		default:
			close(own_fd);
			own_fd = device_open();
		}
	}
	close(own_fd);
	return NULL;
}

TEST_F(xcap, start_stop_mmap_and_close_may_race)
{
	struct racer racers[RACERS];
	int fd = device_open(), starts = 0, maps = 0;

	for (int i = 0; i < RACERS; i++) {
		racers[i] = (struct racer){ .seed = (now_ns() << i) | 1, .shared_fd = fd };
		ASSERT_EQ(0, pthread_create(&racers[i].thread, NULL, race, &racers[i]));
	}
	for (int i = 0; i < RACERS; i++) {
		ASSERT_EQ(0, pthread_join(racers[i].thread, NULL));
		starts += racers[i].starts;
		maps += racers[i].maps;
	}
	TH_LOG("%d starts, %d mappings", starts, maps);
	EXPECT_LT(1, starts);
	EXPECT_LT(1, maps);

	close(fd);
	fd = device_open();
	device_stop(fd);
	EXPECT_TRUE(still_records(fd));
	/* Only the last capture is left, and perhaps the guest's: two areas each. */
	EXPECT_GE(4, file_count_lines("/proc/vmallocinfo", "[xcap]"));
}

static void comment_on_cpu1(int fd, const char *text)
{
	pin_to(1);
	CHECK(!device_comment(fd, 0, text));
	pin_to(0);
}

TEST_F(xcap, a_cpu_may_come_and_go)
{
	const struct event *first, *second;
	int fd = device_open();

	/* No ASSERT while the CPU is away, for the sake of later tests. */
	ASSERT_EQ(0, file_write(CPU1_ONLINE, "0"));
	EXPECT_EQ(0, START(fd, .buffer_mib = 8, .flags = XCAP_START_SOFTIRQ));
	ASSERT_EQ(0, file_write(CPU1_ONLINE, "1"));
	comment_on_cpu1(fd, "first");
	ASSERT_EQ(0, file_write(CPU1_ONLINE, "0"));
	ASSERT_EQ(0, file_write(CPU1_ONLINE, "1"));
	comment_on_cpu1(fd, "second");
	ASSERT_EQ(0, file_write(CPU1_ONLINE, "0"));
	EXPECT_EQ(0, device_stop(fd));
	ASSERT_EQ(0, file_write(CPU1_ONLINE, "1"));
	trace_stop(&self->trace, fd);

	first = trace_comment(&self->trace, "first");
	second = trace_comment(&self->trace, "second");
	ASSERT_TRUE(first && second);
	EXPECT_EQ(1, first->cpu);
	EXPECT_EQ(1, second->cpu);
	EXPECT_LT(first, second);
	EXPECT_EQ(0, self->trace.capture.header->kernel_lost.events);
}

TEST_HARNESS_MAIN
