# SPDX-License-Identifier: MIT
#
# Included by the Makefile: the agent's library, and the plug-ins that are shipped.

AGENT := $(call objects,user/agent/*.c)
AGENT_LOADER := $(call objects,user/probe/shared/*.c)
NO_AGENT := $(call objects,user/probe/static/*.c)
AGENT_LIBRARY := $(BUILD)/lib/xcap/libxcap-agent.so
COUNT := $(call objects,user/plugins/count*.c)
PLUGIN_DIR := $(BUILD)/lib/xcap/plugins
AGENT_FLAGS := -fPIC -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables -fno-lto
AGENT_LINK_FLAGS = -Wl,-z,nodelete,-z,now,-z,start-stop-visibility=hidden,-rpath,'$$ORIGIN/..'
AGENT_CONTROL := $(call objects,$(addprefix user/control/,clock.c procfs.c registry.c text.c))

all: $(AGENT_LIBRARY) $(PLUGIN_DIR)/count.so

$(AGENT) $(AGENT_LOADER) $(NO_AGENT) $(CLIENT) $(COUNT): EXTRA_FLAGS := $(AGENT_FLAGS)
$(call objects,user/agent/calls.c): EXTRA_FLAGS += -mgeneral-regs-only -fno-stack-protector

$(AGENT_LIBRARY): $(AGENT) $(call objects,user/client/protocol.c) $(AGENT_CONTROL) \
		$(BUILD)/lib/$(SONAME)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) -shared $(LDFLAGS) $(AGENT_LINK_FLAGS) -Wl,-z,defs $^ -o $@

$(PLUGIN_DIR)/count.so: $(COUNT) $(call objects,user/agent/image.c)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) -shared $(LDFLAGS) -Wl,-z,now,-z,defs $^ -o $@

HEAP_PLUGIN := $(call objects,user/plugins/heap/*.c)

all: $(PLUGIN_DIR)/heap.so

$(HEAP_PLUGIN): EXTRA_FLAGS := $(AGENT_FLAGS)

$(PLUGIN_DIR)/heap.so: $(HEAP_PLUGIN) $(call objects,user/heap/writer.c) \
		$(call objects,user/control/procfs.c user/control/text.c)
	@mkdir -p $(@D)
	$(call say,LINK)$(CC) -shared $(LDFLAGS) -Wl,-z,now,-z,defs $^ -o $@
