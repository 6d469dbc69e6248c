# SPDX-License-Identifier: MIT
#
# Included by the Makefile. No path is compiled in, so none of these variables causes a rebuild.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

.PHONY: install uninstall deb

# Through the environment, where no character of a path needs quoting.
install uninstall: export XCAP_PREFIX = $(PREFIX)
install uninstall: export XCAP_LIBDIR = $(LIBDIR)
install uninstall: export XCAP_DESTDIR = $(DESTDIR)

install: all
	@scripts/packaging/install $(BUILD)

uninstall:
	@scripts/packaging/install --remove

deb:
	@scripts/packaging/deb $(BUILD)/deb
