// SPDX-License-Identifier: MIT
/*
 * libgcc's unwinder interprets a frame's description anew at each walk, and may lock and allocate.
 * This follows only rsp and rbp, so that its answer fits a word that unwind.c can keep.
 */
#include <dlfcn.h>
#include <dwarf.h>
#include <link.h>
#include <string.h>

#include "plugins/heap/cfi.h"

#define REGISTER_BP 6
#define REGISTER_SP 7
#define REGISTER_RETURN 16
#define MAX_REMEMBERED 8

/* What every linker puts at the start of .eh_frame_hdr. */
static const u8 usual_header[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
				   DW_EH_PE_datarel | DW_EH_PE_sdata4 };

struct search_table {
	u8 header[4];
	s32 section;
	u32 count;
	struct {
		s32 start, description;
	} entries[];
};

struct row {
	u64 cfa_register;
	s64 cfa_offset;
	s64 bp_offset;
	bool realigned, cfa_unknown, bp_unknown, outermost;
};

struct machine {
	const u8 *at;
	u64 code_factor;
	s64 data_factor;
	uintptr_t location, pc;
	struct row row, initial, remembered[MAX_REMEMBERED];
	unsigned int depth;
};

struct lookup {
	uintptr_t pc;
	const struct search_table *table;
};

#ifdef DLFO_EH_SEGMENT_TYPE
static int (*find_object)(void *address, struct dl_find_object *result);
#endif

void cfi_init(void)
{
#ifdef DLFO_EH_SEGMENT_TYPE
	find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
#endif
}

static int match_module(struct dl_phdr_info *module, size_t size, void *context)
{
	struct lookup *lookup = context;
	uintptr_t table = 0;
	bool inside = false;

	for (int i = 0; i < module->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &module->dlpi_phdr[i];
		uintptr_t start = module->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_GNU_EH_FRAME)
			table = start;
		inside |= segment->p_type == PT_LOAD && lookup->pc - start < segment->p_memsz;
	}
	if (inside)
		lookup->table = (const void *)table;
	return inside;
}

static const struct search_table *table_for(uintptr_t pc)
{
	struct lookup lookup = { .pc = pc };

#ifdef DLFO_EH_SEGMENT_TYPE
	struct dl_find_object found;

	/* From glibc 2.35 on. It takes no lock. */
	if (find_object)
		return find_object((void *)pc, &found) ? NULL : found.dlfo_eh_frame;
#endif
	dl_iterate_phdr(match_module, &lookup);
	return lookup.table;
}

