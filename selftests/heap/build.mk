# SPDX-License-Identifier: GPL-2.0

$(BUILD)/selftests/heap/portrait: $(BUILD)/obj/selftests/heap/portrait.o $(TOOLS) $(CONTROL) $(UTIL)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TOOL_LIBRARIES) -o $@

SELFTESTS += $(BUILD)/selftests/heap/portrait
