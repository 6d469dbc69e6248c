# SPDX-License-Identifier: GPL-2.0

FUZZ_CC ?= clang
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_SANDBOX := xcap_elf_open xcap_elf_open_debug xcap_procfs_pid_namespace kill opendir geteuid
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard selftests/fuzz/*_fuzz.c))

FUZZ_SOURCES := $(wildcard user/util/*.c user/trace/*.c user/analysis/*.c user/capture/*.c \
		user/heap/*.c) \
	$(addprefix user/export/,callgrind.c chrome.c folded.c paths.c perfetto.c perfetto_sched.c \
		pprof.c pprof_writer.c protobuf.c tracks.c heap_pprof.c heapsnapshot.c) \
	user/control/note.c selftests/model/stage.c selftests/fuzz/examine.c selftests/fuzz/sandbox.c
# What no target reaches is left out, as sanitized code is slow to compile.
FUZZ_UNUSED := user/capture/source% $(addprefix user/,capture/dump.c capture/flight.c \
	capture/history.c heap/finish.c heap/naming.c heap/writer.c util/units.c)
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/obj/fuzz/%.o,$(filter-out $(FUZZ_UNUSED),$(FUZZ_SOURCES)))

# Its loops over whole tables compare nothing that an input could be steered by.
$(BUILD)/obj/fuzz/user/analysis/%.o: EXTRA_FLAGS := -fno-sanitize-coverage=trace-cmp

$(BUILD)/obj/fuzz/%.o: %.c selftests/fuzz/build.mk
	@mkdir -p $(@D)
	$(call say,FUZZ-CC)$(FUZZ_CC) $(BASE_FLAGS) -Iselftests $(FUZZ_FLAGS) $(EXTRA_FLAGS) -c $< -o $@

# Archives, so that a target links only what it calls.
$(BUILD)/obj/fuzz/sanitized.a: $(FUZZ_OBJECTS)
	$(call say,AR)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/obj/fuzz/plain.a: $(TOOLS) $(CONTROL) $(UTIL)
	@mkdir -p $(@D)
	$(call say,AR)rm -f $@ && $(AR) qcs $@ $^

$(FUZZERS): $(BUILD)/%: $(BUILD)/obj/fuzz/%.o $(BUILD)/obj/selftests/fuzz/mutate.o \
		$(BUILD)/obj/fuzz/sanitized.a $(BUILD)/obj/fuzz/plain.a
	@mkdir -p $(@D)
	$(call say,LINK)$(FUZZ_CC) $(FUZZ_FLAGS) $(STAGE_FLAGS) $(FUZZ_SANDBOX:%=-Xlinker --wrap=%) \
		-Wl,--start-group $^ -Wl,--end-group $(TOOL_LIBRARIES) -o $@

$(BUILD)/selftests/fuzz/seeds: $(BUILD)/obj/selftests/fuzz/heap_seed.o

.PHONY: fuzzers
fuzzers: $(FUZZERS) $(BUILD)/selftests/fuzz/seeds

SELFTESTS += fuzzers
