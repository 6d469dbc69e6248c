# SPDX-License-Identifier: MIT

PARKING := $(BUILD)/selftests/parking
PARKING_FLAGS := -O2 -std=gnu11 -D_GNU_SOURCE -Wall $(WERROR) -Iinclude/uapi -Iuser -pthread
PARKING_CODE := $(BUILD)/obj/user/probe/sites.o $(BUILD)/obj/user/probe/instruction.o

$(PARKING)/hot-gcc $(PARKING)/switches-gcc: COMPILER := gcc
$(PARKING)/hot-clang $(PARKING)/switches-clang: COMPILER := clang
$(PARKING)/hot-callcap: COMPILER := gcc --xcap-probes=callcap
$(PARKING)/hot-static: COMPILER := gcc -static -DNO_DLOPEN
$(PARKING)/hot-stripped: COMPILER := gcc -s
# Its probes are called through the GOT.
$(PARKING)/libhot.so: COMPILER := gcc -shared -fPIC -Wl,--no-relax

HOT_PROGRAMS := $(addprefix $(PARKING)/hot-,gcc clang callcap static stripped)
SWITCH_PROGRAMS := $(addprefix $(PARKING)/switches-,gcc clang)

$(HOT_PROGRAMS): selftests/parking/hot.c $(BUILD)/lib/libxcap.a
$(SWITCH_PROGRAMS): selftests/parking/switches.c $(PARKING_CODE)
$(PARKING)/libhot.so: selftests/parking/library.c

$(HOT_PROGRAMS) $(SWITCH_PROGRAMS) $(PARKING)/libhot.so: selftests/parking/calls.h $(STUBS) | $(RUNTIME)
	@mkdir -p $(@D)
	$(call say,XCAP-CC)$(BUILD)/bin/xcap-cc $(COMPILER) $(PARKING_FLAGS) \
		$(filter %.c $(PARKING_CODE),$^) -o $@

$(PARKING)/lengths: $(BUILD)/obj/selftests/parking/lengths.o $(BUILD)/obj/user/probe/instruction.o
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

SELFTESTS += $(HOT_PROGRAMS) $(SWITCH_PROGRAMS) $(PARKING)/libhot.so $(PARKING)/lengths
