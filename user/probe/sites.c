// SPDX-License-Identifier: MIT
#include <link.h>

#include "control/park_list.h"
#include "control/sys.h"
#include "probe/instruction.h"
#include "probe/sites.h"

#define SITE_SIZE 5
#define MODRM_CALL_RIP 0x15
#define PAGE_MASK (~(XCAP_PAGE_SIZE - 1ULL))

/* Version 1; a 4-byte pointer and count; pairs of 4-byte distances from the table's head. */
#define UNWIND_HEAD 0x3b031b01
#define UNWIND_COUNT 8
#define UNWIND_ENTRIES 12
#define FDE_START 8
#define FDE_SIZE 12

/* GATED in stub.S: endbr64; cmpl $0, gate(%rip); jne; cmpl; jne; ret. */
#define STUB_ENDBR 0xfa1e0ff3
#define STUB_CMPL 0x3d83
#define STUB_GATE 6
#define STUB_AFTER_CMPL 11
#define STUB_RET 22
#define OPCODE_RET 0xc3

static s32 read_s32(const u8 *at)
{
	typedef s32 __attribute__((aligned(1), may_alias)) unaligned_s32;

	return *(const unaligned_s32 *)at;
}

static void take_segment(struct xcap_sites *sites, const Elf64_Phdr *segment)
{
	u64 start = sites->bias + segment->p_vaddr;

	if (segment->p_type == PT_GNU_EH_FRAME && segment->p_memsz >= UNWIND_ENTRIES &&
	    read_s32((const u8 *)start) == UNWIND_HEAD)
		sites->unwind_table = (const u8 *)start;
	if (segment->p_type != PT_LOAD)
		return;
	sites->start = min(sites->start, start);
	sites->end = max(sites->end, start + segment->p_memsz);
	if ((segment->p_flags & (PF_R | PF_X)) != (PF_R | PF_X) ||
	    segment->p_filesz <= sites->code_size || segment->p_filesz > INT32_MAX)
		return;
	sites->code = (u8 *)start;
	sites->code_size = segment->p_filesz;
	sites->protection = PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0);
}

static int take_if_holder(struct dl_phdr_info *info, size_t size, void *data)
{
	struct xcap_sites *sites = data;
	bool holds = false;

	for (int i = 0; i < info->dlpi_phnum; i++)
		holds |= info->dlpi_phdr[i].p_type == PT_LOAD &&
			 (u64)sites->gate - info->dlpi_addr - info->dlpi_phdr[i].p_vaddr <
				 info->dlpi_phdr[i].p_memsz;
	if (!holds)
		return 0;
	sites->bias = info->dlpi_addr;
	for (int i = 0; i < info->dlpi_phnum; i++)
		take_segment(sites, &info->dlpi_phdr[i]);
	return 1;
}

bool xcap_sites_init(struct xcap_sites *sites, void *gate)
{
	xcap_zero(sites, sizeof(*sites));
	sites->gate = gate;
	sites->start = UINT64_MAX;
	dl_iterate_phdr(take_if_holder, sites);
	return sites->code;
}

static u32 capacity(const struct xcap_sites *sites)
{
	return sites->code_size / SITE_SIZE + 1;
}

void xcap_sites_free(struct xcap_sites *sites)
{
	if (sites->list)
		xcap_sys(SYS_munmap, sites->list, capacity(sites) * sizeof(u32));
	xcap_zero(sites, sizeof(*sites));
}

static u32 function_count(const struct xcap_sites *sites)
{
	return sites->unwind_table ? read_s32(sites->unwind_table + UNWIND_COUNT) : 0;
}

static const u8 *function_entry(const struct xcap_sites *sites, u32 index)
{
	return sites->unwind_table + UNWIND_ENTRIES + index * 2UL * sizeof(s32);
}

static u64 function_start(const struct xcap_sites *sites, u32 index)
{
	return (u64)sites->unwind_table + read_s32(function_entry(sites, index));
}

/* 0 unless its FDE is in the usual encoding. */
static u32 function_size(const struct xcap_sites *sites, u32 index)
{
	const u8 *fde = sites->unwind_table + read_s32(function_entry(sites, index) + sizeof(s32));

	return (u64)fde + FDE_START + read_s32(fde + FDE_START) == function_start(sites, index) ?
		       read_s32(fde + FDE_SIZE) :
		       0;
}

