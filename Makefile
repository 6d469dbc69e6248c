# SPDX-License-Identifier: MIT
#
#   make             the programs and libraries, usable where they lie in build/
#   make module      xcap.ko, for the running kernel or for KDIR
#   make selftests   the tests' programs; scripts/test runs them
#   make install     into PREFIX (/usr/local); also takes LIBDIR and DESTDIR
#   make uninstall
#   make deb         Debian packages, in build/deb/
#   make clean

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2
WERROR ?= -Werror
# The folder of user/arch. Not ARCH, which is kbuild's and has other values.
TARGET := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wmissing-prototypes $(WERROR)
INCLUDES := -Iinclude -Iinclude/uapi -Iuser -Iuser/arch/$(TARGET)/include -I$(BUILD)/gen
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE $(INCLUDES) -MMD -MP

include user/arch/$(TARGET)/build.mk

# Code that runs inside a probe may touch no vector register, and call nothing that a program
# could replace: no memcpy() behind our back, no stack protector, no lazy binding.
PROBE_FLAGS := -fPIC -fvisibility=hidden $(ARCH_GENERAL_REGISTERS) -fno-builtin -fno-plt \
	-fno-stack-protector -fno-lto -U_FORTIFY_SOURCE -fasynchronous-unwind-tables \
	$(ARCH_BRANCH_PROTECTION) -fno-sanitize=all
# The injected runtime's link then leaves out the functions that need libc, which it does not use.
PROBE_FLAGS += -ffunction-sections -fdata-sections

TOOL_LIBRARIES := -pthread -ldw -lelf -lzstd -lz -lZydis -llzma

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))
# A folder of user/, with the folder of the same name in arch/.
folder = $(call objects,user/$(1)/*.c user/arch/$(TARGET)/$(notdir $(1))/*.[cS])

# An archive, so that each library takes only what it needs. It comes last in a link.
BASE := $(BUILD)/obj/base.a
BASE_OBJECTS := $(call folder,runtime/base)
BUFFER := $(call folder,runtime/buffer)
PROBE := $(call folder,runtime/probe)
CLIENT := $(call folder,runtime/agent/client)
HEAP_WRITER := $(call folder,runtime/shot)
UTIL := $(call folder,lib/util)
TOOL_FOLDERS := format symbols plan analysis slow patch args sources collect session watch heap export
TOOLS := $(CLIENT) $(HEAP_WRITER) $(call folder,runtime/tracee) \
	$(foreach name,$(TOOL_FOLDERS),$(call folder,lib/$(name)))
STUBS := $(patsubst %.S,$(BUILD)/lib/xcap/%.o, \
	$(notdir $(wildcard user/arch/$(TARGET)/probe/stub/*.S)))
HEADERS := $(patsubst %,$(BUILD)/%,$(wildcard include/xcap/*.h)) $(BUILD)/include/linux/xcap.h

SONAME := libxcap.so.1

ifeq ($(V),1)
say =
else
say = @printf '  %-7s %s\n' '$(1)' '$@';
endif

.PHONY: all module clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bin/xcapctl $(BUILD)/bin/xcap-cc $(BUILD)/lib/libxcap.so $(BUILD)/lib/libxcap.a \
	$(STUBS) $(HEADERS) $(BUILD)/lib/xcap/fastcap/as

include user/lib/sources/bpf/build.mk user/runtime/agent/build.mk
include user/runtime/plugins/mono/build.mk user/runtime/demangle/build.mk

$(BASE_OBJECTS) $(BUFFER) $(PROBE): EXTRA_FLAGS := $(PROBE_FLAGS)

# Plug-ins link it too.
$(HEAP_WRITER): EXTRA_FLAGS := -fPIC -fvisibility=hidden

# gcc's -O2 leaves these loops over whole columns unvectorized.
VECTORIZED := format/slice_codec collect/known_calls collect/untimed analysis/bulk \
	session/trigger_rule
$(VECTORIZED:%=$(BUILD)/obj/user/lib/%.o): EXTRA_FLAGS := -O3

# page.c embeds these where the compiler's list of dependencies does not show them. Their sum on the
# command line keeps a compiler cache from giving an old object.
PAGE_FILES := $(wildcard user/lib/export/page/*)
$(BUILD)/obj/user/lib/export/page.o: $(PAGE_FILES)
$(BUILD)/obj/user/lib/export/page.o: EXTRA_FLAGS = -DPAGE_SUM=$(firstword $(shell cat $(PAGE_FILES) | cksum))

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call say,CC)$(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(EXTRA_FLAGS) -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(call say,AS)$(CC) $(BASE_FLAGS) $(CPPFLAGS) -c $< -o $@

$(BUILD)/lib/xcap/%.o: $(BUILD)/obj/user/arch/$(TARGET)/probe/stub/%.o
	$(call say,COPY)install -D -m 644 $< $@

$(BUILD)/include/xcap/%.h: include/xcap/%.h
	$(call say,COPY)install -D -m 644 $< $@

$(BUILD)/include/linux/%.h: include/uapi/linux/%.h
	$(call say,COPY)install -D -m 644 $< $@

$(BASE): $(BASE_OBJECTS)
	$(call say,AR)rm -f $@ && $(AR) rcs $@ $^

# No library is named, and -z defs refuses an undefined symbol: so it can use libc alone.
$(BUILD)/lib/$(SONAME): $(PROBE) $(BUFFER) $(CLIENT) $(AGENT_LOADER) $(BASE) \
		user/runtime/probe/libxcap.map
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) -shared $(LDFLAGS) -fno-sanitize=all -Wl,-soname,$(SONAME) \
		-Wl,-z,nodelete,-z,now,-z,defs,--version-script=user/runtime/probe/libxcap.map \
		$(filter %.o %.a,$^) -o $@

$(BUILD)/lib/libxcap.so: $(BUILD)/lib/$(SONAME)
	$(call say,SYMLINK)ln -sf $(SONAME) $@

# One object with its private names made local, so that they can't clash with a program's.
$(BUILD)/lib/libxcap.a: $(PROBE) $(BUFFER) $(CLIENT) $(NO_AGENT) $(BASE)
	@mkdir -p $(@D)
	$(call say,AR)$(LD) -r $^ -o $(BUILD)/obj/libxcap.o && \
		objcopy --localize-hidden $(BUILD)/obj/libxcap.o && \
		rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/libxcap.o

$(BUILD)/bin/xcapctl: $(call folder,tools/xcapctl) $(TOOLS) $(BUFFER) $(UTIL) $(BASE)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TOOL_LIBRARIES) -o $@

$(BUILD)/bin/xcap-cc: $(call folder,tools/cc) $(UTIL) $(BASE)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) $(CFLAGS) $(LDFLAGS) $^ -liberty -o $@

# Under --xcap-fastcap, the compiler finds this in place of its assembler.
$(BUILD)/lib/xcap/fastcap/as: | $(BUILD)/bin/xcap-cc
	@mkdir -p $(@D)
	$(call say,SYMLINK)ln -sf ../../../bin/xcap-cc $@

# A machine with no headers of its own, such as a container, builds for the guest's kernel.
KDIR ?= $(or $(wildcard /lib/modules/$(shell uname -r)/build),$(shell scripts/kernel-dir 6.12))

module:
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

clean:
	rm -rf $(BUILD) Module.symvers modules.order xcap.ko xcap.o xcap.mod* .*.cmd .*.o
	find kmod \( -name '*.o' -o -name '.*.cmd' -o -name '.*.d' \) -delete

include scripts/packaging/install.mk
-include selftests/build.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
