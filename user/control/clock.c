// SPDX-License-Identifier: MIT
#include <cpuid.h>
#include <elf.h>
#include <time.h>

#include "control/clock.h"
#include "control/procfs.h"
#include "control/sys.h"
#include "control/text.h"

#define CLOCKSOURCE "/sys/devices/system/clocksource/clocksource0/"
#define CPUID_POWER_LEAF 0x80000007
#define CPUID_INVARIANT_TSC (1U << 8)
#define SAMPLE_TRIES 5

/* The kernel builds the vDSO without vector instructions, so a probe may call it. */
static int (*vdso_clock_gettime)(clockid_t clock, struct timespec *time);

void xcap_clock_use_vdso(const void *vdso)
{
	const char *image = vdso;
	const Elf64_Ehdr *header = vdso;
	const Elf64_Shdr *sections;

	if (!vdso)
		return;
	sections = (const void *)(image + header->e_shoff);
	for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
		const Elf64_Sym *symbols = (const void *)(image + table->sh_offset);
		const char *names;

		if (table->sh_type != SHT_DYNSYM)
			continue;
		names = image + sections[table->sh_link].sh_offset;
		for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++) {
			const Elf64_Shdr *code;

			if (!xcap_text_equal(names + symbols[i].st_name, "__vdso_clock_gettime"))
				continue;
			code = &sections[symbols[i].st_shndx];
			vdso_clock_gettime = (void *)(image + code->sh_offset +
						      (symbols[i].st_value - code->sh_addr));
		}
	}
}

u64 xcap_clock_monotonic(void)
{
	struct timespec now = { 0 };

	if (vdso_clock_gettime)
		vdso_clock_gettime(CLOCK_MONOTONIC, &now);
	else
		xcap_sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static bool lists_tsc(const char *path)
{
	char names[128];
	long length = xcap_procfs_read(path, names, sizeof(names));

	for (long i = 0; i < length; i++) {
		const char *rest = xcap_text_after(names + i, "tsc");

		if (rest && (!i || names[i - 1] == ' ') && *rest <= ' ')
			return true;
	}
	return false;
}

static bool tsc_is_invariant(void)
{
	unsigned int a, b, c, d;

	return __get_cpuid(CPUID_POWER_LEAF, &a, &b, &c, &d) && (d & CPUID_INVARIANT_TSC);
}

enum xcap_clock xcap_clock_choose(void)
{
	/* A guest may prefer kvm-clock and yet trust the TSC: it unlists one that it doesn't. */
	if (lists_tsc(CLOCKSOURCE "current_clocksource") ||
	    (lists_tsc(CLOCKSOURCE "available_clocksource") && tsc_is_invariant()))
		return XCAP_CLOCK_TSC;
	return XCAP_CLOCK_MONOTONIC;
}

struct xcap_clock_pair xcap_clock_sample(enum xcap_clock clock)
{
	struct xcap_clock_pair best = { .monotonic_ns = xcap_clock_monotonic() };
	u64 narrowest = UINT64_MAX;

	best.ticks = best.monotonic_ns;
	/* An interrupt between the readings spoils a pair, so keep the tightest of a few. */
	for (int try = 0; clock == XCAP_CLOCK_TSC && try < SAMPLE_TRIES; try++) {
		u64 before = __builtin_ia32_rdtsc();
		u64 ns = xcap_clock_monotonic();
		u64 width = __builtin_ia32_rdtsc() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct xcap_clock_pair){ before + width / 2, ns };
		}
	}
	return best;
}
