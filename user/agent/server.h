/* SPDX-License-Identifier: MIT */
/* The agent's clients. Nothing here ever waits for one. All of it is under the agent's lock. */
#ifndef XCAP_AGENT_SERVER_H
#define XCAP_AGENT_SERVER_H

#include <poll.h>

#include "util/base.h"

#define XCAP_CLIENTS_MAX 16

/* Takes new clients, and answers those whose request has come. False if it could take none. */
bool xcap_server_serve(int listener);
/* Answers those that waited for a detach. Returns the time to the next deadline, in ms. */
u32 xcap_server_settle(void);
/* Fills in up to XCAP_CLIENTS_MAX entries, and returns how many. */
int xcap_server_watch(struct pollfd *fds);
/* In a child of fork(): lets go of the parent's. */
void xcap_server_forget(void);

#endif
