// SPDX-License-Identifier: MIT
/* Which calls to bracket: those that a function with probes makes to a symbol defined elsewhere. */
#include <fnmatch.h>

#include "cc/fastcap.h"
#include "util/array.h"
#include "util/map.h"

static const char *const never_bracketed[] = {
	/* xcap's own. */
	"_penter", "_pexit", "__return__", "__cyg_profile_func_*", "_CAP_*_Function",
	"_CAP_*_Profiling", "xcap_start", "xcap_stop", "xcap_comment", "xcap_trigger",
	"xcap_fiber_switch",
	/* Parts of a sequence that the linker edits, or of the function's own code. */
	"__tls_get_addr", "__morestack*", "__x86_*_thunk*", "__llvm_*", "__sse_*ms64*",
	"__avx_*ms64*", "__cxa_begin_catch",
	/* Other tools' instrumentation. */
	"mcount", "__fentry__", "__gcov*", "__?san_*", "__??san_*", "__sanitizer_cov_*",
	/* These return twice, or elsewhere. */
	"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "longjmp", "_longjmp", "siglongjmp",
	"__longjmp_chk", "getcontext", "setcontext", "swapcontext", "vfork", NULL
};

/* These look at who called them, so a jump to one stays a jump. */
static const char *const caller_matters[] = { "dlopen",		 "dlmopen",   "dlsym",	   "dlvsym",
					      "dl_iterate_phdr", "backtrace", "_Unwind_*", "unw_*",
					      "_U*_getcontext",	 NULL };

struct symbol {
	struct cc_span name;
	struct symbol *weakref;	  /* what this stands for */
	struct cc_span jumped_as; /* if a tail call to it may be made a call */
	bool jumped_through_got;
	bool defined;
	bool global;
	bool has_probes;
	bool bracketed;
};

struct unit {
	XCAP_ARRAY(struct cc_line) lines;
	XCAP_ARRAY(struct symbol *) symbols; /* in order, for a build that repeats exactly */
	struct xcap_map by_name;
	bool has_probes;
	bool intel;
	bool no_plt;
	FILE *out;
};

static bool matches(struct cc_span name, const char *const *patterns)
{
	char *text = xcap_strndup(name.at, name.length);

	while (*patterns && fnmatch(*patterns, text, 0))
		patterns++;
	free(text);
	return *patterns;
}

static struct symbol *symbol_of(struct unit *unit, struct cc_span name)
{
	u64 key = xcap_hash_bytes(name.at, name.length, 0);
	struct symbol *symbol = xcap_map_find(&unit->by_name, key);

	if (!symbol) {
		symbol = xcap_new(struct symbol);
		symbol->name = name;
		xcap_map_put(&unit->by_name, key, symbol);
		*xcap_array_add(&unit->symbols) = symbol;
	}
	return symbol;
}

/* f.cold has no entry probe, and is f's. */
static struct symbol *function_of(struct unit *unit, struct cc_span name)
{
	const char *cold = memmem(name.at, name.length, ".cold", strlen(".cold"));

	return symbol_of(unit, cold ? (struct cc_span){ name.at, cold - name.at } : name);
}

static bool is_entry_probe(const struct cc_line *line)
{
	const char *probe =
		strstr(line->text, "_penter") ?: strstr(line->text, "__cyg_profile_func_enter");

	return probe && strchr("\t *", probe == line->text ? '\t' : probe[-1]) &&
	       line->kind != CC_LINE_COMMENT && line->text[strspn(line->text, " \t")] != '.';
}

static void survey(struct unit *unit, char *text)
{
	struct symbol *function = NULL;
	bool in_inline = false;

	while (text) {
		struct cc_line *line = xcap_array_add(&unit->lines);

		*line = cc_line_parse(strsep(&text, "\n"), unit->intel);
		if (line->kind == CC_LINE_INLINE_BEGIN || line->kind == CC_LINE_INLINE_END)
			in_inline = line->kind == CC_LINE_INLINE_BEGIN;
		else if (line->kind == CC_LINE_DEFINITION)
			symbol_of(unit, line->symbol)->defined = true;
		else if (line->kind == CC_LINE_GLOBAL)
			symbol_of(unit, line->symbol)->global = true;
		else if (line->kind == CC_LINE_WEAKREF)
			symbol_of(unit, line->symbol)->weakref = symbol_of(unit, line->target);

		/* The user's own assembly may count on the flags or the red zone. */
		if (in_inline)
			line->kind = CC_LINE_OTHER;
		else if (line->kind == CC_LINE_FUNCTION)
			function = function_of(unit, line->symbol);
		else if (function && is_entry_probe(line))
			unit->has_probes = function->has_probes = true;
		else if (!strcmp(line->text, "\t.intel_syntax noprefix"))
			unit->intel = true;
	}
	xcap_array_for_each(line, &unit->lines) {
		if (line->kind == CC_LINE_DEFINITION && line->target.length)
			symbol_of(unit, line->symbol)->has_probes =
				symbol_of(unit, line->target)->has_probes;
	}
}

