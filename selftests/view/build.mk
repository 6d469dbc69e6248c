# SPDX-License-Identifier: MIT
# page.c embeds these where the compiler's list of dependencies does not show them. Their sum on the
# command line keeps a compiler cache from giving an old object.
PAGE_FILES := $(wildcard user/export/page/*)
$(BUILD)/obj/user/export/page.o: $(PAGE_FILES)
$(BUILD)/obj/user/export/page.o: EXTRA_FLAGS = -DPAGE_SUM=$(firstword $(shell cat $(PAGE_FILES) | cksum))
