// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "capture/source.h"

const struct xcap_source_type *const xcap_source_types[] = {
	&xcap_source_kmod,
	&xcap_source_none,
	NULL,
};

const struct xcap_source_type *xcap_source_find(const char *name)
{
	const struct xcap_source_type *const *type = xcap_source_types;

	while (*type && strcmp((*type)->name, name) != 0)
		type++;
	return *type;
}

int xcap_source_start(struct xcap_source *source, const struct xcap_source_type *type,
		      const struct xcap_start_args *args, struct xcap_error *error)
{
	int err;

	*source = (struct xcap_source){ .type = type, .capture.fd = -1 };
	err = type->start(source, args, error);
	if (err == -EBUSY && args->scope == XCAP_SCOPE_USER)
		xcap_error_set(error, "a capture is running already; `xcapctl stop` ends it");
	else if (err == -EBUSY)
		xcap_error_set(error,
			       "%d captures are running already, the most that a user can have",
			       XCAP_CONTROL_SLOTS - 1);
	return err;
}

void xcap_source_close(struct xcap_source *source)
{
	xcap_capture_close(&source->capture);
}
