/* SPDX-License-Identifier: MIT */
/* A plug-in's life, from loading to unloading. All of this is under the agent's lock. */
#ifndef XCAP_AGENT_PLUGINS_H
#define XCAP_AGENT_PLUGINS_H

#include "agent/slot.h"

/* Functions that take one return 0 or -errno, and say why in it. */
struct xcap_outcome {
	struct xcap_slot *slot;
	int result; /* the plug-in's own */
	char message[XCAP_PLUGIN_MESSAGE_MAX];
};

#define xcap_refuse(outcome, code, ...) \
	(snprintf((outcome)->message, sizeof((outcome)->message), __VA_ARGS__), -(code))

/* `name` is a shipped name or a path. These fill in request->message themselves. */
int xcap_plugins_load(const char *name, struct xcap_request *request, struct xcap_outcome *outcome);
/* Takes over `library`, which may be NULL. */
int xcap_plugins_add(const struct xcap_plugin *plugin, void *library, struct xcap_request *request,
		     struct xcap_outcome *outcome);
int xcap_plugins_ask(struct xcap_request *request, struct xcap_outcome *outcome);
/* By name or id. */
int xcap_plugins_find(const char *name, struct xcap_outcome *outcome);

/* Stops delivery. xcap_plugins_tend() does the rest. */
void xcap_plugins_dismiss(struct xcap_slot *slot, enum xcap_detach_reason reason);
/* Follows the masks, and unloads what can be. Returns how soon to call again, in ms. */
u32 xcap_plugins_tend(void);

void xcap_plugins_forked(void);
void xcap_plugins_exit(void);

#endif
