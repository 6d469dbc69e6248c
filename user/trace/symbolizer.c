// SPDX-License-Identifier: MIT
#include "trace/symbolizer.h"

#define OPCODE_JMP_SHORT 0xeb
#define OPCODE_JMP_NEAR 0xe9
#define POP_R10 "\x41\x5a"

void xcap_symbolizer_load(struct xcap_symbolizer *symbolizer, const struct xcap_names *names,
			  const struct xcap_debug_dirs *dirs)
{
	const struct xcap_module *module = &names->modules.at[symbolizer->module];
	struct xcap_elf_file debug;

	/* First, since `strip -x` leaves a table without the static functions. */
	if (xcap_elf_open_debug(&debug, &symbolizer->binary, module, dirs, ".symtab")) {
		xcap_symtab_load(&symbolizer->symtab, &debug, ".symtab");
		xcap_elf_close(&debug);
	} else if (xcap_elf_section(&symbolizer->binary, ".symtab")) {
		xcap_symtab_load(&symbolizer->symtab, &symbolizer->binary, ".symtab");
	} else {
		xcap_symtab_load(&symbolizer->symtab, &symbolizer->binary, ".dynsym");
	}
}

void xcap_symbolizer_inspect(const struct xcap_symbolizer *symbolizer, struct xcap_site *site,
			     bool is_exit)
{
	u8 code[5];
	s32 distance;

	if (site->probe != XCAP_PROBE_PENTER)
		return;
	xcap_elf_read(&symbolizer->binary, site->address, code, sizeof(code));
	memcpy(&distance, code + 1, sizeof(distance));
	if (!is_exit && !memcmp(code, POP_R10, strlen(POP_R10)))
		site->flags |= XCAP_SITE_STATIC_CHAIN;
	else if (is_exit && code[0] == OPCODE_JMP_NEAR)
		site->tail_target = site->address + 5 + distance;
	else if (is_exit && code[0] == OPCODE_JMP_SHORT)
		site->tail_target = site->address + 2 + (int8_t)code[1];
}

static u32 function_of(struct xcap_symbolizer *symbolizer, struct xcap_names *names,
		       struct xcap_symbol *symbol)
{
	struct xcap_symbol *original = xcap_symtab_original(&symbolizer->symtab, symbol);

	if (!original->function) {
		char *name = xcap_symbol_display_name(original->name, original->length);

		original->function =
			xcap_names_add_function(names, symbolizer->module, original->address, name,
						original->file);
		free(name);
	}
	return original->function;
}

static u32 unnamed_function(struct xcap_symbolizer *symbolizer, struct xcap_names *names,
			    u64 address)
{
	u32 function = xcap_map_get(&symbolizer->unnamed, address);

	if (!function) {
		function = xcap_names_add_function(names, symbolizer->module, address, NULL, NULL);
		xcap_map_set(&symbolizer->unnamed, address, function);
	}
	return function;
}

void xcap_symbolizer_name(struct xcap_symbolizer *symbolizer, struct xcap_names *names,
			  struct xcap_site *site)
{
	/* A return address lies just past its function if the call was the last instruction. */
	struct xcap_symbol *symbol =
		xcap_symtab_find(&symbolizer->symtab,
				 site->address - (site->probe == XCAP_PROBE_PENTER));
	struct xcap_symbol *target;

	if (site->depth == UINT8_MAX || (symbol && site->depth * 4ULL >= max(symbol->size, 1ULL)))
		site->flags |= XCAP_SITE_INLINED;
	if (!symbol) {
		site->function =
			site->function ?: unnamed_function(symbolizer, names, site->address);
		return;
	}
	site->function = function_of(symbolizer, names, symbol);
	if (symbol->part) {
		site->flags |= XCAP_SITE_PART;
		return;
	}
	target =
		site->tail_target ? xcap_symtab_find(&symbolizer->symtab, site->tail_target) : NULL;
	if (target && target->part && function_of(symbolizer, names, target) == site->function)
		site->flags |= XCAP_SITE_CONTINUES;
}

void xcap_symbolizer_free(struct xcap_symbolizer *symbolizer)
{
	xcap_elf_close(&symbolizer->binary);
	xcap_symtab_free(&symbolizer->symtab);
	xcap_map_free(&symbolizer->unnamed);
}

/* Lets the sites that have names already keep their functions. */
static void adopt_functions(struct xcap_symbolizer *symbolizer, const struct xcap_names *names)
{
	xcap_array_for_each(function, &names->functions) {
		struct xcap_symbol *symbol =
			function->named && function->module == symbolizer->module ?
				xcap_symtab_find(&symbolizer->symtab, function->address) :
				NULL;

		if (symbol)
			symbol->function = function - names->functions.at;
	}
}

static void rename_site(struct xcap_symbolizer *symbolizer, struct xcap_names *names,
			struct xcap_site *site)
{
	u32 parked = names->functions.at[site->function].parked;

	xcap_symbolizer_name(symbolizer, names, site);
	if (!parked || !site->function || names->functions.at[site->function].parked)
		return;
	names->functions.at[site->function].parked = parked;
	names->parked.at[parked].function = site->function;
}

void xcap_names_complete(struct xcap_names *names, const struct xcap_debug_dirs *dirs)
{
	struct xcap_map symbolizers = { 0 };
	struct xcap_symbolizer *symbolizer;

	xcap_array_for_each(site, &names->sites) {
		const struct xcap_function *function = &names->functions.at[site->function];
		const struct xcap_module *module = &names->modules.at[function->module];

		if (function->named || !module->build_id_size)
			continue;
		symbolizer = xcap_map_find(&symbolizers, function->module);
		if (!symbolizer) {
			symbolizer = xcap_new(struct xcap_symbolizer);
			symbolizer->module = function->module;
			xcap_map_put(&symbolizers, function->module, symbolizer);
			xcap_elf_open(&symbolizer->binary, module->path, module, NULL);
			xcap_symbolizer_load(symbolizer, names, dirs);
			xcap_elf_close(&symbolizer->binary);
			if (symbolizer->symtab.symbols.count)
				adopt_functions(symbolizer, names);
		}
		rename_site(symbolizer, names, site);
	}
	xcap_map_for_each(symbolizer, &symbolizers)
		xcap_symbolizer_free(symbolizer);
	xcap_map_free_values(&symbolizers);
}
