// SPDX-License-Identifier: GPL-2.0
/* The corners of <xcap/xcap.h>. Also built as C++. Aborts at a wrong answer. */
#include <assert.h>
#include <errno.h>
#include <stddef.h>
#include <xcap/xcap.h>

__attribute__((noipa)) void inside(void)
{
}

static int start(size_t size, uint32_t mib, uint32_t flags, uint64_t later_field)
{
	struct {
		struct xcap_start_opts known;
		uint64_t later_field;
	} options = { { size, mib, flags }, later_field };

	return xcap_start(&options.known);
}

int main(void)
{
	const size_t size = sizeof(struct xcap_start_opts);

	errno = EDOM;
	assert(xcap_stop() == -EINVAL);
	assert(xcap_comment(1, "too early") == 0);
	assert(xcap_trigger("too early") == 0);
	assert(xcap_fiber_switch(0) == 0);
	assert(start(0, 1, 0, 0) == -EINVAL);
	assert(start(size, 1, 1U << 31, 0) == -EINVAL);
	assert(start(size + 8, 1, 0, 1) == -E2BIG);
	assert(start(size, UINT32_MAX, 0, 0) == -E2BIG);
	assert(start(size + 8, 1, 0, 0) == 0);
	assert(xcap_stop() == 0);
	assert(start(offsetof(struct xcap_start_opts, flags), 1, 1U << 31, 0) == 0);
	assert(xcap_stop() == 0);

	assert(xcap_start(NULL) == 0);
	assert(xcap_start(NULL) == -EBUSY);
	inside();
	assert(xcap_comment(UINT64_MAX, "most") == 0);
	assert(xcap_comment(2, NULL) == 0);
	assert(xcap_stop() == 0);
	assert(xcap_stop() == 0);
	inside();
	assert(xcap_comment(3, "too late") == 0);
	assert(errno == EDOM);
	return 0;
}