/* Returns NULL unless the line is a call or a jump to bracket. */
static struct symbol *callee_of(struct unit *unit, const struct cc_line *line)
{
	struct symbol *callee;

	if (line->kind != CC_LINE_CALL && line->kind != CC_LINE_JUMP)
		return NULL;
	callee = symbol_of(unit, line->symbol);
	callee = callee->weakref ?: callee;
	if (callee->defined || matches(callee->name, never_bracketed))
		return NULL;
	callee->bracketed = true;
	return callee;
}

/* gcc writes the RTL, then the exit probe, then the jump. */
static bool passes_only_registers(const struct unit *unit, const struct cc_line *jump)
{
	const struct cc_line *first = jump - 1;
	char *rtl = xcap_strdup("");
	bool only_registers;

	if (!strstr(first->text, "__return__"))
		first = jump;
	while (first > unit->lines.at && (--first)->kind == CC_LINE_COMMENT) {
		char *rest = rtl;

		rtl = xcap_format("%s%s", first->text, rest);
		free(rest);
		if (first->text[1] == '(')
			break;
	}
	only_registers = cc_is_register_tail_call(rtl);
	free(rtl);
	return only_registers;
}

static void put_line(const struct unit *unit, const struct cc_line *line)
{
	if (unit->no_plt && (line->kind == CC_LINE_CALL || line->kind == CC_LINE_JUMP) &&
	    strstr(line->text, "@PLT") && !strstr(line->text, "__tls_get_addr"))
		fprintf(unit->out,
			unit->intel ? "\t%s qword ptr [rip + %.*s@GOTPCREL]\n" :
				      "\t%s *%.*s@GOTPCREL(%%rip)\n",
			line->kind == CC_LINE_CALL ? "call" : "jmp", line->symbol.length,
			line->symbol.at);
	else if (!strcmp(line->text, "\tdata16")) /* in clang's TLS code; GNU as would warn */
		fputs("\t.byte 0x66\n", unit->out);
	else
		fprintf(unit->out, "%s\n", line->text);
}

static void put_jump(struct unit *unit, const struct cc_line *line, struct symbol *callee)
{
	bool may_call = !matches(callee->name, caller_matters) && passes_only_registers(unit, line);

	/* A strong reference must not become a weak one. */
	if (may_call && (!callee->jumped_as.at || !symbol_of(unit, line->symbol)->weakref)) {
		callee->jumped_as = line->symbol;
		callee->jumped_through_got = strstr(line->text, "@GOTPCREL");
	}
	cc_put_before_jump(unit->out, callee->name, may_call);
	put_line(unit, line);
}

/* A debugger's label, or the landing of a second return under CET, belongs at the return address. */
static bool marks_return_address(const struct cc_line *line)
{
	return line->kind == CC_LINE_COMMENT || !strncmp(line->text, ".LVL", strlen(".LVL")) ||
	       !strncmp(line->text, "\tendbr64", strlen("\tendbr64"));
}

static void put_code(struct unit *unit)
{
	struct symbol *open = NULL;
	bool in_probed = false;

	xcap_array_for_each(line, &unit->lines) {
		struct symbol *callee = in_probed ? callee_of(unit, line) : NULL;

		if (open && !marks_return_address(line)) {
			cc_put_after_call(unit->out, open->name);
			open = NULL;
		}
		if (line->kind == CC_LINE_FUNCTION)
			in_probed = function_of(unit, line->symbol)->has_probes;
		if (callee && line->kind == CC_LINE_JUMP) {
			put_jump(unit, line, callee);
			continue;
		}
		if (callee) {
			cc_put_before_call(unit->out, callee->name);
			open = callee;
		}
		put_line(unit, line);
	}
}

static void put_thunks(const struct unit *unit)
{
	fputs("\t.att_syntax\n", unit->out);
	for (size_t i = 0; i < unit->symbols.count; i++) {
		const struct symbol *symbol = unit->symbols.at[i];

		if (symbol->bracketed)
			cc_put_thunks(unit->out, symbol->name);
		else if (symbol->global && symbol->has_probes)
			cc_put_empty_thunks(unit->out, symbol->name);
		if (symbol->jumped_as.at)
			cc_put_tail_caller(unit->out, symbol->name, symbol->jumped_as,
					   symbol->jumped_through_got);
	}
}

bool cc_fastcap_rewrite(char *text, bool no_plt, FILE *out)
{
	struct unit unit = { .no_plt = no_plt, .out = out };

	survey(&unit, text);
	if (unit.has_probes) {
		put_code(&unit);
		put_thunks(&unit);
	}
	xcap_map_free_values(&unit.by_name);
	xcap_array_free(&unit.symbols);
	xcap_array_free(&unit.lines);
	return unit.has_probes;
}
