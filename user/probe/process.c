// SPDX-License-Identifier: MIT
#include <sys/auxv.h>
#include <sys/resource.h>

#include "control/clock.h"
#include "control/registry.h"
#include "control/sys.h"
#include "control/text.h"
#include "probe/listener.h"
#include "probe/process.h"
#include "probe/stub_abi.h"

#define STACK_LIMIT_MAX (1ULL << 30)

_Static_assert(offsetof(struct xcap_control, generation) == CONTROL_GENERATION, "see probes.S");
_Static_assert(offsetof(struct xcap_control, running) == 0, "the stubs test the first word");
_Static_assert(CONTROL_PAGE == XCAP_PAGE_SIZE && XCAP_GATE_PAGE == XCAP_PAGE_SIZE, "mapped whole");

struct xcap_process xcap_process;
u32 xcap_idle_generation;

const char *xcap_process_getenv(char **envp, const char *name)
{
	for (; envp && *envp; envp++) {
		const char *rest = xcap_text_after(*envp, name);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

/* A MAP_FIXED that fails may leave a hole, so try elsewhere first. */
static bool map_over(void *at, size_t size, int fd)
{
	void *trial = fd < 0 ? NULL : xcap_sys_mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	bool mapped = trial && xcap_sys(SYS_mremap, trial, size, size,
					MREMAP_MAYMOVE | MREMAP_FIXED, at) == (long)at;

	if (trial && !mapped)
		xcap_sys(SYS_munmap, trial, size);
	xcap_sys_close(fd);
	return mapped;
}

static bool map_registry(void *at, size_t size)
{
	int dir = xcap_registry_open_dir(xcap_process.uid);
	int fd = dir < 0 ? dir : xcap_registry_open_control(dir, xcap_process.uid);

	xcap_sys_close(dir);
	return map_over(at, size, fd);
}

static bool map_device(void *at)
{
	/* The device gives the page of whoever the caller is now. */
	return xcap_sys(SYS_geteuid) == xcap_process.uid &&
	       map_over(at, CONTROL_PAGE, xcap_sys_open(XCAP_DEVICE, O_RDONLY));
}

void xcap_process_retry_device(void)
{
	if (!READ_ONCE(xcap_process.has_device) && map_device(&xcap_control_pages[1]))
		WRITE_ONCE(xcap_process.has_device, true);
}

void xcap_process_open_gate(void *gate)
{
	u32 *page = xcap_sys_alloc(XCAP_GATE_PAGE);

	if (!page)
		return;
	*page = 1;
	xcap_sys(SYS_mremap, page, XCAP_GATE_PAGE, XCAP_GATE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		 gate);
}

/* A command that has changed its user is in a capture that neither of its pages lists. */
static bool covered_unlisted(void)
{
	struct xcap_select_args selected;
	int fd;

	if (xcap_process.token.id && xcap_process.token.uid != xcap_process.uid)
		return true;
	if (!xcap_process.has_device)
		return false;
	fd = xcap_device_select(&selected, XCAP_SELECT_FEED);
	xcap_sys_close(fd);
	return fd >= 0 && selected.scope != XCAP_SCOPE_USER;
}

void xcap_process_map_gate(void *gate)
{
	bool mapped = true;

	if (READ_ONCE(xcap_calls_listener)) {
		xcap_process_open_gate(gate);
		return;
	}
	if (xcap_process.has_registry) {
		/* Without the device, the second page is its stand-in. */
		mapped = map_registry(gate,
				      xcap_process.has_device ? XCAP_GATE_PAGE : XCAP_GATE_SIZE);
	}
	if (xcap_process.has_device)
		mapped &= map_device((char *)gate + XCAP_GATE_PAGE);
	/* An open gate costs a few nanoseconds; a shut one would lose calls. */
	if (!mapped || covered_unlisted() || load_acquire(xcap_calls_listener))
		xcap_process_open_gate(gate);
}

static bool allocate_unshared(void)
{
	xcap_process.unshared = xcap_sys_alloc(XCAP_PAGE_SIZE);
	return xcap_process.unshared &&
	       !xcap_sys(SYS_madvise, xcap_process.unshared, XCAP_PAGE_SIZE, MADV_WIPEONFORK);
}

bool xcap_process_init(char **envp)
{
	const char *disable = xcap_process_getenv(envp, "XCAP_DISABLE");
	struct rlimit stack = { 0 };

	if (getauxval(AT_SECURE) || (disable && *disable && !xcap_text_equal(disable, "0")) ||
	    !allocate_unshared())
		return false;

	xcap_clock_use_vdso((const void *)getauxval(AT_SYSINFO_EHDR));
	xcap_sys(SYS_getrlimit, RLIMIT_STACK, &stack);
	xcap_process.stack_limit = min((u64)stack.rlim_cur, STACK_LIMIT_MAX);
	xcap_process.main_stack_top = getauxval(AT_RANDOM);
	xcap_process.uid = xcap_sys(SYS_geteuid);
	xcap_process.loaded_pid = xcap_sys(SYS_getpid);
	xcap_process.loaded_ns = xcap_clock_monotonic();
	xcap_process.token = xcap_token_parse(xcap_process_getenv(envp, XCAP_TOKEN_VARIABLE));
	xcap_process.has_registry = map_registry(&xcap_control_pages[0], CONTROL_PAGE);
	xcap_process_retry_device();
	return true;
}
