# SPDX-License-Identifier: GPL-2.0

obj-m := xcap.o
xcap-y := $(addprefix kmod/, access.o buffer.o capture.o chunk.o clock.o device.o file.o \
			     hooks.o main.o mapping.o members.o names.o start.o user.o writer.o)

ccflags-y := -I$(src)/include/uapi

# Distributions backport, so ask the headers and not the version. See kmod/compat.h.
xcap-have = $(shell grep -qsw $(1) $(srctree)/include/$(2) && echo -DXCAP_HAVE_$(3))

ccflags-y += $(call xcap-have,vm_flags_clear,linux/mm.h,VM_FLAGS_CLEAR)
ccflags-y += $(call xcap-have,ktime_get_snapshot_id,linux/timekeeping.h,SNAPSHOT_ID)
ccflags-y += $(call xcap-have,tasklet_entry,trace/events/irq.h,TASKLET_TRACEPOINTS)
