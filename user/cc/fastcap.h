/* SPDX-License-Identifier: MIT */
/* --xcap-fastcap: the compiler runs xcap-cc as its assembler, which rewrites the calls first. */
#ifndef XCAP_CC_FASTCAP_H
#define XCAP_CC_FASTCAP_H

#include <stdio.h>

#include "cc/asm_line.h"

/* The assembler's options. The first does nothing; the second makes calls by name go through the GOT. */
#define CC_FASTCAP_OPTION "--xcap-fastcap"
#define CC_NO_PLT_OPTION "--xcap-no-plt"

/* assembler.c: the program's main() when it is run as `as`. */
int cc_assembler_main(char **argv);

/* fastcap.c: writes `text` with its calls bracketed, and changes it. False if it has no probes. */
bool cc_fastcap_rewrite(char *text, bool no_plt, FILE *out);

/* thunks.c */
void cc_put_before_call(FILE *out, struct cc_span callee);
void cc_put_after_call(FILE *out, struct cc_span callee);
void cc_put_before_jump(FILE *out, struct cc_span callee, bool may_call);
void cc_put_thunks(FILE *out, struct cc_span callee);
void cc_put_empty_thunks(FILE *out, struct cc_span function);
/* Makes a call of a tail call. `operand` is what the jump names: the callee, or a weakref to it. */
void cc_put_tail_caller(FILE *out, struct cc_span callee, struct cc_span operand, bool through_got);

#endif
