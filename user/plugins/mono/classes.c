// SPDX-License-Identifier: MIT
#include <mono/metadata/attrdefs.h>
#include <mono/metadata/class.h>
#include <stdlib.h>

#include "plugins/mono/classes.h"
#include "plugins/mono/table.h"

/* These lie in the metadata, and not in the static data. */
#define CONSTANT (MONO_FIELD_ATTR_LITERAL | MONO_FIELD_ATTR_HAS_RVA)

static struct table classes;

static void add_fields(struct class *class, MonoClass *from, bool with_statics, size_t room)
{
	MonoClassField *field;
	void *position = NULL;

	while (class->field_count < room && (field = mono_class_get_fields(from, &position))) {
		u32 flags = mono_field_get_flags(field);
		bool is_static = flags & MONO_FIELD_ATTR_STATIC;

		if (!(flags & CONSTANT) && (with_statics || !is_static))
			class->fields[class->field_count++] =
				(struct field){ mono_field_get_name(field),
						mono_field_get_offset(field), is_static };
	}
}

static void free_class(struct class *class)
{
	if (class)
		mono_free(class->name);
	free(class);
}

static void on_vtable_loaded(MonoProfiler *profiler, MonoVTable *vtable)
{
	MonoClass *own = mono_vtable_class(vtable);
	struct class *class, *stale = table_find(&classes, vtable);
	size_t room = 0;

	for (MonoClass *each = own; each; each = mono_class_get_parent(each))
		room += mono_class_num_fields(each);
	class = calloc(1, sizeof(*class) + room * sizeof(*class->fields));
	if (class) {
		class->name = mono_type_get_name(mono_class_get_type(own));
		class->domain = mono_vtable_domain(vtable);
		for (MonoClass *each = own; each; each = mono_class_get_parent(each))
			add_fields(class, each, each == own, room);
	}
	table_put(&classes, vtable, class);
	free_class(stale);
}

/* Takes one of that domain's out of the table. Freeing it under the lock could block. */
static struct class *take_one(const MonoDomain *domain, size_t *position)
{
	u64 mask = table_lock(&classes);
	struct class *found = NULL;
	struct table_slot entry;

	while (!found && table_next(&classes, position, &entry)) {
		if (((struct class *)entry.value)->domain == domain) {
			found = (struct class *)entry.value;
			table_set_locked(&classes, entry.key, 0);
		}
	}
	table_unlock(&classes, mask);
	return found;
}

/* Classes are unloaded only with their domain. */
static void on_domain_unloaded(MonoProfiler *profiler, MonoDomain *domain)
{
	struct class *class;

	for (size_t position = 0; (class = take_one(domain, &position));)
		free_class(class);
}

void classes_follow(MonoProfilerHandle handle)
{
	mono_profiler_set_vtable_loaded_callback(handle, on_vtable_loaded);
	mono_profiler_set_domain_unloaded_callback(handle, on_domain_unloaded);
}

const struct class *classes_find(const MonoVTable *vtable)
{
	return vtable ? table_find(&classes, vtable) : NULL;
}

const struct field *classes_static_field(const struct class *class, size_t offset)
{
	const struct field *found = NULL;

	for (const struct field *field = class->fields; field < class->fields + class->field_count;
	     field++) {
		if (field->is_static && field->offset <= offset &&
		    (!found || field->offset > found->offset))
			found = field;
	}
	return found;
}
