# SPDX-License-Identifier: GPL-2.0
#
# Every build of every hard program, for the tests on the host and in the guest alike.

HARD := $(patsubst %,$(BUILD)/%.built,$(wildcard selftests/hard/*.c selftests/hard/programs/*.c*))

$(HARD): $(BUILD)/%.built: % \
		$(wildcard selftests/hard/programs/*.h) $(STUBS) | $(RUNTIME) $(BUILD)/lib/libxcap.a
	@mkdir -p $(@D)
	$(call say,XCAP-CC)PYTHONPATH=selftests python3 -B selftests/hard/cases.py $< && touch $@

# These have a copy of the library in them.
$(BUILD)/selftests/hard/programs/linking.c.built $(BUILD)/selftests/hard/programs/unwinding.cc.built: \
	 $(BUILD)/lib/libxcap.a $(BUILD)/bin/xcap-cc

SELFTESTS += $(HARD)