bool xcap_sites_extent(const struct xcap_sites *sites, u64 address, u64 *start, u64 *size)
{
	u32 low = 0, high = function_count(sites);

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (function_start(sites, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low--)
		return false;
	*start = function_start(sites, low);
	*size = function_size(sites, low);
	return address - *start < *size;
}

static bool is_stub(const struct xcap_sites *sites, const u8 *at)
{
	return at >= sites->code && at + STUB_RET < sites->code + sites->code_size &&
	       (u32)read_s32(at) == STUB_ENDBR && (u16)read_s32(at + 4) == STUB_CMPL &&
	       at + STUB_AFTER_CMPL + read_s32(at + STUB_GATE) == sites->gate &&
	       at[STUB_RET] == OPCODE_RET;
}

/* The stub that the instruction leads to, or NULL. */
static const u8 *stub_of(const struct xcap_sites *sites, const u8 *opcode, const u8 *next)
{
	const u8 *target;

	if (*opcode == XCAP_OPCODE_CALL || *opcode == XCAP_OPCODE_JUMP) {
		target = next + read_s32(opcode + 1);
	} else if (*opcode == XCAP_OPCODE_INDIRECT && opcode[1] == MODRM_CALL_RIP) {
		/* Not every linker makes a direct call of one through the GOT. */
		const u8 *slot = next + read_s32(opcode + 2);

		if ((u64)slot < sites->start || (u64)slot + sizeof(target) > sites->end)
			return NULL;
		xcap_copy(&target, slot, sizeof(target));
	} else {
		return NULL;
	}
	return is_stub(sites, target) ? target : NULL;
}

/* Adds to the chosen all of the function's sites, or none. */
static void add_function(struct xcap_sites *sites, u64 start, u64 size, bool only_its_own)
{
	const u8 *at = (const u8 *)start, *end = at + size, *first = NULL;
	u64 offset = start - (u64)sites->code;
	u32 count = sites->parked + sites->chosen;

	/* Decoding may read on past the end. No probe lies so near that of the segment. */
	if (offset > sites->code_size || size + XCAP_INSTRUCTION_MAX > sites->code_size - offset)
		return;
	sites->list = sites->list ?: xcap_sys_alloc(capacity(sites) * sizeof(u32));
	while (sites->list && at < end) {
		const u8 *opcode, *stub;
		u32 length = xcap_instruction_length(at, &opcode);

		if (!length)
			return;
		at += length;
		stub = stub_of(sites, opcode, at);
		if (!stub)
			continue;
		if ((only_its_own && stub == first) || count == capacity(sites))
			return;
		first = first ?: stub;
		sites->list[count++] = opcode - sites->code;
	}
	/* Otherwise those bytes were not all instructions. */
	if (at == end)
		sites->chosen = count - sites->parked;
}

bool xcap_sites_choose(struct xcap_sites *sites, u64 start, u64 size)
{
	sites->chosen = 0;
	add_function(sites, start, size, true);
	return sites->chosen;
}

void xcap_sites_choose_all(struct xcap_sites *sites)
{
	sites->chosen = 0;
	for (u32 i = 0; i < function_count(sites); i++)
		add_function(sites, function_start(sites, i), function_size(sites, i), false);
}

/* The code stays executable throughout, for the threads that are in it. */
static int protect(const struct xcap_sites *sites, u32 first, u32 last, bool writable)
{
	u64 start = (u64)(sites->code + first) & PAGE_MASK;

	return (int)xcap_sys(SYS_mprotect, start, (u64)sites->code + last + 1 - start,
			     sites->protection | (writable ? PROT_WRITE : 0));
}

static int protect_chosen(const struct xcap_sites *sites, bool writable)
{
	const u32 *chosen = sites->list + sites->parked;

	return protect(sites, chosen[0], chosen[sites->chosen - 1], writable);
}

int xcap_sites_try(const struct xcap_sites *sites)
{
	return protect(sites, 0, 0, true) ?: protect(sites, 0, 0, false);
}

int xcap_sites_open(struct xcap_sites *sites)
{
	int err = sites->chosen ? protect_chosen(sites, true) : 0;

	if (err)
		sites->chosen = 0;
	return err;
}

void xcap_sites_park(struct xcap_sites *sites)
{
	struct xcap_sites opened;

	if (!sites->chosen)
		return;
	xcap_copy(&opened, sites, sizeof(opened));
	/* Listed first, for the child of a fork() that comes meanwhile. */
	WRITE_ONCE(sites->parked, opened.parked + opened.chosen);
	sites->chosen = 0;
	for (u32 i = opened.parked; i < sites->parked; i++) {
		u8 *site = sites->code + sites->list[i];
		u8 parked = xcap_opcode_parked(*site);

		if (parked)
			store_release(*site, parked);
	}
	protect_chosen(&opened, false);
}

/* What is not parked may be a debugger's breakpoint by now. */
static void revive(u8 *site)
{
	static const u8 live[] = { XCAP_OPCODE_CALL, XCAP_OPCODE_JUMP, XCAP_OPCODE_INDIRECT };

	for (size_t i = 0; i < ARRAY_SIZE(live); i++) {
		if (*site == xcap_opcode_parked(live[i]))
			store_release(*site, live[i]);
	}
}

int xcap_sites_restore(struct xcap_sites *sites)
{
	int err = sites->parked ? protect(sites, 0, sites->code_size - 1, true) : 0;

	sites->idle = false;
	if (err || !sites->parked)
		return err;
	for (u32 i = 0; i < sites->parked; i++)
		revive(sites->code + sites->list[i]);
	store_release(sites->parked, 0);
	/* This also interrupts the other CPUs, which then fetch the code anew. */
	protect(sites, 0, sites->code_size - 1, false);
	return 0;
}
