# SPDX-License-Identifier: GPL-2.0

$(BUILD)/selftests/install/options.so: selftests/install/options.c
	@mkdir -p $(@D)
	$(call say,CC)$(CC) -D_GNU_SOURCE -shared -fPIC $(WARNINGS) $< -o $@

SELFTESTS += $(BUILD)/selftests/install/options.so
