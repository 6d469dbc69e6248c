// SPDX-License-Identifier: MIT
#include "agent/deliver.h"
#include "agent/hooks.h"

/* As the Itanium C++ ABI lays it out. */
struct type_info {
	const void *vtable;
	const char *name; /* gcc puts '*' before that of a local type */
};

static noinline void tell(void *object, const struct type_info *type, const void *caller)
{
	struct xcap_exception_event details = {
		.size = sizeof(details),
		.object = object,
		.type = type,
		.type_name = type ? type->name + (type->name[0] == '*') : "",
		.caller = caller,
	};

	xcap_deliver(EVENT_EXCEPTION, &details, ALL_SLOTS);
}

HOOK(XCAP_ON_EXCEPTION, void, __cxa_throw, void *object, struct type_info *type, void *destructor)
{
	if (xcap_is_heard(EVENT_EXCEPTION))
		tell(object, type, __builtin_return_address(0));
	REAL(__cxa_throw)(object, type, destructor);
}
