// SPDX-License-Identifier: MIT
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdio.h>

#include "export/lines.h"

struct definition {
	u32 line;
	char file[];
};

struct search {
	struct xcap_lines *lines;
	struct xcap_map functions; /* of one module, by address */
};

/* Not dwarf_decl_file(), which takes file 0 for none. In clang's DWARF 5 it is the main one. */
static struct definition *define(Dwarf_Die *function)
{
	struct definition *definition;
	const char *file, *folder;
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;
	int line = 0;

	if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	file = dwarf_filesrc(files, index, NULL, NULL);
	if (!file)
		return NULL;
	folder = dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));
	if (!folder || *folder != '/' || *file == '/')
		folder = "";
	dwarf_decl_line(function, &line);
	definition = xcap_zalloc(1, sizeof(*definition) + strlen(folder) + strlen(file) + 2);
	definition->line = max(line, 0);
	sprintf(definition->file, "%s%s%s", folder, *folder ? "/" : "", file);
	return definition;
}

static int visit_function(Dwarf_Die *die, void *argument)
{
	struct search *search = argument;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		u32 function = xcap_map_get(&search->functions, start);

		if (function && !xcap_map_find(&search->lines->found, function))
			xcap_map_put(&search->lines->found, function, define(die));
	}
	return DWARF_CB_OK;
}

static bool read_file(struct xcap_lines *lines, u32 module, const struct xcap_elf_file *file)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	struct search search = { lines };
	Dwarf_CU *unit = NULL;
	Dwarf_Die die, split;
	u8 type;

	if (!dwarf)
		return false;
	xcap_array_for_each(function, &lines->names->functions) {
		if (function->module == module)
			xcap_map_set(&search.functions, function->address,
				     function - lines->names->functions.at);
	}
	while (!dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split))
		dwarf_getfuncs(type == DW_UT_skeleton && split.cu ? &split : &die, visit_function,
			       &search, 0);
	xcap_map_free(&search.functions);
	dwarf_end(dwarf);
	return true;
}

static bool read_module(struct xcap_lines *lines, u32 number)
{
	const struct xcap_module *module = &lines->names->modules.at[number];
	struct xcap_elf_file binary, debug;
	bool done = false;

	if (!module->path || !module->build_id_size)
		return false;
	xcap_elf_open(&binary, module->path, module, NULL);
	if (xcap_elf_section(&binary, ".debug_info")) {
		done = read_file(lines, number, &binary);
	} else if (xcap_elf_open_debug(&debug, &binary, module, lines->debug_dirs, ".debug_info")) {
		done = read_file(lines, number, &debug);
		xcap_elf_close(&debug);
	}
	xcap_elf_close(&binary);
	return done;
}

struct xcap_line xcap_lines_find(struct xcap_lines *lines, u32 function)
{
	u32 module = lines->names->functions.at[function].module;
	const struct definition *definition;

	if (module && !xcap_map_get(&lines->modules_read, module)) {
		xcap_map_set(&lines->modules_read, module, true);
		if (!read_module(lines, module) && !lines->module_without)
			lines->module_without = module;
	}
	definition = xcap_map_find(&lines->found, function);
	if (!definition)
		return (struct xcap_line){ lines->names->functions.at[function].file };
	return (struct xcap_line){ definition->file, definition->line };
}

void xcap_lines_free(struct xcap_lines *lines)
{
	xcap_map_free(&lines->modules_read);
	xcap_map_free_values(&lines->found);
}
