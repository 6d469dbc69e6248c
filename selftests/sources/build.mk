# SPDX-License-Identifier: MIT

$(BUILD)/selftests/sources/record_pid: $(BUILD)/obj/selftests/sources/record_pid.o $(TOOLS) \
		$(CONTROL) $(UTIL)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TOOL_LIBRARIES) -o $@

SELFTESTS += $(BUILD)/selftests/sources/record_pid
