// SPDX-License-Identifier: MIT
#include "heap/finish.h"

#define VTABLE_PREFIX "_ZTV"
#define VTABLE_WORDS "vtable for "

struct namer {
	struct xcap_heap_shot *shot;
	struct xcap_owner owner;
	struct xcap_binaries binaries;
	struct xcap_map by_module;
	struct xcap_map texts;	 /* by symbol */
	struct xcap_map holders; /* by a hash of the symbol and the module's holder */
};

static struct xcap_symtab *symtab_of(struct namer *namer, u32 number)
{
	const struct xcap_heap_module *module = &namer->shot->modules.at[number];
	struct xcap_binary *binary = xcap_map_find(&namer->by_module, number);

	if (!binary && module->path) {
		struct xcap_note_module note = {
			.inode = module->inode,
			.mtime_ns = module->mtime_ns,
			.build_id_size = module->build_id_size,
		};

		memcpy(note.build_id, module->build_id, module->build_id_size);
		binary = xcap_binaries_add(&namer->binaries, &note, module->path, namer->owner);
		binary->symbolizer.symtab.with_data = true;
		xcap_binaries_load(&namer->binaries, binary);
		xcap_map_put(&namer->by_module, number, binary);
	}
	return binary ? &binary->symbolizer.symtab : NULL;
}

static const struct xcap_symbol *find_symbol(struct namer *namer, u32 module, u64 address)
{
	const struct xcap_symtab *symtab = symtab_of(namer, module);

	return symtab ? xcap_symtab_find(symtab, address) : NULL;
}

/* A global list is `names[abi:cxx11]` to the demangler, and `names` to its author. */
static char *without_abi_tags(char *text)
{
	char *tag, *end;

	while ((tag = strstr(text, "[abi:")) && (end = strchr(tag, ']')))
		memmove(tag, end + 1, strlen(end + 1) + 1);
	return text;
}

static const char *text_of(struct namer *namer, const struct xcap_symbol *symbol)
{
	const char *text = xcap_map_find(&namer->texts, (uintptr_t)symbol);

	if (!text && symbol) {
		text = xcap_heap_keep(namer->shot,
				      without_abi_tags(xcap_symbol_display_name(symbol->name,
										symbol->length)));
		xcap_map_put(&namer->texts, (uintptr_t)symbol, text);
	}
	return text;
}

static const char *class_of(const char *vtable)
{
	return vtable && !strncmp(vtable, VTABLE_WORDS, strlen(VTABLE_WORDS)) ?
		       vtable + strlen(VTABLE_WORDS) :
		       NULL;
}

static void name_type(struct namer *namer, struct xcap_heap_type *type)
{
	if (!type->name) {
		type->name =
			class_of(text_of(namer, find_symbol(namer, type->module, type->vtable)));
	} else if (type->flags & XCAP_HEAP_TYPE_MANGLED) {
		/* gcc marks a type that is local to its file with a star. */
		char *symbol = xcap_format(VTABLE_PREFIX "%s", type->name + (type->name[0] == '*'));
		char *vtable = xcap_symbol_display_name(symbol, strlen(symbol));

		type->name = class_of(xcap_heap_keep(namer->shot, vtable)) ?: type->name;
		type->flags &= ~XCAP_HEAP_TYPE_MANGLED;
		free(symbol);
	}
}

/* Moves a root from its module's holder to one for its variable. */
static void name_root(struct namer *namer, struct xcap_heap_root *root)
{
	struct xcap_heap_shot *shot = namer->shot;
	struct xcap_heap_holder holder = shot->holders.at[root->holder];
	u64 address = root->place + (holder.kind == XCAP_ROOT_TLS ? XCAP_SYMTAB_TLS : 0), key[2];
	const struct xcap_symbol *symbol;

	if (holder.name || (holder.kind != XCAP_ROOT_GLOBAL && holder.kind != XCAP_ROOT_TLS))
		return;
	symbol = find_symbol(namer, holder.module, address);
	if (!symbol || shot->holders.count >= XCAP_HEAP_ENTRIES_MAX)
		return;
	key[0] = (uintptr_t)symbol;
	key[1] = root->holder;
	key[0] = xcap_hash_bytes(key, sizeof(key), 0);
	root->place = address - symbol->address;
	root->holder = xcap_map_get(&namer->holders, key[0]);
	if (root->holder)
		return;
	holder.name = text_of(namer, symbol);
	root->holder = shot->holders.count;
	*xcap_array_add(&shot->holders) = holder;
	xcap_map_set(&namer->holders, key[0], root->holder);
}

void xcap_heap_name(struct xcap_heap_shot *shot, struct xcap_owner owner,
		    const struct xcap_debug_dirs *debug_dirs)
{
	struct xcap_names names;
	struct namer namer = { shot, owner, { &names, debug_dirs } };

	xcap_names_init(&names);
	/* A return address lies just past its function if the call was the last instruction. */
	xcap_array_for_each(frame, &shot->frames) {
		if (!frame->name)
			frame->name = text_of(&namer, find_symbol(&namer, frame->module,
								  frame->address - 1));
	}
	xcap_array_for_each(type, &shot->types)
		name_type(&namer, type);
	xcap_array_for_each(root, &shot->roots)
		name_root(&namer, root);
	xcap_map_free(&namer.by_module);
	xcap_map_free(&namer.texts);
	xcap_map_free(&namer.holders);
	xcap_binaries_free(&namer.binaries);
	xcap_names_free(&names);
}
