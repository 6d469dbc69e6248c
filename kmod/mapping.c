// SPDX-License-Identifier: GPL-2.0
/*
 * User space's mappings of the control page, the ledger and the payload.
 *
 * Every page is put in at once, so that a probe does not pay for a fault. But a program may drop
 * its page tables, as with MADV_DONTNEED, and then a fault brings the same page back.
 *
 * A VMA holds its file, and through that the control page. One of a buffer holds its capture too.
 */

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "capture.h"
#include "compat.h"
#include "file.h"
#include "mapping.h"
#include "user.h"

#define XCAP_CONTROL_PGOFF (XCAP_MMAP_CONTROL >> PAGE_SHIFT)
#define XCAP_LEDGER_PGOFF (XCAP_MMAP_LEDGER >> PAGE_SHIFT)
#define XCAP_PAYLOAD_PGOFF (XCAP_MMAP_PAYLOAD >> PAGE_SHIFT)

static vm_fault_t xcap_fault_in(struct vm_fault *vmf, struct page *page)
{
	get_page(page);
	vmf->page = page;
	return 0;
}

static vm_fault_t xcap_control_fault(struct vm_fault *vmf)
{
	return xcap_fault_in(vmf, vmf->vma->vm_private_data);
}

static const struct vm_operations_struct xcap_control_vm_ops = {
	.fault = xcap_control_fault,
};

static int xcap_control_mmap(struct xcap_file *file, struct vm_area_struct *vma)
{
	struct page *page = virt_to_page(file->user->control);

	if (vma_pages(vma) != 1)
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;

	vm_flags_clear(vma, VM_MAYWRITE);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_private_data = page;
	vma->vm_ops = &xcap_control_vm_ops;
	return vm_insert_page(vma, vma->vm_start, page);
}

static vm_fault_t xcap_area_fault(struct vm_fault *vmf, const struct xcap_area *area, pgoff_t first)
{
	pgoff_t index = vmf->pgoff - first;

	if (index >= area->page_count)
		return VM_FAULT_SIGBUS;
	return xcap_fault_in(vmf, area->pages[index]);
}

static vm_fault_t xcap_buffer_fault(struct vm_fault *vmf)
{
	const struct xcap_capture *capture = vmf->vma->vm_private_data;

	if (vmf->pgoff >= XCAP_PAYLOAD_PGOFF)
		return xcap_area_fault(vmf, &capture->buffer.payload, XCAP_PAYLOAD_PGOFF);
	return xcap_area_fault(vmf, &capture->buffer.ledger, XCAP_LEDGER_PGOFF);
}

static void xcap_buffer_vma_open(struct vm_area_struct *vma)
{
	xcap_capture_get(vma->vm_private_data);
}

static void xcap_buffer_vma_close(struct vm_area_struct *vma)
{
	xcap_capture_put(vma->vm_private_data);
}

static const struct vm_operations_struct xcap_buffer_vm_ops = {
	.open = xcap_buffer_vma_open,
	.close = xcap_buffer_vma_close,
	.fault = xcap_buffer_fault,
};

static int xcap_area_mmap(const struct xcap_area *area, struct vm_area_struct *vma)
{
	if (vma_pages(vma) != area->page_count)
		return -EINVAL;

	vma->vm_page_prot = xcap_area_prot(area, vma->vm_page_prot);
	return remap_vmalloc_range(vma, area->base, 0);
}

static int xcap_buffer_mmap(struct xcap_file *file, struct vm_area_struct *vma, bool payload)
{
	struct xcap_capture *capture = xcap_file_get_selected(file);
	int err;

	if (!capture)
		return -ENOENT;

	err = xcap_area_mmap(payload ? &capture->buffer.payload : &capture->buffer.ledger, vma);
	if (err) {
		xcap_capture_put(capture);
		return err;
	}
	vma->vm_private_data = capture;
	vma->vm_ops = &xcap_buffer_vm_ops;
	return 0;
}

int xcap_mapping_create(struct file *filp, struct vm_area_struct *vma)
{
	struct xcap_file *file = filp->private_data;

	/* Not VM_SHARED, which MAP_SHARED leaves clear on a read-only descriptor. */
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	switch (vma->vm_pgoff) {
	case XCAP_CONTROL_PGOFF:
		return xcap_control_mmap(file, vma);
	case XCAP_LEDGER_PGOFF:
		return xcap_buffer_mmap(file, vma, false);
	case XCAP_PAYLOAD_PGOFF:
		return xcap_buffer_mmap(file, vma, true);
	default:
		return -EINVAL;
	}
}
