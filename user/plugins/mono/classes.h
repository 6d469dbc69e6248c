/* SPDX-License-Identifier: MIT */
/*
 * The names of classes and their fields. They are copied as each class is loaded, since
 * asking Mono takes locks, which a thread may hold when the world is stopped.
 */
#ifndef XCAP_MONO_CLASSES_H
#define XCAP_MONO_CLASSES_H

#include <mono/metadata/profiler.h>

#include "util/base.h"

struct field {
	const char *name;
	u32 offset; /* in an object, or in the class's static data */
	bool is_static;
};

/* A class as one domain has loaded it. */
struct class {
	char *name;
	MonoDomain *domain;
	size_t field_count;
	struct field fields[]; /* the inherited ones of an instance too */
};

void classes_follow(MonoProfilerHandle handle);
/* NULL for the few that Mono makes without a word, such as a proxy's. */
const struct class *classes_find(const MonoVTable *vtable);
/* The one that holds that byte of the static data, or NULL. */
const struct field *classes_static_field(const struct class *class, size_t offset);

#endif
