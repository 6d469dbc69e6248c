# SPDX-License-Identifier: GPL-2.0
#
# Every build of every hard program, for the tests on the host and in the guest alike.

HARD := $(patsubst selftests/hard/programs/%,$(BUILD)/selftests/hard/%.built, \
	$(wildcard selftests/hard/programs/*.c*))

$(HARD): $(BUILD)/selftests/hard/%.built: selftests/hard/programs/% \
		$(wildcard selftests/hard/programs/*.h) $(STUBS) | $(RUNTIME) $(BUILD)/lib/libxcap.a
	$(call say,XCAP-CC)PYTHONPATH=selftests python3 -B selftests/hard/cases.py $< && touch $@

# These have a copy of the library in them.
$(BUILD)/selftests/hard/linking.c.built: $(BUILD)/lib/libxcap.a $(BUILD)/bin/xcap-cc

SELFTESTS += $(HARD)
