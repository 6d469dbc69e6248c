// SPDX-License-Identifier: MIT
#include "control/sys.h"
#include "plugins/heap/cfi.h"
#include "plugins/heap/unwind.h"

#define RULE_BITS 14
#define ADDRESS_BITS 47
#define PAGE_SHIFT 12
#define KNOWN_PAGES 4096

/* One word, so that threads share it with no lock. With its index, the tag gives the address. */
union packed_rule {
	struct {
		u64 tag : ADDRESS_BITS - RULE_BITS;
		u64 base : 2;
		u64 saved_bp : 8; /* in words, as is the offset */
		u64 offset : 21;
	};
	u64 word;
};

static u64 rules[1 << RULE_BITS];
static uintptr_t readable_pages[KNOWN_PAGES];

void unwind_forget(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (READ_ONCE(rules[i]))
			WRITE_ONCE(rules[i], 0);
	}
}

static noinline u64 learn_rule(uintptr_t pc, u64 *slot)
{
	/* A call that does not return may be its function's last instruction. */
	struct cfi_rule rule = cfi_rule_at(pc - 1);
	union packed_rule packed = { { pc >> RULE_BITS, rule.base, rule.saved_bp / 8,
				       rule.offset / 8 } };

	if ((u64)packed.offset * 8 != rule.offset || (u64)packed.saved_bp * 8 != rule.saved_bp)
		packed.base = CFI_END;
	WRITE_ONCE(*slot, packed.word);
	return packed.word;
}

static union packed_rule rule_for(uintptr_t pc)
{
	u64 *slot = &rules[(pc ^ pc >> RULE_BITS) % ARRAY_SIZE(rules)];
	union packed_rule rule = { .word = READ_ONCE(*slot) };

	if (unlikely(rule.tag != pc >> RULE_BITS))
		rule.word = learn_rule(pc, slot);
	return rule;
}

static noinline bool probe_page(uintptr_t page)
{
	/* The kernel reads the mask before it refuses the operation. */
	if (xcap_sys(SYS_rt_sigprocmask, -1, page << PAGE_SHIFT, NULL, 8) != -EINVAL)
		return false;
	WRITE_ONCE(readable_pages[page % KNOWN_PAGES], page);
	return true;
}

/* A hand-made stack may end with no mark, and hand-written code may be described wrongly. */
static always_inline bool read_stack(uintptr_t address, uintptr_t sp, uintptr_t *value)
{
	uintptr_t page = address >> PAGE_SHIFT;

	if (address < sp || address % 8)
		return false;
	if (unlikely(READ_ONCE(readable_pages[page % KNOWN_PAGES]) != page) && !probe_page(page))
		return false;
	*value = *(const uintptr_t *)address;
	return true;
}

static always_inline bool step(struct unwind_frame *frame)
{
	union packed_rule rule = rule_for(frame->pc);
	uintptr_t cfa, offset = (uintptr_t)rule.offset * 8;

	if (likely(rule.base == CFI_SP))
		cfa = frame->sp + offset;
	else if (rule.base == CFI_BP)
		cfa = frame->bp + offset;
	else if (rule.base == CFI_END || !read_stack(frame->bp - offset, frame->sp, &cfa) ||
		 !read_stack(frame->bp, frame->sp, &frame->bp))
		return false;

	if (rule.saved_bp && !read_stack(cfa - (uintptr_t)rule.saved_bp * 8, frame->sp, &frame->bp))
		return false;
	if (!read_stack(cfa - 8, frame->sp, &frame->pc))
		return false;
	frame->sp = cfa;
	return frame->pc >> PAGE_SHIFT && !(frame->pc >> ADDRESS_BITS);
}

unsigned int unwind(struct unwind_frame frame, u64 *pcs, unsigned int most)
{
	unsigned int count = 0;

	do
		pcs[count++] = frame.pc;
	while (count < most && step(&frame));
	return count;
}
