/* SPDX-License-Identifier: MIT */
/* Reading a line of the x86-64 assembly that gcc and clang write, in AT&T or Intel syntax. */
#ifndef XCAP_CC_ASM_LINE_H
#define XCAP_CC_ASM_LINE_H

#include "util/base.h"

/* A piece of a line. */
struct cc_span {
	const char *at;
	int length;
};

enum cc_line_kind {
	CC_LINE_OTHER,
	CC_LINE_COMMENT,
	CC_LINE_INLINE_BEGIN, /* of the user's own assembly */
	CC_LINE_INLINE_END,
	CC_LINE_DEFINITION,
	CC_LINE_GLOBAL,
	CC_LINE_FUNCTION, /* announces one */
	CC_LINE_WEAKREF,
	CC_LINE_CALL, /* by name: directly, or through the PLT or the GOT */
	CC_LINE_JUMP,
};

struct cc_line {
	const char *text;
	enum cc_line_kind kind;
	struct cc_span symbol;
	struct cc_span target; /* of a weakref or an alias */
};

struct cc_line cc_line_parse(const char *text, bool intel);
/* Whether this RTL, from gcc's -dP, is a tail call that passes nothing on the stack. */
bool cc_is_register_tail_call(const char *rtl);

#endif