static const u8 *description_before(const struct search_table *table, uintptr_t pc,
				    uintptr_t *start)
{
	u32 low = 0, high;

	if (!table || memcmp(table->header, usual_header, sizeof(usual_header)))
		return NULL;
	for (high = table->count; low < high;) {
		u32 middle = low + (high - low) / 2;

		if ((uintptr_t)table + table->entries[middle].start <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	*start = (uintptr_t)table + table->entries[low - 1].start;
	return (const u8 *)table + table->entries[low - 1].description;
}

static u64 take(const u8 **at, size_t size)
{
	u64 value = 0;

	memcpy(&value, *at, size);
	*at += size;
	return value;
}

static u64 take_leb(const u8 **at, bool is_signed)
{
	unsigned int shift = 0;
	u64 value = 0;
	u8 byte;

	do {
		byte = *(*at)++;
		value |= (u64)(byte & 0x7f) << shift;
		shift += 7;
	} while ((byte & 0x80) && shift < 64);
	return is_signed && (byte & 0x40) && shift < 64 ? value | ~0ULL << shift : value;
}

static u64 take_unsigned(struct machine *m)
{
	return take_leb(&m->at, false);
}

static s64 take_signed(struct machine *m)
{
	return (s64)take_leb(&m->at, true);
}

static size_t encoded_size(u8 encoding)
{
	return (encoding & 7) == DW_EH_PE_udata4 ? 4 : (encoding & 7) == DW_EH_PE_udata2 ? 2 : 8;
}

static void set_saved(struct machine *m, u64 number, s64 factored)
{
	if (number == REGISTER_BP) {
		m->row.bp_offset = factored * m->data_factor;
		m->row.bp_unknown = false;
	} else if (number == REGISTER_RETURN) {
		m->row.outermost = factored * m->data_factor != -8;
	}
}

static void set_unknown(struct machine *m, u64 number)
{
	m->row.bp_unknown |= number == REGISTER_BP;
	m->row.outermost |= number == REGISTER_RETURN;
}

static void restore(struct machine *m, u64 number)
{
	if (number == REGISTER_BP) {
		m->row.bp_offset = m->initial.bp_offset;
		m->row.bp_unknown = m->initial.bp_unknown;
	}
}

static void set_cfa_register(struct machine *m)
{
	m->row.cfa_register = take_unsigned(m);
	m->row.realigned = m->row.cfa_unknown = false;
}

/* Knows the one that gcc writes for a frame that realigns its stack: *(rbp + offset). */
static void set_cfa_expression(struct machine *m)
{
	u64 length = take_unsigned(m);
	const u8 *end = m->at + length;

	m->row.realigned = false;
	if (length > 2 && *m->at++ == DW_OP_breg6) {
		m->row.cfa_offset = take_signed(m);
		m->row.realigned = m->at + 1 == end && *m->at == DW_OP_deref;
	}
	m->row.cfa_unknown = !m->row.realigned;
	m->at = end;
}

static bool step_extended(struct machine *m, u8 operation)
{
	u64 number;

	switch (operation) {
	case DW_CFA_nop:
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		m->location +=
			take(&m->at, 1U << (operation - DW_CFA_advance_loc1)) * m->code_factor;
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		number = take_unsigned(m);
		set_saved(m, number, (s64)take_leb(&m->at, operation == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_restore_extended:
	case DW_CFA_same_value:
		restore(m, take_unsigned(m));
		break;
	case DW_CFA_undefined:
		set_unknown(m, take_unsigned(m));
		break;
	case DW_CFA_register:
		set_unknown(m, take_unsigned(m));
		take_unsigned(m);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_unknown(m, take_unsigned(m));
		number = take_unsigned(m);
		m->at += number;
		break;
	case DW_CFA_remember_state:
		if (m->depth == MAX_REMEMBERED)
			return false;
		m->remembered[m->depth++] = m->row;
		break;
	case DW_CFA_restore_state:
		if (!m->depth)
			return false;
		m->row = m->remembered[--m->depth];
		break;
	case DW_CFA_def_cfa:
		set_cfa_register(m);
		m->row.cfa_offset = (s64)take_unsigned(m);
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(m);
		m->row.cfa_offset = take_signed(m) * m->data_factor;
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(m);
		break;
	case DW_CFA_def_cfa_offset:
		m->row.cfa_offset = (s64)take_unsigned(m);
		break;
	case DW_CFA_def_cfa_offset_sf:
		m->row.cfa_offset = take_signed(m) * m->data_factor;
		break;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(m);
		break;
	case DW_CFA_GNU_args_size:
		take_unsigned(m);
		break;
	default:
		return false;
	}
	return true;
}

static bool run_until(struct machine *m, const u8 *end)
{
	while (m->at < end && m->location <= m->pc) {
		u8 operation = *m->at++, operand = operation & 0x3f;

		if ((operation & 0xc0) == DW_CFA_advance_loc)
			m->location += operand * m->code_factor;
		else if ((operation & 0xc0) == DW_CFA_offset)
			set_saved(m, operand, (s64)take_unsigned(m));
		else if ((operation & 0xc0) == DW_CFA_restore)
			restore(m, operand);
		else if (!step_extended(m, operation))
			return false;
	}
	return true;
}

/* Runs the part that descriptions share. Returns the size of their addresses, or 0. */
static size_t run_common(struct machine *m, const u8 *entry)
{
	u64 length = take(&entry, 4);
	const char *letter = (const char *)entry + 5;
	size_t address_size = 8;
	const u8 *program;

	if (*letter != 'z')
		return 0;
	m->at = (const u8 *)letter + strlen(letter) + 1;
	m->code_factor = take_unsigned(m);
	m->data_factor = take_signed(m);
	if (take_unsigned(m) != REGISTER_RETURN)
		return 0;
	program = m->at + 1 + *m->at;
	for (m->at++; *++letter; m->at++) {
		if (*letter == 'R')
			address_size = encoded_size(*m->at);
		else if (*letter == 'P')
			m->at += encoded_size(*m->at);
		else if (*letter != 'L')
			return 0;
	}
	m->at = program;
	if (!run_until(m, entry + length))
		return 0;
	m->initial = m->row;
	return address_size;
}

static struct cfi_rule rule_of(const struct row *row)
{
	struct cfi_rule rule = { .offset = row->cfa_offset, .saved_bp = -row->bp_offset };

	if (row->outermost || row->cfa_unknown)
		return rule;
	if (row->realigned)
		return (struct cfi_rule){ .base = CFI_REALIGNED, .offset = -row->cfa_offset };
	if (!row->bp_unknown && row->cfa_register == REGISTER_SP)
		rule.base = CFI_SP;
	else if (!row->bp_unknown && row->cfa_register == REGISTER_BP)
		rule.base = CFI_BP;
	return rule;
}

struct cfi_rule cfi_rule_at(uintptr_t pc)
{
	static const struct cfi_rule none = { CFI_END };
	struct machine m = { .pc = pc };
	const u8 *entry = description_before(table_for(pc), pc, &m.location), *common;
	size_t address_size;
	u64 length, skipped;

	if (!entry)
		return none;
	length = take(&entry, 4);
	if (length == UINT32_MAX)
		return none;
	m.at = entry;
	common = entry - take(&m.at, 4);
	address_size = run_common(&m, common);
	if (!address_size)
		return none;
	m.at = entry + 4 + address_size;
	if (pc - m.location >= take(&m.at, address_size))
		return none;
	skipped = take_unsigned(&m);
	m.at += skipped;
	return run_until(&m, entry + length) ? rule_of(&m.row) : none;
}
