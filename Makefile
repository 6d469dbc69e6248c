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
WERROR ?= -Werror

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wmissing-prototypes $(WERROR)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -Iinclude/uapi -Iuser -I$(BUILD)/gen -MMD -MP

# Code that runs inside a probe may touch no vector register, and call nothing that a program
# could replace: no memcpy() behind our back, no stack protector, no lazy binding.
PROBE_FLAGS := -fPIC -fvisibility=hidden -mgeneral-regs-only -fno-builtin -fno-plt \
	-fno-stack-protector -fno-lto -U_FORTIFY_SOURCE -fasynchronous-unwind-tables \
	-fcf-protection -fno-sanitize=all

TOOL_LIBRARIES := -pthread -ldw -lelf -lzstd -lz -liberty

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))

CONTROL := $(call objects,user/control/*.c)
PROBE := $(call objects,user/probe/*.c user/probe/arch/x86_64/*.S)
CLIENT := $(call objects,user/client/*.c)
UTIL := $(call objects,user/util/*.c)
TOOLS := $(CLIENT) $(call objects,user/trace/*.c user/analysis/*.c user/capture/*.c user/heap/*.c \
	user/export/*.c)
HEAP_WRITER := $(BUILD)/obj/user/heap/writer.o
STUBS := $(patsubst %.S,$(BUILD)/lib/xcap/%.o,$(notdir $(wildcard user/probe/arch/x86_64/stub/*.S)))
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

include user/capture/bpf/build.mk user/agent/build.mk user/plugins/mono/build.mk

$(CONTROL) $(PROBE): EXTRA_FLAGS := $(PROBE_FLAGS)

# Plug-ins link it too.
$(HEAP_WRITER): EXTRA_FLAGS := -fPIC -fvisibility=hidden

# gcc's -O2 leaves these loops over whole columns unvectorized.
$(BUILD)/obj/user/trace/slice_codec.o: EXTRA_FLAGS := -O3

# page.c embeds these where the compiler's list of dependencies does not show them. Their sum on the
# command line keeps a compiler cache from giving an old object.
PAGE_FILES := $(wildcard user/export/page/*)
$(BUILD)/obj/user/export/page.o: $(PAGE_FILES)
$(BUILD)/obj/user/export/page.o: EXTRA_FLAGS = -DPAGE_SUM=$(firstword $(shell cat $(PAGE_FILES) | cksum))

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call say,CC)$(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(EXTRA_FLAGS) -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(call say,AS)$(CC) $(BASE_FLAGS) $(CPPFLAGS) -c $< -o $@

$(BUILD)/lib/xcap/%.o: $(BUILD)/obj/user/probe/arch/x86_64/stub/%.o
	$(call say,COPY)install -D -m 644 $< $@

$(BUILD)/include/xcap/%.h: include/xcap/%.h
	$(call say,COPY)install -D -m 644 $< $@

$(BUILD)/include/linux/%.h: include/uapi/linux/%.h
	$(call say,COPY)install -D -m 644 $< $@

$(BUILD)/lib/$(SONAME): $(PROBE) $(CONTROL) $(CLIENT) $(AGENT_LOADER) user/probe/libxcap.map
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) -shared $(LDFLAGS) -fno-sanitize=all -Wl,-soname,$(SONAME) \
		-Wl,-z,nodelete,-z,now,-z,defs,--version-script=user/probe/libxcap.map \
		$(filter %.o,$^) -o $@

$(BUILD)/lib/libxcap.so: $(BUILD)/lib/$(SONAME)
	$(call say,SYMLINK)ln -sf $(SONAME) $@

# One object with its private names made local, so that they can't clash with a program's.
$(BUILD)/lib/libxcap.a: $(PROBE) $(CONTROL) $(CLIENT) $(NO_AGENT)
	@mkdir -p $(@D)
	$(call say,AR)$(LD) -r $^ -o $(BUILD)/obj/libxcap.o && \
		objcopy --localize-hidden $(BUILD)/obj/libxcap.o && \
		rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/libxcap.o

$(BUILD)/bin/xcapctl: $(call objects,user/xcapctl/*.c) $(TOOLS) $(CONTROL) $(UTIL)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TOOL_LIBRARIES) -o $@

$(BUILD)/bin/xcap-cc: $(call objects,user/cc/*.c) $(UTIL)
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
	rm -f kmod/*.o kmod/.*.cmd kmod/.*.d

include scripts/packaging/install.mk
-include selftests/build.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
