// SPDX-License-Identifier: MIT
#include <signal.h>
#include <string.h>

#include "control/sys.h"
#include "control/text.h"
#include "plugins/heap/memory.h"

#define PAGE_SIZE 4096UL
/* From this size on, it pays to ask which pages were ever touched. */
#define SPARSE_SIZE (256UL << 10)
#define PAGEMAP_BATCH 512
#define PRESENT_OR_SWAPPED (3ULL << 62)

static volatile bool had_holes;

bool memory_had_holes(void)
{
	return had_holes;
}

/* A mapping may be readable and fault all the same: past its file's end, or in a guard region. */
static void fill_hole(int number, siginfo_t *info, void *context)
{
	void *page = (void *)((uintptr_t)info->si_addr & -PAGE_SIZE);
	static void *last;

	had_holes = true;
	if (page == last || !xcap_sys_mmap(page, PAGE_SIZE, PROT_READ,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))
		xcap_sys(SYS_exit_group, EFAULT);
	last = page;
}

static void catch_faults(void)
{
	const u64 faults = 1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1);
	struct sigaction action = { .sa_sigaction = fill_hole, .sa_flags = SA_SIGINFO };

	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	xcap_sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, NULL, sizeof(faults));
}

static long read_maps(char **text)
{
	for (size_t size = 1 << 20;; size *= 4) {
		int fd = xcap_sys_open("/proc/self/maps", O_RDONLY);
		size_t used = 0;
		long got;

		if (fd < 0)
			return fd;
		*text = xcap_sys_alloc(size);
		if (!*text)
			return -ENOMEM;
		while ((got = xcap_sys(SYS_read, fd, *text + used, size - 1 - used)) > 0)
			used += got;
		xcap_sys_close(fd);
		if (got < 0 || used < size - 1)
			return got < 0 ? got : (long)used;
		xcap_sys(SYS_munmap, *text, size);
	}
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void parse_line(struct mapping *mapping, const char *at)
{
	mapping->span.start = xcap_text_number(&at, 16);
	at++;
	mapping->span.end = xcap_text_number(&at, 16);
	mapping->readable = at[1] == 'r';
	for (int i = 0; i < 3; i++)
		at = strchrnul(at + 1, ' ');
	at++;
	mapping->inode = xcap_text_number(&at, 10);
	mapping->anonymous = !mapping->inode;
	mapping->path = at + strspn(at, " ");
}

int memory_open(struct memory *memory)
{
	char *text = NULL, *end;
	long size = read_maps(&text);
	size_t lines = 1;

	if (size < 0)
		return (int)size;
	for (long i = 0; i < size; i++)
		lines += text[i] == '\n';
	*memory = (struct memory){ .mappings = xcap_sys_alloc(lines * sizeof(struct mapping)),
				   .pagemap = xcap_sys_open("/proc/self/pagemap", O_RDONLY) };
	if (!memory->mappings)
		return -ENOMEM;
	for (; text && (end = strchr(text, '\n')); text = end + 1) {
		*end = 0;
		parse_line(&memory->mappings[memory->count++], text);
	}
	catch_faults();
	return 0;
}

static struct mapping *first_ending_after(const struct memory *memory, uintptr_t address)
{
	size_t low = 0, high = memory->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (memory->mappings[middle].span.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < memory->count ? &memory->mappings[low] : NULL;
}

struct mapping *memory_find(const struct memory *memory, uintptr_t address)
{
	struct mapping *mapping = first_ending_after(memory, address);

	return mapping && mapping->span.start <= address ? mapping : NULL;
}

/* Cuts `piece` down to its first run of pages that are alike. Returns whether those were touched. */
static bool first_run(const struct memory *memory, struct span *piece)
{
	u64 pages[PAGEMAP_BATCH] = { 0 };
	uintptr_t first = piece->start / PAGE_SIZE;
	long got = xcap_sys(SYS_pread64, memory->pagemap, pages, sizeof(pages), first * 8) / 8, run;
	bool touched = pages[0] & PRESENT_OR_SWAPPED;

	if (got <= 0)
		return true;
	for (run = 1; run < got && !!(pages[run] & PRESENT_OR_SWAPPED) == touched;)
		run++;
	piece->end = min(piece->end, (first + run) * PAGE_SIZE);
	return touched;
}

bool memory_next_piece(const struct memory *memory, struct span *rest, struct span *piece)
{
	while (rest->start < rest->end) {
		const struct mapping *mapping = first_ending_after(memory, rest->start);
		bool wanted;

		if (!mapping || mapping->span.start > rest->start) {
			had_holes = true;
			rest->start = mapping ? mapping->span.start : rest->end;
			continue;
		}
		*piece = (struct span){ rest->start, min(rest->end, mapping->span.end) };
		wanted = mapping->readable;
		if (wanted && mapping->anonymous && piece->end - piece->start >= SPARSE_SIZE)
			wanted = first_run(memory, piece);
		rest->start = piece->end;
		if (wanted)
			return true;
	}
	return false;
}
