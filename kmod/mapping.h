/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_MAPPING_H
#define _XCAP_MAPPING_H

struct file;
struct vm_area_struct;

int xcap_mapping_create(struct file *filp, struct vm_area_struct *vma);

#endif /* _XCAP_MAPPING_H */
