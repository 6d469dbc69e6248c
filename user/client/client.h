/* SPDX-License-Identifier: MIT */
/*
 * Finding agents and talking to them. Needs libc alone, as it is also part of
 * libxcap. xcap_attach(), xcap_detach() and xcap_send_request() are in <xcap/xcap.h>.
 */
#ifndef XCAP_CLIENT_CLIENT_H
#define XCAP_CLIENT_CLIENT_H

#include <xcap/xcap.h>

#include "client/protocol.h"

struct xcap_plugin_list {
	u32 count;
	struct xcap_listed_plugin plugins[XCAP_PLUGINS_MAX];
};

int xcap_client_list(int pid, u32 timeout_ms, struct xcap_plugin_list *list);

/* By its thread, which is there also while its socket is not. */
bool xcap_client_has_agent(int pid);
/* Returns a socket that is connected to the agent of `pid`, or -errno as xcap_attach() does. */
int xcap_client_connect(int pid);
/* Removes the sockets that no agent listens on, in all the folders that the caller may read. */
void xcap_client_sweep(void);

#endif
