/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_COMPAT_H
#define _XCAP_COMPAT_H

/* What older kernels lack. Kbuild sets XCAP_HAVE_* from the kernel's headers. */

#include <linux/mm.h>
#include <linux/timekeeping.h>

#ifndef CONFIG_X86_64
#error "xcap supports only x86-64"
#endif

#ifndef XCAP_HAVE_VM_FLAGS_CLEAR
static inline void vm_flags_set(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#ifndef XCAP_HAVE_SNAPSHOT_ID
static inline void ktime_get_snapshot_id(clockid_t clock, struct system_time_snapshot *snapshot)
{
	ktime_get_snapshot(snapshot);
}
#endif

#ifndef XCAP_HAVE_TASKLET_TRACEPOINTS
#define check_trace_callback_type_tasklet_entry(probe) ((void)(probe))
#define check_trace_callback_type_tasklet_exit(probe) ((void)(probe))
#endif

#endif /* _XCAP_COMPAT_H */
